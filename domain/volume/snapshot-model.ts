import { type Envelope, keyOf, type Ref, type Target } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { Table } from "../core/table.ts"
import { type Archive, type Copy, refOf, type VolumeSpec } from "./model.ts"

export interface SnapshotOrder {
  readonly labels?: Labels
  readonly sourceVolume: string
  /** Those of the volume, for one that is restored beside it. */
  readonly storage: Pick<VolumeSpec, "size" | "accessMode" | "storageClassName">
  readonly copy: Copy
  readonly nodeId: string
  readonly scheduled: boolean
}

/** It is being taken until it has a blob or a failure. */
export interface Snapshot extends Envelope, SnapshotOrder {
  readonly blob?: Archive
  readonly failure?: string
}

export type SnapshotEvent = Ref &
  (
    | { type: "SnapshotRequested"; id: string; order: SnapshotOrder }
    | { type: "SnapshotStored"; blob: Archive }
    | { type: "SnapshotFailed"; message: string }
    | { type: "SnapshotDeleted" }
  )

export const snapshotTarget = (ref: Ref): Target => ({ kind: "snapshot", ...refOf(ref) })

export const isUnderway = ({ blob, failure }: Snapshot): boolean => !blob && failure === undefined

export const sourceKeyOf = ({ namespace, sourceVolume }: Snapshot): string => keyOf({ namespace, name: sourceVolume })

export const snapshots = Table.empty({
  key: (snapshot: Snapshot) => keyOf(snapshot),
  indexes: {
    volume: sourceKeyOf,
    underway: (snapshot) => (isUnderway(snapshot) ? snapshot.nodeId : undefined),
  },
})
