import { sourceKeyOf } from "../config/reference-spec.ts"
import { type Envelope, isDeleting, keyOf, type Owner, type Ref, type Target } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { same } from "../core/same.ts"
import { sortable, Table } from "../core/table.ts"
import type { Instance } from "../instance/model.ts"
import { referencesOf } from "../instance/needs-spec.ts"
import { type Amounts, chargeOf } from "../instance/resources-spec.ts"
import { packageKeyOf, pinnedIdsOf } from "../package/mount-spec.ts"
import { dependencyKeyOf, type Revision } from "../service/model.ts"
import { dependenciesOfJob, type JobSpec, type Work, widthOf, workOf } from "./job-spec.ts"

/** Runs of one job that have not ended. */
export const MAX_ACTIVE_RUNS = 100

/** How far back a rollback can go without a rerun. */
export const ACCOMPLISHED_KEPT = 20

/** Where a schedule stands. Servers may differ in their zone data, so the leader's reckoning is logged. */
export interface Timer {
  /** The last instant that was dealt with, or when the schedule began. */
  readonly after: number
  readonly nextAt?: number
}

export interface Job extends Envelope {
  readonly spec: JobSpec
  readonly labels: Labels
  /** The index of the entry that last asked for something of it. */
  readonly orderedAt: number
  readonly runCount: number
  readonly timer?: Timer
  /** It has no schedule, and its present work is yet to get its run. */
  readonly owed?: true
  /** Set by a rollback. Without it, each run looks its tag up. */
  readonly imageDigest?: string
  /** The work that has succeeded, latest first. */
  readonly accomplished: readonly Work[]
}

export const TRIGGERS = ["cast", "schedule", "manual", "rotation"] as const
export type Trigger = (typeof TRIGGERS)[number]

export interface Trouble {
  readonly reason: string
  readonly message: string
  readonly exitCode?: number
}

/** An index whose last attempt failed, and which has attempts left. */
export interface Retry {
  readonly ordinal: number
  readonly of: string
  readonly failures: number
  readonly cause: number
}

/** One execution of a job: an instance for each index and attempt. It keeps the spec that it was made under. */
export interface JobRun extends Envelope, Revision {
  readonly owner: Owner
  readonly spec: JobSpec
  readonly number: number
  readonly trigger: Trigger
  readonly scheduledAt?: number
  /** Until then it waits for its turn, its dependencies and its inputs. */
  readonly startedAt?: number
  /** Indexes that have had an instance, from the lowest up. */
  readonly launched: number
  readonly succeeded: number
  readonly failed: number
  readonly retried: number
  readonly retries: readonly Retry[]
  /** Of the first index that ran out of attempts. */
  readonly failure?: Trouble & { readonly cause: number }
  /** Why it was told to stop. */
  readonly halt?: Trouble
  readonly endedAt?: number
  /** Why it ended without success. */
  readonly verdict?: Trouble
}

type AboutRun = { id: string }

export type JobEvent = Ref &
  (
    | { type: "JobCreated"; id: string; spec: JobSpec; timer?: Timer }
    | { type: "JobUpdated"; spec: JobSpec; timer?: Timer }
    | { type: "JobRetryRequested" }
    | { type: "JobImagePinned"; digest: string }
    | { type: "JobImageUnpinned" }
    /** Its work succeeded before, so those that depend on it need no new run. */
    | { type: "JobRerunWaived" }
    | { type: "JobInstantReached"; timer: Timer }
    | { type: "JobInstantSkipped"; timer: Timer; message: string }
    | { type: "JobDeletionRequested" }
    | { type: "JobDeleted" }
    | (AboutRun & { type: "JobRunCreated"; job: string; trigger: Trigger; scheduledAt?: number })
    | (AboutRun & { type: "JobRunStarted" })
    | (AboutRun & { type: "JobRunStopRequested"; halt: Trouble })
    | (AboutRun & { type: "JobRunCompleted" })
    | (AboutRun & { type: "JobRunFailed"; verdict: Trouble })
    | (AboutRun & { type: "JobRunRemoved" })
  )

export const jobTarget = ({ namespace, name }: Ref): Target => ({ kind: "job", namespace, name })
export const runTarget = ({ namespace, name }: Ref): Target => ({ kind: "jobrun", namespace, name })

export const isActive = (run: JobRun): boolean => run.endedAt === undefined
export const isWaiting = (run: JobRun): boolean => isActive(run) && run.startedAt === undefined

export const hasAccomplished = ({ accomplished, spec }: Job): boolean =>
  accomplished.some((work) => same(work, workOf(spec)))

export const runKeyOf = ({ namespace, run }: Pick<Instance, "namespace" | "run">): string =>
  keyOf({ namespace, name: run?.name ?? "" })

export function deadlineOf(run: JobRun): number | undefined {
  const { spec, startedAt, scheduledAt, createdAt } = run
  const seconds = startedAt === undefined ? spec.startingDeadlineSeconds : spec.activeDeadlineSeconds
  return seconds && isActive(run) && !run.halt ? (startedAt ?? scheduledAt ?? createdAt) + seconds * 1000 : undefined
}

const sourcesOf = ({ template, namespace }: JobSpec): string[] => [
  ...referencesOf(template, namespace).map(sourceKeyOf),
  ...(template.packages ?? []).map(packageKeyOf),
]
const dependencyKeysOf = (spec: JobSpec): string[] => dependenciesOfJob(spec).map(dependencyKeyOf)
const sortableTime = (time: number | undefined): string | undefined => (time === undefined ? undefined : sortable(time))

export const jobs = Table.empty({
  key: (job: Job) => keyOf(job),
  indexes: {
    uses: ({ spec }) => sourcesOf(spec),
    dependsOn: ({ spec }) => dependencyKeysOf(spec),
    due: (job) => (isDeleting(job) ? undefined : sortableTime(job.timer?.nextAt)),
  },
  tallies: { jobs: (job) => job.namespace },
})

/** A run counts against its namespace's quota from its start to its end. */
function reservedBy(run: JobRun, resource?: keyof Amounts): readonly [string, number] | undefined {
  if (!isActive(run) || isWaiting(run)) return undefined
  return [run.namespace, widthOf(run.spec) * (resource ? chargeOf(run.template.resources)[resource] : 1)]
}

export const jobRuns = Table.empty({
  key: (run: JobRun) => keyOf(run),
  indexes: {
    job: (run) => run.owner.id,
    package: (run) => (run.template.pins && isActive(run) ? pinnedIdsOf(run.template) : undefined),
    awaits: (run) =>
      isWaiting(run)
        ? [`namespace ${run.namespace}`, ...sourcesOf(run.spec), ...dependencyKeysOf(run.spec)]
        : undefined,
    due: (run) => sortableTime(deadlineOf(run)),
  },
  tallies: {
    instances: (run) => reservedBy(run),
    cpu: (run) => reservedBy(run, "cpu"),
    memory: (run) => reservedBy(run, "memory"),
  },
})
