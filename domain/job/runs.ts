import { keyOf, type Ref } from "../core/envelope.ts"
import { same } from "../core/same.ts"
import type { Instance } from "../instance/model.ts"
import { dependencyKeyOf } from "../service/model.ts"
import type { State } from "../state.ts"
import { workOf } from "./job-spec.ts"
import { hasAccomplished, isActive, type Job, type JobRun } from "./model.ts"

/** The runs that are kept, oldest first. */
export const runsOf = (state: State, jobId: string): JobRun[] =>
  state.jobRuns.within("job", jobId).sort((a, b) => a.number - b.number)

export const instancesOfRun = (state: State, { owner, name }: JobRun): Instance[] =>
  state.instances.within("owner", owner.id).filter(({ run }) => run?.name === name)

export const jobKeyOf = ({ namespace, owner }: Pick<JobRun, "namespace" | "owner">): string =>
  keyOf({ namespace, name: owner.name })

/** Whether a service or another job depends on it. */
export function isDependedOn({ services, jobs }: State, { namespace, name }: Ref): boolean {
  const key = dependencyKeyOf({ kind: "job", namespace, name })
  return services.within("dependsOn", key).length + jobs.within("dependsOn", key).length > 0
}

/** It is running, or is about to. */
export const isBusy = (state: State, job: Job, now: number): boolean =>
  (job.owed && !job.spec.suspend) || (job.timer?.nextAt ?? Infinity) <= now || runsOf(state, job.id).some(isActive)

/** The latest run, if it did the job's present work and failed, and nothing is under way that may do better. */
export function lastFailureOf(state: State, job: Job): JobRun | undefined {
  const last = isBusy(state, job, state.time) ? undefined : runsOf(state, job.id).at(-1)
  return last?.verdict && same(workOf(last.spec), workOf(job.spec)) ? last : undefined
}

/** Its present work has never succeeded, and the last try failed. */
export const standingFailureOf = (state: State, job: Job): JobRun | undefined =>
  hasAccomplished(job) ? undefined : lastFailureOf(state, job)
