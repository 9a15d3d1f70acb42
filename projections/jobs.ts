import { resolveInputs } from "../domain/config/inputs.ts"
import { envelope, keyOf, type Ref, revise, touch } from "../domain/core/envelope.ts"
import { same } from "../domain/core/same.ts"
import type { Ending, Instance } from "../domain/instance/model.ts"
import { countOf, type JobSpec, workOf } from "../domain/job/job-spec.ts"
import { ACCOMPLISHED_KEPT, type Job, type JobEvent, type JobRun, runKeyOf } from "../domain/job/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const patchJob = (draft: Draft, ref: Ref, fieldsOf: (job: Job) => Partial<Job>): void =>
  draft.update("jobs", keyOf(ref), (job) => touch(job, draft.state, fieldsOf(job)))

export const patchRun = (draft: Draft, key: string, fieldsOf: (run: JobRun) => Partial<JobRun>): void =>
  draft.update("jobRuns", key, (run) => touch(run, draft.state, fieldsOf(run)))

const order = (draft: Draft, ref: Ref, fieldsOf: (job: Job) => Partial<Job>): void =>
  draft.update("jobs", keyOf(ref), (job) =>
    revise(job, draft.state, { ...fieldsOf(job), orderedAt: draft.state.index }),
  )

function owedAfter(job: Job, spec: JobSpec): true | undefined {
  if (spec.schedule) return undefined
  return same(workOf(job.spec), workOf(spec)) && !job.spec.schedule ? job.owed : true
}

function accomplishing({ accomplished }: Job, spec: JobSpec): Partial<Job> {
  const work = workOf(spec)
  return { accomplished: [work, ...accomplished.filter((earlier) => !same(earlier, work))].slice(0, ACCOMPLISHED_KEPT) }
}

/** A run keeps count as its instances come and go, so that planning it never has to read them. */
export function countBirth(
  draft: Draft,
  birth: Pick<Instance, "namespace" | "ordinal">,
  name: string,
): Instance["run"] {
  const key = keyOf({ namespace: birth.namespace, name })
  patchRun(draft, key, ({ launched, retries }) => ({
    launched: Math.max(launched, birth.ordinal + 1),
    retries: retries.filter(({ ordinal }) => ordinal !== birth.ordinal),
  }))
  const run = draft.state.jobRuns.get(key)
  return run && { name, count: countOf(run.spec), scheduledAt: run.scheduledAt }
}

export const countEnding = (draft: Draft, instance: Instance, ending: Ending): void =>
  patchRun(draft, runKeyOf(instance), (run) => {
    if (ending.status === "Exited") return { succeeded: run.succeeded + 1 }
    const { id: of, ordinal, failures } = instance
    const cause = draft.state.index
    if (!run.halt && failures < (run.spec.retryPolicy?.count ?? 0))
      return { retried: run.retried + 1, retries: [...run.retries, { ordinal, of, failures: failures + 1, cause }] }
    const { reason = "Stopped", message = "Its instance was stopped.", exitCode } = ending
    const failure = run.failure ?? { reason, message, cause, ...(exitCode !== undefined && { exitCode }) }
    return { failed: run.failed + 1, failure }
  })

export const jobReducers: Reducers<JobEvent> = {
  JobCreated: (draft, { id, spec, timer }) =>
    draft.put("jobs", {
      spec,
      labels: spec.labels ?? {},
      orderedAt: draft.state.index,
      runCount: 0,
      timer,
      owed: spec.schedule ? undefined : true,
      accomplished: [],
      ...envelope(id, spec, draft.state),
    }),
  JobUpdated: (draft, { spec, timer }) =>
    order(draft, spec, (job) => ({
      spec,
      labels: spec.labels ?? {},
      timer,
      owed: owedAfter(job, spec),
      imageDigest: same(job.spec.template, spec.template) ? job.imageDigest : undefined,
    })),
  JobImagePinned: (draft, event) => patchJob(draft, event, () => ({ imageDigest: event.digest })),
  JobImageUnpinned: (draft, event) => order(draft, event, () => ({ imageDigest: undefined })),
  JobRetryRequested: (draft, event) => patchJob(draft, event, () => ({ owed: true, orderedAt: draft.state.index })),
  JobRerunWaived: (draft, event) =>
    patchJob(draft, event, (job) => ({ owed: undefined, ...accomplishing(job, job.spec) })),
  JobInstantReached: (draft, event) => patchJob(draft, event, () => ({ timer: event.timer })),
  JobInstantSkipped: (draft, event) => patchJob(draft, event, () => ({ timer: event.timer })),
  JobDeletionRequested: (draft, event) =>
    order(draft, event, () => ({ deletedAt: draft.state.time, finalizers: ["instance-cleanup"] })),
  JobDeleted: (draft, event) => draft.remove("jobs", keyOf(event)),
  JobRunCreated: (draft, event) => {
    const job = draft.state.jobs.get(keyOf({ namespace: event.namespace, name: event.job }))
    if (!job) return
    const number = job.runCount + 1
    draft.put("jobRuns", {
      owner: { kind: "job", id: job.id, name: job.name },
      spec: job.spec,
      template: job.spec.template,
      templateGeneration: job.generation,
      imageDigest: job.imageDigest,
      number,
      trigger: event.trigger,
      scheduledAt: event.scheduledAt,
      launched: 0,
      succeeded: 0,
      failed: 0,
      retried: 0,
      retries: [],
      ...envelope(event.id, event, draft.state),
    })
    patchJob(draft, job, () => ({ runCount: number, owed: undefined }))
  },
  JobRunStarted: (draft, event) =>
    patchRun(draft, keyOf(event), ({ namespace, spec }) => ({
      startedAt: draft.state.time,
      // Only the run may decide on another attempt, and only once the last is known to be over.
      template: {
        ...resolveInputs(draft.state, namespace, spec.template).template,
        restartPolicy: "Never",
        atMostOne: true,
      },
    })),
  JobRunStopRequested: (draft, event) => patchRun(draft, keyOf(event), () => ({ halt: event.halt, retries: [] })),
  JobRunCompleted: (draft, event) => {
    const run = draft.state.jobRuns.get(keyOf(event))
    if (!run) return
    patchRun(draft, keyOf(event), () => ({ endedAt: draft.state.time }))
    patchJob(draft, run.spec, (job) => accomplishing(job, run.spec))
  },
  JobRunFailed: (draft, event) =>
    patchRun(draft, keyOf(event), () => ({ endedAt: draft.state.time, verdict: event.verdict })),
  JobRunRemoved: (draft, event) => draft.remove("jobRuns", keyOf(event)),
}
