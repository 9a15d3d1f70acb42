import type { Path } from "../../domain/core/decode.ts"
import { dependenciesOfJob, type JobSpec } from "../../domain/job/job-spec.ts"
import { cycleNameOf, findCycle } from "../../domain/service/dependency-spec.ts"
import { dependenciesOf, type ServiceSpec } from "../../domain/service/model.ts"
import type { Fault, Place } from "./fault.ts"
import type { Spec } from "./specs.ts"

const MAX_NAMED = 20

/** One fault for each cycle of dependencies, at the entry where its first service or job enters it. */
export function cyclesAmong(
  workloads: readonly { kind: string; spec: Spec; placeOf: (path: Path) => Place }[],
): Fault[] {
  const needs = new Map(
    workloads.map(({ kind, spec, placeOf }) => {
      const { namespace = "", name } = spec
      const dependencies =
        kind === "job" ? dependenciesOfJob(spec as JobSpec) : dependenciesOf({ namespace, policy: spec as ServiceSpec })
      return [
        cycleNameOf({ kind, namespace, name }),
        { title: `${kind} "${name}"`, keys: dependencies.map(cycleNameOf), placeOf },
      ]
    }),
  )
  const faults: Fault[] = []
  for (const [key, { title, keys, placeOf }] of needs) {
    const cycle = findCycle(key, (other) => needs.get(other)?.keys ?? [])
    needs.delete(key)
    if (!cycle) continue
    const message = `${title}: its dependencies form a cycle: ${cycle.slice(0, MAX_NAMED).join(" -> ")}`
    faults.push({ ...placeOf(["dependencies", keys.indexOf(cycle[1] ?? "")]), message })
  }
  return faults
}
