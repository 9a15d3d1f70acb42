import * as Schema from "effect/Schema"
import type { Backoff } from "../core/backoff.ts"
import { type Envelope, keyOf, type Owner } from "../core/envelope.ts"
import { Name, Natural, Port, Text, Whole } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"
import type { Lease } from "../network/model.ts"
import { pinnedIdsOf } from "../package/mount-spec.ts"
import { volumeKeysOf } from "../volume/mount-spec.ts"
import { type Amounts, requestsOf } from "./resources-spec.ts"
import { type Template, takesHostPorts } from "./template.ts"

export const RESTART_BACKOFF: Backoff = { firstMs: 1_000, maxMs: 60_000 }

/** An instance that ran this long before it ended does not count as failing in a row. */
export const STABLE_AFTER_MS = 10_000

export const Message = Text.check(Schema.isMaxLength(1024, { message: "must be at most 1,024 characters" }))

/** Where a node runs an instance. */
export const Whereabouts = Schema.Struct({
  containerId: Schema.optionalKey(Text),
  pid: Schema.optionalKey(Natural),
  ip: Text,
  /** The address on its node of each declared port. */
  endpoints: Schema.Array(Schema.Struct({ name: Name, host: Text, port: Port })),
  /** It runs an image that was built on its node, so nothing was pulled. */
  localImage: Schema.optionalKey(Schema.Boolean),
  /** How often its node restarted it in place while no leader could be reached. */
  localRestarts: Schema.optionalKey(Natural),
})
export type Whereabouts = typeof Whereabouts.Type

export const Ending = Schema.Struct({
  status: Schema.Literals(["Stopped", "Exited", "Failed"]),
  reason: Schema.optionalKey(
    Schema.Literals([
      "Exited",
      "OutOfMemory",
      "ImageUnreachable",
      "LaunchFailed",
      "NodeLost",
      "Unhealthy",
      "InitStepFailed",
      "TaskFailed",
      "ConfigMissing",
    ]),
  ),
  message: Schema.optionalKey(Message),
  exitCode: Schema.optionalKey(Whole(0, 255)),
})
export type Ending = typeof Ending.Type

/** One stage on the way to running: `pull`, `init:NAME`, `create`, `start` or `task:NAME`. A later report of a stage replaces it. */
export const Step = Schema.Struct({
  stage: Schema.String.check(
    Schema.isPattern(/^(pull|create|start|(init|task):[a-z0-9-]{1,63})$/, { message: "is not a stage" }),
  ),
  status: Schema.Literals(["Running", "Succeeded", "Failed", "Skipped"]),
  attempt: Natural,
  /** As its node measured it. */
  durationMs: Natural,
  message: Schema.optionalKey(Message),
  reason: Schema.optionalKey(Schema.Literals(["ImageUnreachable", "NonZeroExit", "Timeout", "RuntimeError"])),
  exitCode: Schema.optionalKey(Whole(0, 255)),
})
export type Step = typeof Step.Type

/** Why a running instance is not ready. It is `overdue` once it has had its `readyTimeoutSeconds` and never was. */
export const Unreadiness = Schema.Struct({ message: Message, overdue: Schema.Boolean })
export type Unreadiness = typeof Unreadiness.Type

export const ImageDigest = Schema.String.check(
  Schema.isPattern(/^sha256:[a-f0-9]{64}$/, { message: "is not a digest" }),
)

/**
 * One run of a template. It only moves forward: a restart is a new instance in the same ordinal.
 * Its `generation` is its owner's template generation, and never changes.
 */
export interface Instance extends Envelope, Lease {
  readonly owner: Owner
  /** The run of a job that it belongs to. Its ordinal is then its index among `count`. */
  readonly run?: { readonly name: string; readonly count: number; readonly scheduledAt?: number }
  readonly ordinal: number
  readonly template: Template
  /** The image to run, once its rollout has one. */
  readonly imageDigest?: string
  /** A global service's instance can run on this node only. */
  readonly boundTo?: string
  /** A rebalance wants it, or its successor, on this node. */
  readonly movingTo?: string
  readonly preferredNode?: string
  /** An older instance stops once this one is ready. */
  readonly replaces?: true
  readonly restartCount: number
  /** Predecessors that failed in a row, and how the last one ended. */
  readonly failures: number
  readonly lastEnding?: Ending
  /** It is not placed before this time. */
  readonly notBefore: number
  readonly unplaceable?: string
  readonly nodeId?: string
  readonly placedAt?: number
  /** `at` is when the step's duration was last measured, in log time. */
  readonly steps?: readonly (Step & { readonly at: number })[]
  readonly whereabouts?: Whereabouts
  readonly startedAt?: number
  readonly ready: boolean
  /** When it first was. */
  readonly readyAt?: number
  readonly unreadiness?: Unreadiness
  /** The entry that last asked it to take a rotated secret as it runs. */
  readonly reload?: { readonly index: number; readonly isDone: boolean }
  /** It is withdrawn from traffic. Its node drains it, and then stops it. */
  readonly stopRequested: boolean
  /** In place of the template's drain and grace period. */
  readonly stopWithinSeconds?: number
  readonly ending?: Ending
  readonly endedAt?: number
}

export type InstanceEvent =
  | {
      type: "InstanceCreated"
      id: string
      namespace: string
      name: string
      owner: Owner
      ordinal: number
      /** The name of its job's run. */
      run?: string
      /** It is made from its service's fallback revision. */
      fallback?: true
      boundTo?: string
      preferredNode?: string
      replaces?: true
      /** The instance whose failure this one follows. */
      restart?: { of: string; failures: number; notBefore: number }
    }
  | { type: "InstancePlaced"; id: string; nodeId: string; lease?: Lease }
  | { type: "InstanceUnplaceable"; id: string; message: string }
  | { type: "InstanceStarted"; id: string; whereabouts: Whereabouts }
  /** For an owner that has no rollouts. It holds for the instances that were made from the same revision. */
  | { type: "InstanceImagePinned"; id: string; digest: string }
  | { type: "InstanceGivenImageVolumes"; id: string }
  | { type: "InstanceProgressed"; id: string; steps: readonly Step[] }
  | { type: "InstanceReadinessChanged"; id: string; ready: boolean; unreadiness?: Unreadiness }
  /** Its predecessors' failures are forgiven, and it waits no longer. */
  | { type: "InstanceHurried"; id: string }
  | { type: "InstanceMoveRequested"; id: string; nodeId: string }
  | { type: "InstanceStopRequested"; id: string; withinSeconds?: number }
  | { type: "InstanceEnded"; id: string; ending: Ending }
  | { type: "InstanceRemoved"; id: string }

export const isLive = (instance: Instance): boolean => instance.ending === undefined

/** Live, and meant to stay so. */
export const isWanted = (instance: Instance): boolean => isLive(instance) && !instance.stopRequested

/** One failure may be bad luck. Two in a row, or never becoming ready, is a fault. */
export const isFailing = (instance: Instance): boolean =>
  !instance.ready &&
  ((instance.failures >= 2 && instance.readyAt === undefined) || instance.unreadiness?.overdue === true)

/** It has failed so often that it is now tried only at the slowest pace. */
export const isStalled = (instance: Instance): boolean => instance.failures >= 8 && instance.nodeId === undefined

export const restartsAfter = ({ restartPolicy = "Always" }: Template, { status }: Ending): boolean =>
  restartPolicy === "Always" || (restartPolicy === "OnFailure" && status !== "Exited")

/** It ended by itself, rather than because it was told to. */
export const hasFallen = ({ ending, stopRequested }: Instance): boolean =>
  ending !== undefined && ending.status !== "Stopped" && !stopRequested

/** It ended, and its restart policy leaves its ordinal at that. */
export const isFinal = (instance: Instance): boolean =>
  hasFallen(instance) &&
  (!restartsAfter(instance.template, instance.ending as Ending) ||
    instance.failures >= (instance.template.restartLimit ?? Number.POSITIVE_INFINITY))

/** How long an instance with no readiness probe must stay up to count as ready. Longer when more is at stake. */
export const probationMsOf = ({ replaces, failures }: Instance): number => (replaces || failures >= 2 ? 3_000 : 500)

const shareOf = (instance: Instance, resource: keyof Amounts): readonly [string, number] | undefined =>
  isLive(instance) && instance.nodeId !== undefined
    ? [instance.nodeId, requestsOf(instance.template.resources)[resource]]
    : undefined

const isUnplaced = (instance: Instance): boolean => instance.nodeId === undefined && isLive(instance)

export const instances = Table.empty({
  key: (instance: Instance) => instance.id,
  indexes: {
    name: keyOf,
    owner: (instance) => instance.owner.id,
    node: (instance) => instance.nodeId,
    due: (instance) =>
      isUnplaced(instance) && instance.unplaceable === undefined ? sortable(instance.notBefore) : undefined,
    unplaceable: (instance) => (isUnplaced(instance) && instance.unplaceable !== undefined ? "" : undefined),
    ended: (instance) => (instance.endedAt === undefined || isFinal(instance) ? undefined : sortable(instance.endedAt)),
    volumes: (instance) => (instance.template.volumes && isLive(instance) ? volumeKeysOf(instance) : undefined),
    package: (instance) => (instance.template.pins && isLive(instance) ? pinnedIdsOf(instance.template) : undefined),
    hostPorts: (instance) => (isLive(instance) && takesHostPorts(instance.template) ? instance.nodeId : undefined),
  },
  tallies: {
    liveOnNode: (instance) => (isLive(instance) ? instance.nodeId : undefined),
    cpu: (instance) => shareOf(instance, "cpu"),
    memory: (instance) => shareOf(instance, "memory"),
  },
})
