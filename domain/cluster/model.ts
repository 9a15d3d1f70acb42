import { Table } from "../core/table.ts"

/** The newest format of entries and snapshots that this program reads and writes. */
export const FORMAT_VERSION = 1

export interface Cluster {
  readonly id: string
  /** Changes with each restore or recovery. Indexes of different epochs are not comparable. */
  readonly epoch: string
  readonly version: number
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

export const CLUSTER = "cluster"

export const cluster = Table.empty<Cluster>({ key: () => CLUSTER })
