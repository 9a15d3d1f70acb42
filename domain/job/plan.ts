import { sourceKeysOf } from "../config/inputs.ts"
import { isDeleting, keyOf } from "../core/envelope.ts"
import type { Tagged } from "../decider.ts"
import { ForgetInstances } from "../instance/decide.ts"
import { isLive } from "../instance/model.ts"
import { headerOf } from "../package/model.ts"
import { packageKeyOf } from "../package/mount-spec.ts"
import { dueAmong, type Intent, type Planner, SLICE_ROWS } from "../planner.ts"
import { newestFirst } from "../service/slots.ts"
import { type Change, rowOf, type State } from "../state.ts"
import { FinalizeJob } from "./decide.ts"
import {
  AdvanceJobRun,
  EndJobRun,
  ForgetJobRun,
  HaltJobRun,
  isOver,
  roomIn,
  runsPastHistory,
  TriggerJob,
} from "./decide-runs.ts"
import { deadlineOf, isActive, isWaiting, type Job, type JobRun, MAX_ACTIVE_RUNS, type Trouble } from "./model.ts"
import { instancesOfRun, jobKeyOf, runsOf } from "./runs.ts"
import { DEPENDENCY_FAILED, waitOf } from "./wait.ts"

/** Ended instances kept for a run, with their output. They are forgotten a good many at a time. */
const ENDED_KEPT = 150
const ENDED_SLACK = 50

function reasonToHalt(job: Job, run: JobRun, wait: Trouble | undefined, now: number): Trouble | undefined {
  if (isDeleting(job)) return { reason: "Cancelled", message: "Its job is being deleted." }
  if (wait?.reason === DEPENDENCY_FAILED) return wait
  if ((deadlineOf(run) ?? Infinity) > now) return undefined
  const { startingDeadlineSeconds, activeDeadlineSeconds } = run.spec
  const message = isWaiting(run)
    ? `It did not start within ${startingDeadlineSeconds} s. ${wait?.message ?? ""}`.trimEnd()
    : `It did not end within ${activeDeadlineSeconds} s.`
  return { reason: "DeadlineExceeded", message }
}

/** Failures are kept before successes. */
function trimming(state: State, run: JobRun): Tagged | undefined {
  if (run.succeeded + run.failed + run.retried <= ENDED_KEPT + ENDED_SLACK) return undefined
  const ended = instancesOfRun(state, run).filter((one) => !isLive(one))
  if (ended.length <= ENDED_KEPT + ENDED_SLACK) return undefined
  ended.sort(
    (a, b) => Number(a.ending?.status === "Exited") - Number(b.ending?.status === "Exited") || newestFirst(a, b),
  )
  const ids = ended.slice(ENDED_KEPT, ENDED_KEPT + SLICE_ROWS).map(({ id }) => id)
  return ForgetInstances.make({ kind: "job", namespace: run.namespace, name: run.owner.name, ids })
}

function planRun(state: State, job: Job, run: JobRun, now: number): Intent[] {
  const ref = { namespace: run.namespace, name: run.name }
  const intents = (command: Tagged | undefined, cause = run.revision): Intent[] => (command ? [{ command, cause }] : [])
  if (isOver(state, run))
    return [
      ...intents(trimming(state, run)),
      ...intents(EndJobRun.make(ref), run.halt ? undefined : run.failure?.cause),
    ]
  if (run.halt) return []
  const wait = isWaiting(run) ? waitOf(state, run, now) : undefined
  const halt = reasonToHalt(job, run, wait, now)
  if (halt) return intents(HaltJobRun.make({ ...ref, ...halt }), isDeleting(job) ? job.orderedAt : undefined)
  if (wait || run.retries.length + roomIn(run) === 0) return []
  return [...intents(AdvanceJobRun.make(ref), run.retries[0]?.cause), ...intents(trimming(state, run))]
}

function planJob(state: State, job: Job, now: number): Intent[] {
  const ref = { namespace: job.namespace, name: job.name }
  const runs = runsOf(state, job.id)
  const active = runs.filter(isActive)
  const ordered = (command: Tagged): Intent => ({ command, cause: job.orderedAt })
  if (isDeleting(job) && runs.length === 0) return [ordered(FinalizeJob.make(ref))]
  const forgotten = isDeleting(job) ? runs.filter((run) => !isActive(run)) : runsPastHistory(job, runs)
  // A trigger may halt the other runs, so it comes after what they would have done.
  const intents = [
    ...active.flatMap((run) => planRun(state, job, run, now)),
    ...forgotten.map(({ namespace, name }) => ordered(ForgetJobRun.make({ namespace, name }))),
  ]
  if (isDeleting(job) || job.spec.suspend) return intents
  if (job.owed && active.length < MAX_ACTIVE_RUNS) intents.push(ordered(TriggerJob.make({ ...ref, trigger: "cast" })))
  if ((job.timer?.nextAt ?? Infinity) <= now) intents.push(ordered(TriggerJob.make({ ...ref, trigger: "schedule" })))
  return intents
}

/** What a waiting run may have been waiting for, as its `awaits` index names it. */
function newsOf(state: State, change: Change): string[] {
  const room = (namespace: string): string[] =>
    state.namespaces.get(namespace)?.spec.quota ? [`namespace ${namespace}`] : []
  switch (change.kind) {
    case "jobs":
      return [`job ${change.id}`]
    case "jobRuns":
      return change.after && isActive(change.after)
        ? []
        : [`job ${jobKeyOf(rowOf(change))}`, ...room(rowOf(change).namespace)]
    case "services":
      return [`service ${change.id}`, ...room(rowOf(change).namespace)]
    case "instances":
      return rowOf(change).owner.kind === "service" ? [`service ${jobKeyOf(rowOf(change))}`] : []
    case "packages":
      return [packageKeyOf(headerOf(rowOf(change)).metadata)]
    case "secrets":
    case "configmaps":
      return sourceKeysOf(change.kind === "secrets" ? "secret" : "configmap", rowOf(change))
    default:
      return [`namespace ${change.id}`]
  }
}

/** Makes runs when they are due, and their instances as there is room. An instance's end reaches it through its run. */
export const jobPlanner: Planner = {
  name: "jobs",
  watches: ["jobs", "jobRuns", "services", "instances", "secrets", "configmaps", "packages", "namespaces"],
  plan(state, changes, _, now) {
    const { jobs, jobRuns } = state
    if (jobs.size === 0) return { intents: [] }
    const scheduled = dueAmong(jobs.sorted("due"), ({ timer }) => timer?.nextAt, now)
    const overdue = dueAmong(jobRuns.sorted("due"), deadlineOf, now)
    const keys = new Set([...scheduled.due.map(keyOf), ...overdue.due.map(jobKeyOf)])
    for (const change of changes) {
      if (change.kind === "jobs") keys.add(change.id)
      if (change.kind === "jobRuns") keys.add(jobKeyOf(rowOf(change)))
    }
    if (jobRuns.first("awaits"))
      for (const news of new Set(changes.flatMap((change) => newsOf(state, change))))
        for (const run of jobRuns.within("awaits", news)) keys.add(jobKeyOf(run))
    const intents = [...keys].flatMap((key) => {
      const job = jobs.get(key)
      return job ? planJob(state, job, now) : []
    })
    return { intents, wakeAt: Math.min(scheduled.wakeAt, overdue.wakeAt) }
  },
}
