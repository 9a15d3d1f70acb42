import type { Path } from "../../domain/core/decode.ts"
import { keyOf } from "../../domain/core/envelope.ts"
import { findCycle } from "../../domain/service/dependency-spec.ts"
import { dependenciesOf, type ServiceSpec } from "../../domain/service/model.ts"
import type { Fault, Place } from "./fault.ts"
import type { Spec } from "./specs.ts"

const MAX_NAMED = 20

/** One fault for each cycle of dependencies, at the entry where its first service enters it. */
export function cyclesAmong(services: readonly { spec: Spec; placeOf: (path: Path) => Place }[]): Fault[] {
  const needs = new Map(
    services.map(({ spec, placeOf }) => {
      const service = spec as ServiceSpec
      const dependencies = dependenciesOf({ namespace: service.namespace, policy: service })
      const keys = dependencies.map((one) => (one.kind === "service" ? keyOf(one) : ""))
      return [keyOf(service), { name: service.name, keys, placeOf }]
    }),
  )
  const faults: Fault[] = []
  for (const [key, { name, keys, placeOf }] of needs) {
    const cycle = findCycle(key, (other) => needs.get(other)?.keys ?? [])
    needs.delete(key)
    if (!cycle) continue
    const message = `service "${name}": its dependencies form a cycle: ${cycle.slice(0, MAX_NAMED).join(" -> ")}`
    faults.push({ ...placeOf(["dependencies", keys.indexOf(cycle[1] ?? "")]), message })
  }
  return faults
}
