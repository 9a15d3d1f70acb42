import type { Refusal } from "../core/refusal.ts"
import { demandOf, overQuotaFor, type Usage } from "../namespace/quota.ts"
import type { State } from "../state.ts"
import { type JobSpec, widthOf } from "./job-spec.ts"

const demandOfJob = (spec: JobSpec, jobs: number): Usage => ({
  ...demandOf(widthOf(spec), spec.template),
  services: 0,
  jobs,
})

/** A job takes room only while it runs, so it is refused only if there could never be enough. */
export function overQuotaForJob(state: State, spec: JobSpec, present: JobSpec | undefined): Refusal | undefined {
  const before = present && demandOfJob(present, 1)
  const usage = { ...(before ?? demandOf(0, {})), jobs: state.jobs.count("jobs", spec.namespace) }
  return overQuotaFor(state, spec.namespace, before, demandOfJob(spec, 1), usage)
}

/** Why a run has to wait for room. */
export const overQuotaForRun = (state: State, spec: JobSpec): Refusal | undefined =>
  overQuotaFor(state, spec.namespace, undefined, demandOfJob(spec, 0))
