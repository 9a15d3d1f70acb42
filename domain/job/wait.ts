import { resolveInputs } from "../config/inputs.ts"
import { keyOf } from "../core/envelope.ts"
import { describe } from "../core/refusal.ts"
import { dependencyStanding, goalOf } from "../service/dependencies.ts"
import type { Dependency } from "../service/dependency-spec.ts"
import type { State } from "../state.ts"
import { dependenciesOfJob } from "./job-spec.ts"
import { isActive, type JobRun, type Trouble } from "./model.ts"
import { overQuotaForRun } from "./quota.ts"
import { isBusy, lastFailureOf, runsOf } from "./runs.ts"

/** A wait for this reason has no end, so the run fails. */
export const DEPENDENCY_FAILED = "DependencyFailed"

/** A job that is running is waited for even if it succeeded before, so that jobs on one schedule form a pipeline. */
function waitFor(state: State, dependency: Dependency, now: number): Trouble | undefined {
  const job = dependency.kind === "job" ? state.jobs.get(keyOf(dependency)) : undefined
  const failed = job && !isBusy(state, job, now) && lastFailureOf(state, job)
  if (failed) return { reason: DEPENDENCY_FAILED, message: `The run ${failed.name}, which it depends on, failed.` }
  const { met, exists } = dependencyStanding(state, dependency)
  if (met && !(job && isBusy(state, job, now))) return undefined
  return {
    reason: "DependencyNotReady",
    message: `It waits for the ${describe(dependency)} to ${goalOf({ ...dependency, exists })}.`,
  }
}

/** Why a run cannot start yet. */
export function waitOf(state: State, run: JobRun, now: number): Trouble | undefined {
  const { spec, namespace } = run
  const first = spec.concurrencyPolicy === "Allow" ? run : runsOf(state, run.owner.id).find(isActive)
  if (first && first.id !== run.id) return { reason: "Queued", message: `It waits for the run ${first.name} to end.` }
  const waits = dependenciesOfJob(spec).flatMap((dependency) => waitFor(state, dependency, now) ?? [])
  if (waits.length > 0) return waits.find(({ reason }) => reason === DEPENDENCY_FAILED) ?? waits[0]
  const { missing } = resolveInputs(state, namespace, spec.template)
  if (missing) return { reason: "ConfigMissing", message: missing }
  const excess = overQuotaForRun(state, spec)
  return excess && { reason: "QuotaExceeded", message: excess.message }
}
