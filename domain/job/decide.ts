import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right, Verb } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { ConditionFields, ForceFields, NonEmptyText, RefFields } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { nextInstant, recurrenceOf } from "../core/recurrence.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Decision, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import { filledIn, rightsToRun } from "../service/decide.ts"
import { cycleRefusal } from "../service/dependencies.ts"
import type { State } from "../state.ts"
import { flawInMounts } from "../volume/claims.ts"
import { halting, launch, nextRunName, removal } from "./decide-runs.ts"
import { dependenciesOfJob, JobSpec, workOf } from "./job-spec.ts"
import { hasAccomplished, isActive, type Job, type JobRun, jobTarget, runTarget, type Timer } from "./model.ts"
import { overQuotaForJob } from "./quota.ts"
import { instancesOfRun, isBusy, isDependedOn, runsOf } from "./runs.ts"

const needs =
  (verb: Verb) =>
  (_: State, { namespace }: Ref): readonly Right[] => [right(verb, "jobs", namespace)]

const Addressed = { ...RefFields, ...ConditionFields }
type Addressed = Ref & { readonly ifGeneration?: number }

const withJob = (state: State, command: Addressed, decide: (job: Job) => Decision): Decision =>
  Result.flatMap(existing(state.jobs.get(keyOf(command)), jobTarget(command), command.ifGeneration), decide)

/** A schedule that is new, changed or resumed begins now, and makes up for nothing. */
function timerFor({ schedule, timeZone, suspend }: JobSpec, current: Job | undefined, now: number): { timer?: Timer } {
  if (schedule === undefined || suspend) return {}
  if (current?.timer && current.spec.schedule === schedule && current.spec.timeZone === timeZone)
    return { timer: current.timer }
  const nextAt = nextInstant(recurrenceOf(schedule, timeZone), now)
  return { timer: { after: now, ...(nextAt !== undefined && { nextAt }) } }
}

/** A run of the old work that never reached a node may wait for ever, and would hold up the new. */
function superseding(state: State, job: Job): Event[] {
  const isUntouched = (run: JobRun): boolean =>
    run.succeeded + run.failed + run.retried === 0 && instancesOfRun(state, run).every(({ nodeId }) => !nodeId)
  return runsOf(state, job.id)
    .filter((run) => isActive(run) && isUntouched(run))
    .flatMap((run) => halting(state, run, { reason: "Replaced", message: "The job changed before it could start." }))
}

function update(state: State, job: Job, spec: JobSpec, now: number): Decision {
  const { namespace, name } = job
  if (same(job.spec, spec)) return accept()
  return Result.succeed([
    ...(same(workOf(job.spec), workOf(spec)) ? [] : superseding(state, job)),
    { type: "JobUpdated", namespace, name, spec, ...timerFor(spec, job, now) },
  ])
}

/** As with a failed rollout, casting the same again means "try again now", if something waits for the job. */
function retry(state: State, job: Job, spec: JobSpec): Event[] {
  const isStuck =
    same(workOf(job.spec), workOf(spec)) &&
    isDependedOn(state, job) &&
    !hasAccomplished(job) &&
    !isBusy(state, job, state.time)
  return isStuck && !spec.schedule ? [{ type: "JobRetryRequested", namespace: job.namespace, name: job.name }] : []
}

export const ApplyJob = decider(
  "ApplyJob",
  { spec: JobSpec, ...ConditionFields, ...ForceFields },
  {
    from: (state, { spec }) => [
      ...needs(state.jobs.get(keyOf(spec)) ? "update" : "create")(state, spec),
      ...rightsToRun({ ...spec.template, namespace: spec.namespace }, dependenciesOfJob(spec)),
    ],
    target: ({ spec }) => jobTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec: written, ifGeneration, force }, { now, newId }) =>
      Result.flatMap(writable(state.jobs.get(keyOf(written)), jobTarget(written), ifGeneration), (job) => {
        const spec = { ...written, template: filledIn(state, written.template) }
        const { namespace, name } = spec
        const refusal =
          cycleRefusal(state, jobTarget(spec), dependenciesOfJob(spec)) ??
          overQuotaForJob(state, spec, job?.spec) ??
          flawInMounts(state, "job", spec, spec.template, 1)
        if (refusal) return Result.fail(refusal)
        const unpinning: Event[] = force && job?.imageDigest ? [{ type: "JobImageUnpinned", namespace, name }] : []
        if (job)
          return Result.map(update(state, job, spec, now), (events) => [
            ...events,
            ...unpinning,
            ...retry(state, job, spec),
          ])
        return accept({ type: "JobCreated", namespace, name, id: newId(), spec, ...timerFor(spec, job, now) })
      }),
  },
)

export const SuspendJob = decider(
  "SuspendJob",
  { ...Addressed, suspend: Schema.Boolean },
  {
    from: needs("update"),
    target: jobTarget,
    decide: (state, command, { now }) =>
      withJob(state, command, (job) => {
        const { suspend: _, ...spec } = job.spec
        return update(state, job, command.suspend ? { ...spec, suspend: true } : spec, now)
      }),
  },
)

/** Makes a run now, whatever the schedule says. It waits its turn, if the concurrency policy says so. */
export const RunJob = decider("RunJob", Addressed, {
  from: needs("update"),
  // The caller learns the run's name from the impact on it.
  target(command, state) {
    const job = state.jobs.get(keyOf(command))
    return job ? runTarget({ namespace: job.namespace, name: nextRunName(job) }) : jobTarget(command)
  },
  decide: (state, command, { newId }) =>
    withJob(state, command, (job) => launch(state, job, newId(), { trigger: "manual" })),
})

const CANCELLED = { reason: "Cancelled", message: "It was stopped on request." }

/** Stops every run of a job that has not ended. */
export const StopJob = decider("StopJob", Addressed, {
  from: needs("update"),
  target: jobTarget,
  decide: (state, command) =>
    withJob(state, command, (job) =>
      Result.succeed(runsOf(state, job.id).flatMap((run) => halting(state, run, CANCELLED))),
    ),
})

/** Stops a run, or forgets one that has ended. */
export const DeleteJobRun = decider(
  "DeleteJobRun",
  { ...Addressed, name: NonEmptyText },
  {
    from: needs("update"),
    target: runTarget,
    decide: (state, command) =>
      Result.map(existing(state.jobRuns.get(keyOf(command)), runTarget(command), command.ifGeneration), (run) =>
        isActive(run) ? halting(state, run, CANCELLED) : removal(state, run),
      ),
  },
)

export const DeleteJob = decider("DeleteJob", Addressed, {
  from: needs("delete"),
  target: jobTarget,
  decide: (state, command) => {
    const job = state.jobs.get(keyOf(command))
    if (job && isDeleting(job)) return accept()
    return withJob(state, command, ({ namespace, name }) => accept({ type: "JobDeletionRequested", namespace, name }))
  },
})

export const FinalizeJob = decider("FinalizeJob", RefFields, {
  from: "system",
  target: jobTarget,
  decide: (state, { namespace, name }) => {
    const job = state.jobs.get(keyOf({ namespace, name }))
    return job && isDeleting(job) && runsOf(state, job.id).length === 0
      ? accept({ type: "JobDeleted", namespace, name })
      : refuse("Conflict", `Job "${name}" is not ready to go.`)
  },
})

export const jobDeciders = [ApplyJob, SuspendJob, RunJob, StopJob, DeleteJobRun, DeleteJob, FinalizeJob]
