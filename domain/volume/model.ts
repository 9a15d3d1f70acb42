import * as Schema from "effect/Schema"
import { BlobRef } from "../blob/model.ts"
import { type Envelope, isDeleting, keyOf, type Owner, type Ref, type Target } from "../core/envelope.ts"
import { Labels, RefFields, Text } from "../core/fields.ts"
import { parseBytes } from "../core/quantity.ts"
import { sortable, Table } from "../core/table.ts"
import { Message } from "../instance/model.ts"
import type { DriverName } from "./class-model.ts"
import { hasAny, type Parameters, type ReclaimPolicy, StorageFields } from "./mount-spec.ts"

export const VolumeSpec = Schema.Struct({ ...RefFields, labels: Schema.optionalKey(Labels), ...StorageFields })
export type VolumeSpec = typeof VolumeSpec.Type

/** All that a driver needs to find one copy of a volume's data. A handle never names another copy. */
export interface Copy {
  readonly driver: DriverName
  readonly handle: string
  readonly driverParameters: Parameters
}

/** The mount that a volume was made for. One without an ordinal is a `hostPath`. */
export interface Claimant {
  readonly kind: Owner["kind"]
  readonly name: string
  readonly mount: string
  readonly ordinal?: number
  /** It is not the template that has this mount, but the image. */
  readonly image?: { readonly keepAs: string; readonly path: string }
}

/** Docker's own volumes start with the image's files and their owners. The size only counts against a quota. */
export const DOCKER_STORAGE = { size: "10Gi", storageClassName: "docker" }

/** A spec with what it takes from its class, as that was when the volume was made. */
export interface Blueprint extends Omit<Copy, "handle"> {
  readonly spec: VolumeSpec & { readonly storageClassName: string; readonly reclaimPolicy: ReclaimPolicy }
}

export const MOVE_STAGES = ["allocate", "stop", "copy", "verify", "start", "remove"] as const
export type MoveStage = (typeof MOVE_STAGES)[number]

export interface MovePlan {
  /** Volumes that one instance mounts move as a group, in step. */
  readonly group: string
  readonly from: string
  readonly to: string
  readonly oldHandle: string
  readonly newHandle: string
}

export interface VolumeMove extends MovePlan {
  readonly stage: MoveStage
  /** The target has done its part of this stage. */
  readonly isDone?: boolean
  /** Where the target keeps the new copy. */
  readonly path?: string
  readonly startedAt: Readonly<Partial<Record<MoveStage, number>>>
}

/** A volume's files, encrypted under a key of their own. `key` is that key, sealed. */
export const Archive = Schema.Struct({ ...BlobRef.fields, key: Schema.String.check(Schema.isMaxLength(256)) })
export type Archive = typeof Archive.Type

/** A snapshot's bytes, which a node unpacks when it makes the volume. */
export interface Seed {
  readonly snapshot: string
  readonly blob: Archive
}

export interface Volume extends Envelope, Copy, Blueprint {
  readonly claimant?: Claimant
  /** Its claimant has been deleted. */
  readonly isReleased?: boolean
  readonly nodeId?: string
  /** Where its node has made it. From then on it is never made again, so a lost one is never replaced by an empty one. */
  readonly path?: string
  readonly failure?: string
  readonly seed?: Seed
  readonly restoredFrom?: string
  readonly initializedFor?: Readonly<Record<string, number>>
  readonly nextSnapshotAt?: number
  readonly move?: VolumeMove
  readonly lastMove?: VolumeMove & { readonly endedAt: number; readonly failure?: string }
}

/** A copy that nothing refers to any more, until its node has removed it. */
export interface Discard extends Copy {
  readonly nodeId: string
}

export type VolumeEvent = Ref &
  (
    | { type: "VolumeCreated"; id: string; blueprint: Blueprint; handle: string }
    | { type: "VolumeUpdated"; blueprint: Blueprint }
    | { type: "VolumeClaimed"; claimant: Claimant }
    | { type: "VolumeReleased" }
    | { type: "VolumeDetached" }
    | { type: "VolumeBound"; nodeId: string }
    | { type: "VolumeProvisioned"; path: string }
    | { type: "VolumeProvisioningFailed"; message: string }
    | { type: "VolumeInitialized"; for: string }
    | { type: "VolumeRestored"; handle: string; seed: Seed; nodeId?: string }
    | { type: "VolumeSnapshotScheduled"; at?: number }
    | { type: "VolumeMoveStarted"; plan: MovePlan }
    | { type: "VolumeMoveStepFinished"; stage: MoveStage; path: string }
    | { type: "VolumeMoveAdvanced"; stage: MoveStage }
    | { type: "VolumeMoveCompleted" }
    | { type: "VolumeMoveFailed"; message: string }
    | { type: "VolumeCopyDiscarded"; discard: Discard }
    | { type: "VolumeDeletionRequested" }
    | { type: "VolumeDeleted" }
  )

export type DiscardEvent = { type: "DiscardRemoved"; handle: string }

/** What a node says of something that it was to make. */
export const Outcome = Schema.Union([Schema.Struct({ path: Text }), Schema.Struct({ message: Message })])
export type Outcome = typeof Outcome.Type

export const refOf = ({ namespace, name }: Ref): Ref => ({ namespace, name })

export const volumeTarget = (ref: Ref): Target => ({ kind: "volume", ...refOf(ref) })

export const handleFor = ({ namespace, name }: Ref, id: string): string => `${namespace}_${name}_${id}`

export const copyOf = ({ driver, handle, driverParameters }: Copy): Copy => ({ driver, handle, driverParameters })

export const isProvisioned = (volume: Volume): boolean => volume.path !== undefined

/** Every node reaches the same data, so it ties nothing to a node. */
export const isShared = ({ driver, driverParameters }: Omit<Copy, "handle">): boolean =>
  driver === "docker" && driverParameters.shared === "true"

export const isExclusive = ({ spec }: Blueprint): boolean => spec.accessMode === "ReadWriteOnce"

/** It only stands for a `hostPath` mount. */
export const isPin = ({ claimant }: Volume): boolean => claimant !== undefined && claimant.ordinal === undefined

/** Its parameters reach the node for one workload, whose author needed the `privileged` verb. */
export const isPrivate = ({ claimant, spec }: Volume): boolean => claimant !== undefined && hasAny(spec.parameters)

/** Until a move has been verified, the old copy is the volume. */
export const isOnSource = ({ stage }: VolumeMove): boolean => stage !== "start" && stage !== "remove"

/** Nothing may write to it, since its copy would miss that. */
export const isInTransit = ({ move }: Volume): boolean =>
  move !== undefined && move.stage !== "allocate" && isOnSource(move)

/** What counts against a quota. A node's own paths are not the cluster's to give. */
export const bytesOf = ({ driver, spec }: Blueprint): number =>
  driver === "local-host" ? 0 : (parseBytes(spec.size) ?? 0)

export const nodesOf = ({ nodeId, move }: Volume): string[] => [
  ...new Set([nodeId ?? [], move ? [move.from, move.to] : []].flat()),
]

export const claimantKeyOf = (namespace: string, { kind, name }: Pick<Claimant, "kind" | "name">): string =>
  `${kind} ${namespace}/${name}`

/** Volumes of a namespace that have the same value of this label are made on one node. */
export const COMPANY_LABEL = "rune.io/together"

export function companyOf({ spec }: Volume): string | undefined {
  const name = spec.labels?.[COMPANY_LABEL]
  return name && `${spec.namespace} ${name}`
}

export const volumes = Table.empty({
  key: (volume: Volume) => keyOf(volume),
  indexes: {
    node: nodesOf,
    shared: (volume) => (isShared(volume) ? "" : undefined),
    class: ({ spec }) => spec.storageClassName,
    claimant: ({ namespace, claimant }) => claimant && claimantKeyOf(namespace, claimant),
    move: ({ move }) => move?.group,
    company: companyOf,
    due: (volume) =>
      volume.nextSnapshotAt === undefined || isDeleting(volume) ? undefined : sortable(volume.nextSnapshotAt),
  },
  tallies: {
    bytes: (volume) => [volume.namespace, bytesOf(volume)],
    onNode: ({ move, nodeId }) => move?.to ?? nodeId,
  },
})

export const discards = Table.empty({
  key: ({ handle }: Discard) => handle,
  indexes: { node: ({ nodeId }) => nodeId },
})
