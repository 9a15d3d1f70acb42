import { isDeleting, isoTime, keyOf, optionalTime } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { type Standing, standingOf } from "../instance/kind.ts"
import { isLive } from "../instance/model.ts"
import { type Health, healthFrom, type Kind, prefixOf, READY } from "../kind.ts"
import { type PinView, viewPins } from "../package/mount-spec.ts"
import { shownTemplate } from "../service/kind.ts"
import { sealTemplate } from "../service/seal.ts"
import type { State } from "../state.ts"
import { ApplyJob, DeleteJob, DeleteJobRun } from "./decide.ts"
import { countOf, dependenciesOfJob, JobSpec } from "./job-spec.ts"
import { hasAccomplished, isActive, isWaiting, type Job, type JobRun, type Trigger, type Trouble } from "./model.ts"
import { instancesOfRun, jobKeyOf, lastFailureOf, runsOf } from "./runs.ts"
import { waitOf } from "./wait.ts"

export type JobRunStatus = "Pending" | "Running" | "Succeeded" | "Failed"
export type JobStatus = JobRunStatus | "Scheduled" | "Suspended" | "Stopping"

const because = <Status>(status: Status, trouble?: Trouble): Standing<Status> => ({
  status,
  statusReason: trouble?.reason,
  statusMessage: trouble?.message,
})

function standingOfRun(state: State, run: JobRun): Standing<JobRunStatus> {
  if (!isActive(run)) return because(run.verdict ? "Failed" : "Succeeded", run.verdict)
  if (isWaiting(run)) return because("Pending", run.halt ?? waitOf(state, run, state.time))
  const live = instancesOfRun(state, run).filter(isLive)
  const status =
    run.succeeded + run.failed + run.retried > 0 || live.some(({ nodeId }) => nodeId) ? "Running" : "Pending"
  const troubled = live.map((instance) => standingOf(state, instance)).find(({ statusReason }) => statusReason)
  return troubled ? { ...troubled, status } : because(status, run.halt)
}

export interface JobRunView extends Standing<JobRunStatus> {
  readonly id: string
  readonly name: string
  readonly namespace: string
  readonly labels: Labels
  readonly jobId: string
  readonly jobName: string
  readonly number: number
  readonly trigger: Trigger
  /** Zero after a success, or else that of the first index that failed for good, if it had one. */
  readonly exitCode?: number
  readonly restartCount: number
  /** Of indexes. One that waits for a retry is active. */
  readonly counts: Readonly<Record<"total" | "active" | "succeeded" | "failed", number>>
  readonly imageDigest?: string
  readonly resolvedPackages?: readonly PinView[]
  readonly scheduledTime?: string
  readonly startTime?: string
  readonly completionTime?: string
  readonly createdAt: string
  readonly updatedAt: string
}

function viewRun(state: State, run: JobRun): JobRunView {
  const { id, name, namespace, number, trigger, succeeded, failed } = run
  const active = isActive(run) ? run.launched - succeeded - failed : 0
  return {
    id,
    name,
    namespace,
    labels: state.jobs.get(jobKeyOf(run))?.labels ?? {},
    jobId: run.owner.id,
    jobName: run.owner.name,
    number,
    trigger,
    ...standingOfRun(state, run),
    exitCode: isActive(run) ? undefined : run.verdict ? run.verdict.exitCode : 0,
    restartCount: run.retried,
    counts: { total: countOf(run.spec), active, succeeded, failed },
    imageDigest: run.imageDigest,
    resolvedPackages: viewPins(run.template),
    scheduledTime: optionalTime(run.scheduledAt),
    startTime: optionalTime(run.startedAt),
    completionTime: optionalTime(run.endedAt),
    createdAt: isoTime(run.createdAt),
    updatedAt: isoTime(run.updatedAt),
  }
}

export const jobRunKind: Kind<JobRun, JobRunView> = {
  name: "jobrun",
  plural: "jobruns",
  aliases: [],
  namespaced: true,
  table: "jobRuns",
  find: (state, ref) => state.jobRuns.get(keyOf(ref)),
  list: (state, namespace, from) => state.jobRuns.values(prefixOf(namespace), from && keyOf(from)),
  view: viewRun,
  deletion: DeleteJobRun.type,
}

export interface JobView extends JobSpec, Standing<JobStatus> {
  readonly id: string
  readonly runCount: number
  readonly lastRun?: JobRunView
  readonly nextRunTime?: string
  readonly createdAt: string
  readonly updatedAt: string
  readonly metadata: { readonly generation: number; readonly deletionTimestamp?: string }
}

function standingOfJob(state: State, job: Job, runs: readonly JobRun[]): Standing<JobStatus> {
  const active = runs.find(isActive)
  if (isDeleting(job)) return { ...(active && standingOfRun(state, active)), status: "Stopping" }
  if (active) return standingOfRun(state, active)
  const failure = lastFailureOf(state, job)?.verdict
  if (job.spec.suspend) return because("Suspended", failure)
  if (job.spec.schedule) return because("Scheduled", failure)
  if (job.owed) return because("Pending")
  return because(failure || !hasAccomplished(job) ? "Failed" : "Succeeded", failure)
}

function viewJob(state: State, job: Job): JobView {
  const runs = runsOf(state, job.id)
  const last = runs.at(-1)
  return {
    id: job.id,
    ...job.spec,
    template: shownTemplate(job.spec.template),
    ...standingOfJob(state, job, runs),
    runCount: job.runCount,
    lastRun: last && viewRun(state, last),
    nextRunTime: optionalTime(job.timer?.nextAt),
    createdAt: isoTime(job.createdAt),
    updatedAt: isoTime(job.updatedAt),
    metadata: { generation: job.generation, deletionTimestamp: optionalTime(job.deletedAt) },
  }
}

/** A release waits for a job that runs once, and not for one with a schedule. */
const healthOfJob = (state: State, job: Job): Health =>
  job.spec.schedule || job.spec.suspend
    ? READY
    : healthFrom(standingOfJob(state, job, runsOf(state, job.id)), "Succeeded")

export const jobKind: Kind<Job, JobView> = {
  name: "job",
  plural: "jobs",
  aliases: [],
  namespaced: true,
  table: "jobs",
  find: (state, ref) => state.jobs.get(keyOf(ref)),
  list: (state, namespace, from) => state.jobs.values(prefixOf(namespace), from && keyOf(from)),
  view: viewJob,
  relatives: ({ spec }) => dependenciesOfJob(spec).filter(({ kind }) => kind === "service" || kind === "job"),
  cast: { spec: JobSpec, command: ApplyJob.type },
  seal: (spec: JobSpec, seal, current) => ({
    ...spec,
    template: sealTemplate(spec, spec.template, seal, current?.spec.template),
  }),
  deletion: DeleteJob.type,
  health: healthOfJob,
  image: {
    digestOf: (state, job, { template: { image } }: JobSpec) =>
      [...runsOf(state, job.id), job].findLast((one) => one.imageDigest && one.spec.template.image === image)
        ?.imageDigest,
    pin: (_, { namespace, name }, digest) => [{ type: "JobImagePinned", namespace, name, digest }],
  },
  // The revision was deployed only once this work had succeeded, even if the job has been pruned since.
  restored: ({ namespace, name, owed, spec }) =>
    owed && !spec.suspend ? [{ type: "JobRerunWaived", namespace, name }] : [],
}
