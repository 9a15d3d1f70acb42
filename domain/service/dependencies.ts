import { findConfig } from "../config/inputs.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { describe } from "../core/refusal.ts"
import { isWanted } from "../instance/model.ts"
import type { State } from "../state.ts"
import { type Dependency, findCycle } from "./dependency-spec.ts"
import { dependenciesOf, type RolloutPolicy, type Service } from "./model.ts"
import { holderOf, layoutOf } from "./slots.ts"

export interface DependencyStanding extends Dependency {
  readonly exists: boolean
  readonly met: boolean
  readonly timedOut: boolean
}

function isAsWanted(state: State, service: Service, { readyWhen = "ready" }: Dependency): boolean {
  const { slots, instances } = layoutOf(state, service)
  const hasCompleted =
    slots.length > 0 && slots.every((slot) => holderOf(state, slot, service)?.ending?.status === "Exited")
  if (readyWhen === "completed" || hasCompleted) return hasCompleted
  const startedIsEnough = readyWhen === "started" || readyWhen === "running"
  return instances.some((one) => isWanted(one) && (startedIsEnough ? one.whereabouts !== undefined : one.ready))
}

export const dependencyStandings = (state: State, service: Service): DependencyStanding[] =>
  dependenciesOf(service).map((dependency) => {
    const { kind, timeoutSeconds = Number.POSITIVE_INFINITY } = dependency
    const other = kind === "service" ? state.services.get(keyOf(dependency)) : undefined
    const exists = (kind === "service" ? other : findConfig(state, { ...dependency, kind })) !== undefined
    const met = other ? isAsWanted(state, other, dependency) : exists
    return { ...dependency, exists, met, timedOut: !met && (service.waitedSeconds ?? 0) >= timeoutSeconds }
  })

export interface Hindrance {
  readonly reason: "ConfigMissing" | "DependencyNotReady"
  readonly message: string
  readonly timedOut: boolean
}

/** Why new instances of the present revision cannot be made yet. */
export function hindranceTo(state: State, service: Service): Hindrance | undefined {
  if (service.missing) return { reason: "ConfigMissing", message: service.missing, timedOut: false }
  if (!service.policy?.dependencies || service.proven) return undefined
  const unmet = dependencyStandings(state, service).filter(
    ({ met, optional, exists, timedOut }) => !met && (!optional || (exists && !timedOut)),
  )
  const worst = unmet.find(({ timedOut }) => timedOut) ?? unmet[0]
  if (!worst) return undefined
  const waiting = worst.timedOut ? `It has waited over ${worst.timeoutSeconds} s` : "It waits"
  const message = `${waiting} for the ${describe(worst)} ${worst.exists ? `to be ${worst.readyWhen ?? "ready"}` : "to exist"}.`
  return {
    reason: worst.kind === "service" ? "DependencyNotReady" : "ConfigMissing",
    message,
    timedOut: worst.timedOut,
  }
}

/** The cycle that these dependencies would close. */
export function cycleThrough(state: State, ref: Ref, policy: RolloutPolicy): string[] | undefined {
  const start = keyOf(ref)
  const servicesNeededBy = (service: Pick<Service, "namespace" | "policy">): string[] =>
    dependenciesOf(service)
      .filter(({ kind }) => kind === "service")
      .map(keyOf)
  const first = servicesNeededBy({ namespace: ref.namespace, policy })
  // A cycle needs a way back, so a chain costs nothing to check in either order.
  if (!first.includes(start) && state.services.within("dependsOn", `service ${start}`).length === 0) return undefined
  return findCycle(start, (key) =>
    key === start ? first : servicesNeededBy(state.services.get(key) ?? { namespace: "" }),
  )
}
