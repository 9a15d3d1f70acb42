import * as Schema from "effect/Schema"
import { Natural, Text } from "../core/fields.ts"
import { Table } from "../core/table.ts"
import { ImageReference } from "../instance/init-spec.ts"
import { Resources } from "../instance/resources-spec.ts"
import { StorageSettings } from "../volume/class-model.ts"

/** On the values together, and on each key's name. They can only be lower than the fixed limits. */
const DataLimits = Schema.Struct({ bytes: Schema.optionalKey(Natural), keyLength: Schema.optionalKey(Natural) })

/** Cluster-wide settings, which come from a runefile. */
export const Settings = Schema.Struct({
  /** Ended instances kept per service, and for how long. Zero sets no limit. */
  endedKept: Schema.optionalKey(Natural),
  endedTtlMs: Schema.optionalKey(Natural),
  /** For containers that leave a request or a limit out. */
  defaultResources: Schema.optionalKey(Resources),
  /** By language, with its version if a runtime names one: `node`, `python3.12`. */
  functionImages: Schema.optionalKey(Schema.Record(Schema.String, ImageReference)),
  secretLimits: Schema.optionalKey(DataLimits),
  configmapLimits: Schema.optionalKey(DataLimits),
  storage: Schema.optionalKey(StorageSettings),
  acme: Schema.optionalKey(Schema.Struct({ directory: Schema.optionalKey(Text), email: Schema.optionalKey(Text) })),
  accessLifetimeMs: Schema.optionalKey(Natural),
  refreshLifetimeSeconds: Schema.optionalKey(Natural),
  rotationGraceMs: Schema.optionalKey(Natural),
  /** Commands that need an admin's rights are taken only from a server's own machine. */
  localAdminOnly: Schema.optionalKey(Schema.Boolean),
})
export type Settings = typeof Settings.Type

export interface Cluster {
  readonly settings?: Settings
  readonly id: string
  /** Changes with each restore or recovery. Indexes of different epochs are not comparable. */
  readonly epoch: string
  /** The format that entries and snapshots are written in. It rises only when an upgrade is finalized. */
  readonly version: number
  /** The version of `rune` that the last upgrade was to. */
  readonly release?: string
  /** Tells whether a server holds the right cluster key. */
  readonly keyFingerprint: string
  readonly createdAt: number
  /** After a restore or recovery, until the operator confirms: nothing that runs is removed. */
  readonly unconfirmed: boolean
}

export type ClusterEvent =
  | { type: "ClusterFounded"; id: string; epoch: string; version: number; keyFingerprint: string }
  | { type: "EpochStarted"; epoch: string; reason: "restore" | "recover" }
  | { type: "EpochConfirmed" }
  | { type: "UpgradeFinalized"; release: string; format: number }
  | { type: "ClusterConfigured"; settings: Settings }

export const CLUSTER = "cluster"

export const cluster = Table.empty<Cluster>({ key: () => CLUSTER })

export const formatOf = (state: { readonly cluster: typeof cluster }): number =>
  state.cluster.get(CLUSTER)?.version ?? 1

export const settingsOf = (state: { readonly cluster: typeof cluster }): Settings =>
  state.cluster.get(CLUSTER)?.settings ?? {}
