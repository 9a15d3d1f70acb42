import { findConfig } from "../config/inputs.ts"
import { keyOf, type Target } from "../core/envelope.ts"
import { describe, type Refusal } from "../core/refusal.ts"
import { type Instance, isWanted } from "../instance/model.ts"
import { dependenciesOfJob } from "../job/job-spec.ts"
import { hasAccomplished } from "../job/model.ts"
import { standingFailureOf } from "../job/runs.ts"
import type { State } from "../state.ts"
import { cycleNameOf, type Dependency, findCycle } from "./dependency-spec.ts"
import { dependenciesOf, dependencyKeyOf, recreates, type Service } from "./model.ts"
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
  // One that is about to be stopped for its successor would be gone by the time that it is needed.
  const willStay = (one: Instance): boolean =>
    !recreates(service) || service.setback !== undefined || one.generation === service.templateGeneration
  return instances.some(
    (one) => isWanted(one) && willStay(one) && (startedIsEnough ? one.whereabouts !== undefined : one.ready),
  )
}

/** A job is met once its present work has succeeded, however long ago. */
export function dependencyStanding(state: State, dependency: Dependency): Pick<DependencyStanding, "exists" | "met"> {
  const { kind } = dependency
  if (kind === "service") {
    const service = state.services.get(keyOf(dependency))
    return { exists: service !== undefined, met: service !== undefined && isAsWanted(state, service, dependency) }
  }
  if (kind === "job") {
    const job = state.jobs.get(keyOf(dependency))
    return { exists: job !== undefined, met: job !== undefined && hasAccomplished(job) }
  }
  const exists = findConfig(state, { ...dependency, kind }) !== undefined
  return { exists, met: exists }
}

export const dependencyStandings = (state: State, service: Service): DependencyStanding[] =>
  dependenciesOf(service).map((dependency) => {
    const { timeoutSeconds = Number.POSITIVE_INFINITY } = dependency
    const { exists, met } = dependencyStanding(state, dependency)
    return { ...dependency, exists, met, timedOut: !met && (service.waitedSeconds ?? 0) >= timeoutSeconds }
  })

/** What a dependency that is not met has yet to do. */
export const goalOf = ({ exists, kind, readyWhen = "ready" }: Dependency & { readonly exists: boolean }): string =>
  !exists ? "exist" : kind === "job" ? "succeed" : `be ${readyWhen}`

export interface Hindrance {
  readonly reason: "ConfigMissing" | "DependencyNotReady" | "JobFailed"
  readonly message: string
  /** Waiting will not help, or has gone on for too long. */
  readonly timedOut: boolean
}

/** Why new instances of the present revision cannot be made yet. */
export function hindranceTo(state: State, service: Service): Hindrance | undefined {
  if (service.missing) return { reason: "ConfigMissing", message: service.missing, timedOut: false }
  if (!service.policy?.dependencies || service.proven) return undefined
  const unmet = dependencyStandings(state, service).filter(
    ({ met, optional, exists, timedOut }) => !met && (!optional || (exists && !timedOut)),
  )
  for (const dependency of unmet) {
    const job = dependency.kind === "job" && !dependency.optional ? state.jobs.get(keyOf(dependency)) : undefined
    const run = job && standingFailureOf(state, job)
    if (run)
      return { reason: "JobFailed", message: `The job run ${run.name} failed. ${run.verdict?.message}`, timedOut: true }
  }
  const worst = unmet.find(({ timedOut }) => timedOut) ?? unmet[0]
  if (!worst) return undefined
  const waiting = worst.timedOut ? `It has waited over ${worst.timeoutSeconds} s` : "It waits"
  const message = `${waiting} for the ${describe(worst)} to ${goalOf(worst)}.`
  return {
    reason: worst.kind === "service" || worst.kind === "job" ? "DependencyNotReady" : "ConfigMissing",
    message,
    timedOut: worst.timedOut,
  }
}

/** Refuses dependencies of a service or a job that would close a cycle. */
export function cycleRefusal(state: State, target: Target, dependencies: readonly Dependency[]): Refusal | undefined {
  const [start, key] = [cycleNameOf(target), dependencyKeyOf(target)]
  const isNeeded = state.services.within("dependsOn", key).length + state.jobs.within("dependsOn", key).length > 0
  // A cycle needs a way back, so a chain costs nothing to check in either order.
  if (!isNeeded && !dependencies.map(cycleNameOf).includes(start)) return undefined
  const cycle = findCycle(start, (name) => {
    if (name === start) return dependencies.map(cycleNameOf)
    const job = name.startsWith("job ") ? state.jobs.get(name.slice("job ".length)) : undefined
    return (job ? dependenciesOfJob(job.spec) : dependenciesOf(state.services.get(name) ?? { namespace: "" })).map(
      cycleNameOf,
    )
  })
  const message = `The dependencies form a cycle: ${cycle?.slice(0, 20).join(" -> ")}.`
  return cycle && { reason: "Invalid", message, field: "dependencies" }
}
