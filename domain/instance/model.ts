import * as Schema from "effect/Schema"
import type { Backoff } from "../core/backoff.ts"
import { type Envelope, keyOf, type Owner } from "../core/envelope.ts"
import { Name, Natural, Port, Text, Whole } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"
import { hostPortsOf, type Template } from "./template.ts"

export const RESTART_BACKOFF: Backoff = { firstMs: 1_000, maxMs: 60_000 }

/** An instance that ran this long before it ended does not count as failing in a row. */
export const STABLE_AFTER_MS = 10_000

const Message = Text.check(Schema.isMaxLength(1024, { message: "must be at most 1,024 characters" }))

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
    Schema.Literals(["Exited", "OutOfMemory", "ImageUnreachable", "LaunchFailed", "NodeLost"]),
  ),
  message: Schema.optionalKey(Message),
  exitCode: Schema.optionalKey(Whole(0, 255)),
})
export type Ending = typeof Ending.Type

/**
 * One run of a template. It only moves forward: a restart is a new instance in the same ordinal.
 * Its `generation` is its owner's template generation, and never changes.
 */
export interface Instance extends Envelope {
  readonly owner: Owner
  readonly ordinal: number
  readonly template: Template
  readonly restartCount: number
  /** Predecessors that failed in a row, and how the last one ended. */
  readonly failures: number
  readonly lastEnding?: Ending
  /** It is not placed before this time. */
  readonly notBefore: number
  readonly unplaceable?: string
  readonly nodeId?: string
  readonly whereabouts?: Whereabouts
  readonly startedAt?: number
  readonly ready: boolean
  readonly stopRequested: boolean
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
      /** The instance whose failure this one follows. */
      restart?: { of: string; failures: number; notBefore: number }
    }
  | { type: "InstancePlaced"; id: string; nodeId: string }
  | { type: "InstanceUnplaceable"; id: string; message: string }
  | { type: "InstanceStarted"; id: string; whereabouts: Whereabouts }
  | { type: "InstanceReadinessChanged"; id: string; ready: boolean }
  | { type: "InstanceStopRequested"; id: string }
  | { type: "InstanceEnded"; id: string; ending: Ending }
  | { type: "InstanceRemoved"; id: string }

export const isLive = (instance: Instance): boolean => instance.ending === undefined

/** Live, and meant to stay so. */
export const isWanted = (instance: Instance): boolean => isLive(instance) && !instance.stopRequested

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
    hostPorts: (instance) =>
      isLive(instance) && hostPortsOf(instance.template).length > 0 ? instance.nodeId : undefined,
  },
  tallies: { liveOnNode: (instance) => (isLive(instance) ? instance.nodeId : undefined) },
})
