import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { delayAfter } from "../core/backoff.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { RefFields, Text } from "../core/fields.ts"
import { existing } from "../core/precondition.ts"
import { dueInstant, nextInstant, recurrenceOf } from "../core/recurrence.ts"
import { notFound, refuse } from "../core/refusal.ts"
import { accept, type Circumstances, type Decision, decider, type Rules } from "../decider.ts"
import type { Event } from "../entry.ts"
import { instanceName, stopping } from "../instance/decide.ts"
import { isLive, isWanted } from "../instance/model.ts"
import { SLICE_ROWS } from "../planner.ts"
import type { State } from "../state.ts"
import { backoffOf, countOf, runsKeptOf, widthOf } from "./job-spec.ts"
import {
  hasAccomplished,
  isActive,
  isWaiting,
  type Job,
  type JobRun,
  jobTarget,
  MAX_ACTIVE_RUNS,
  runTarget,
  TRIGGERS,
  type Trouble,
} from "./model.ts"
import { instancesOfRun, isDependedOn, runsOf } from "./runs.ts"
import { waitOf } from "./wait.ts"

const about = ({ id, namespace, name }: JobRun): Ref & { id: string } => ({ id, namespace, name })

export const halting = (state: State, run: JobRun, halt: Trouble): Event[] =>
  isActive(run) && !run.halt
    ? [
        { type: "JobRunStopRequested", ...about(run), halt },
        ...instancesOfRun(state, run)
          .filter(isWanted)
          .map((one) => stopping(one)),
      ]
    : []

export const removal = (state: State, run: JobRun): Event[] => [
  ...instancesOfRun(state, run).map(({ id }): Event => ({ type: "InstanceRemoved", id })),
  { type: "JobRunRemoved", ...about(run) },
]

export const nextRunName = ({ name, runCount }: Job): string => `${name}-${runCount + 1}`

/** A new run, which takes the place of the others if the job's policy says so. */
export function launch(
  state: State,
  job: Job,
  id: string,
  occasion: Pick<JobRun, "trigger" | "scheduledAt">,
): Decision {
  const active = runsOf(state, job.id).filter(isActive)
  if (active.length >= MAX_ACTIVE_RUNS)
    return refuse("Exhausted", `Job "${job.name}" is at the limit of ${MAX_ACTIVE_RUNS} runs that have not ended.`)
  const name = nextRunName(job)
  const replaced = job.spec.concurrencyPolicy === "Replace" ? active : []
  return Result.succeed([
    ...replaced.flatMap((run) =>
      halting(state, run, { reason: "Replaced", message: `The run ${name} took its place.` }),
    ),
    { type: "JobRunCreated", id, namespace: job.namespace, name, job: job.name, ...occasion },
  ])
}

function reachInstant(state: State, job: Job, { now, newId }: Circumstances): Decision {
  const { namespace, name, spec, timer: present } = job
  if (present?.nextAt === undefined || present.nextAt > now) return refuse("Conflict", `Job "${name}" is not due.`)
  const recurrence = recurrenceOf(spec.schedule ?? "", spec.timeZone)
  const scheduledAt = dueInstant(recurrence, present.after, now) ?? present.nextAt
  const nextAt = nextInstant(recurrence, scheduledAt)
  const timer = { after: scheduledAt, ...(nextAt !== undefined && { nextAt }) }
  const skip = (message: string): Decision => accept({ type: "JobInstantSkipped", namespace, name, timer, message })
  if (now - scheduledAt >= 1000 * (spec.startingDeadlineSeconds ?? Infinity))
    return skip("Its starting deadline has passed.")
  const blocker = spec.concurrencyPolicy === "Forbid" && runsOf(state, job.id).find(isActive)
  if (blocker) return skip(`The run ${blocker.name} has not ended.`)
  return Result.match(launch(state, job, newId(), { trigger: "schedule", scheduledAt }), {
    onFailure: ({ message }) => skip(message),
    onSuccess: (events) => Result.succeed([{ type: "JobInstantReached", namespace, name, timer }, ...events]),
  })
}

/** Makes a run on the cluster's own behalf. An instant is used up in the entry that makes its run, so it has only one. */
export const TriggerJob = decider(
  "TriggerJob",
  { ...RefFields, trigger: Schema.Literals(TRIGGERS) },
  {
    from: "system",
    target: jobTarget,
    decide: (state, { namespace, name, trigger }, circumstances) =>
      Result.flatMap(existing(state.jobs.get(keyOf({ namespace, name })), jobTarget({ namespace, name })), (job) => {
        if (trigger === "schedule") return reachInstant(state, job, circumstances)
        if (trigger === "cast" && hasAccomplished(job) && isDependedOn(state, job))
          return accept({ type: "JobRerunWaived", namespace, name })
        return launch(state, job, circumstances.newId(), { trigger })
      }),
  },
)

const onRun = <Command extends Ref>(
  decide: (state: State, run: JobRun, command: Command, circumstances: Circumstances) => readonly Event[],
): Rules<Command> => ({
  from: "system",
  target: runTarget,
  decide(state, command, circumstances) {
    const run = state.jobRuns.get(keyOf(command))
    return run ? Result.succeed(decide(state, run, command, circumstances)) : notFound(runTarget(command))
  },
})

/** How many more indexes may have their first attempt now. */
export const roomIn = ({ spec, launched, succeeded, failed }: JobRun): number =>
  Math.min(countOf(spec) - launched, widthOf(spec) - (launched - succeeded - failed))

/** Starts a run that no longer has to wait, and makes the instances that it has room or retries for. */
export const AdvanceJobRun = decider(
  "AdvanceJobRun",
  RefFields,
  onRun((state, run, _, { now, newId }) => {
    // Another run of the same turn may have taken the last of a quota.
    if (isWaiting(run) && waitOf(state, run, now)) return []
    const { namespace, owner, name, spec } = run
    const birth = (ordinal: number): Event & { type: "InstanceCreated" } => {
      const id = newId()
      return {
        type: "InstanceCreated",
        id,
        namespace,
        name: instanceName(name, ordinal, id),
        owner,
        ordinal,
        run: name,
      }
    }
    return [
      ...(isWaiting(run) ? [{ type: "JobRunStarted", ...about(run) } as const] : []),
      ...run.retries.slice(0, SLICE_ROWS).map(({ ordinal, of, failures }) => ({
        ...birth(ordinal),
        // Unlike a service's first restart, a job's first retry waits too.
        restart: { of, failures, notBefore: now + delayAfter(backoffOf(spec), failures + 1) },
      })),
      ...Array.from({ length: Math.min(SLICE_ROWS, roomIn(run)) }, (_, at) => birth(run.launched + at)),
    ]
  }),
)

export const HaltJobRun = decider(
  "HaltJobRun",
  { ...RefFields, reason: Text, message: Text },
  onRun((state, run, { reason, message }) => halting(state, run, { reason, message })),
)

/** Every index has its outcome, or it was halted and nothing of it may still be running. */
export const isOver = (state: State, run: JobRun): boolean =>
  run.succeeded + run.failed === countOf(run.spec) ||
  (run.halt !== undefined && !instancesOfRun(state, run).some(isLive))

function verdictOn({ spec, succeeded, failed, halt, failure }: JobRun): Trouble | undefined {
  const count = countOf(spec)
  if (succeeded === count) return undefined
  if (halt || !failure) return halt
  const { cause: _, message, ...trouble } = failure
  return { ...trouble, message: count > 1 ? `${failed} of ${count} indexes failed. The first: ${message}` : message }
}

export const EndJobRun = decider(
  "EndJobRun",
  RefFields,
  onRun((_, run) => {
    const verdict = verdictOn(run)
    return [verdict ? { type: "JobRunFailed", ...about(run), verdict } : { type: "JobRunCompleted", ...about(run) }]
  }),
)

/** Ended runs beyond the history limits. The latest stays in any case, since it says how the job stands. */
export function runsPastHistory({ spec }: Job, runs: readonly JobRun[]): JobRun[] {
  const ended = runs.filter((run) => !isActive(run)).reverse()
  return [
    ...ended.filter(({ verdict }) => !verdict).slice(runsKeptOf(spec, "Succeeded")),
    ...ended.filter(({ verdict }) => verdict).slice(runsKeptOf(spec, "Failed")),
  ].filter((run) => run !== ended[0])
}

export const ForgetJobRun = decider("ForgetJobRun", RefFields, onRun(removal))

export const jobRunDeciders = [TriggerJob, AdvanceJobRun, HaltJobRun, EndJobRun, ForgetJobRun]
