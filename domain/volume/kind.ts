import { isDeleting, isoTime, keyOf, optionalTime } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import type { Standing } from "../instance/kind.ts"
import type { Instance } from "../instance/model.ts"
import { withoutBoxes } from "../keyring/model.ts"
import { type Kind, prefixOf, READY } from "../kind.ts"
import type { State } from "../state.ts"
import { BUILT_IN_CLASSES, type DriverName, type StorageClass, StorageClassSpec } from "./class-model.ts"
import { sealParameters } from "./credentials.ts"
import { ApplyVolume, DeleteVolume } from "./decide.ts"
import { ApplyStorageClass, DeleteStorageClass } from "./decide-class.ts"
import { DeleteSnapshot } from "./decide-snapshot.ts"
import { defaultClassOf, findClass, holdersOf, homeOf, isBound, memberOf } from "./lookup.ts"
import { type Copy, isProvisioned, MOVE_STAGES, type MoveStage, type Volume, VolumeSpec } from "./model.ts"
import type { Snapshot } from "./snapshot-model.ts"

interface Dated {
  readonly id: string
  readonly createdAt: string
  readonly updatedAt: string
}

const dated = ({ id, createdAt, updatedAt }: Snapshot | Volume | StorageClass): Dated => ({
  id,
  createdAt: isoTime(createdAt),
  updatedAt: isoTime(updatedAt),
})

const nameOfNode = (state: State, id: string): string => state.nodes.get(id)?.name ?? id

export interface StorageClassView extends StorageClassSpec, Dated {
  readonly builtin: boolean
}

export const storageClassKind: Kind<StorageClass, StorageClassView> = {
  name: "storageclass",
  plural: "storageclasses",
  aliases: ["sc"],
  namespaced: false,
  table: "storageClasses",
  find: (state, { name }) => findClass(state, name),
  list: (state, _, from) =>
    [
      ...new Map([
        ...BUILT_IN_CLASSES,
        ...Array.from(state.storageClasses.values(), (one) => [one.name, one] as const),
      ]).values(),
    ]
      .filter(({ name }) => name >= (from?.name ?? ""))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
  view: (state, row) => ({
    ...withoutBoxes(row.spec),
    default: defaultClassOf(state) === row.name,
    builtin: BUILT_IN_CLASSES.has(row.name),
    ...dated(row),
  }),
  cast: { spec: StorageClassSpec, command: ApplyStorageClass.type },
  seal: (spec: StorageClassSpec, seal, current) => sealParameters(spec, seal, current?.spec.parameters),
  sealed: ({ spec: { parameters } }) => ({ parameters }),
  deletion: DeleteStorageClass.type,
}

export type VolumeStatus = "Pending" | "Provisioning" | "Available" | "Bound" | "Released" | "Stalled" | "Failed"

export interface MoveView {
  readonly from: string
  readonly to: string
  readonly status: "in_progress" | "completed" | "failed"
  readonly stage: MoveStage
  readonly message?: string
  readonly steps: readonly { readonly stage: MoveStage; readonly startedAt: string }[]
  readonly endedAt?: string
}

export interface VolumeView extends VolumeSpec, Copy, Dated, Standing<VolumeStatus> {
  /** The same as `statusMessage`. */
  readonly message?: string
  readonly path?: string
  readonly boundNode?: string
  readonly nodeName?: string
  readonly boundClaim?: string
  readonly ownerService?: string
  readonly instances: readonly string[]
  readonly initializedFor?: Readonly<Record<string, string>>
  readonly restoredFrom?: string
  readonly nextSnapshotAt?: string
  /** The one that is under way, or else the last. */
  readonly move?: MoveView
  readonly metadata: { readonly generation: number; readonly deletionTimestamp?: string }
}

function standingOf(state: State, volume: Volume, holders: readonly Instance[]): Standing<VolumeStatus> {
  const because = (status: VolumeStatus, statusReason: string, statusMessage: string): Standing<VolumeStatus> => ({
    status,
    statusReason,
    statusMessage,
  })
  const { failure, move, seed } = volume
  const home = homeOf(state, volume)
  const node = memberOf(state, home)
  if (failure !== undefined) return because("Failed", "ProvisionFailed", failure)
  if (home !== undefined && !node) return because("Stalled", "NodeGone", "Its node has left the cluster.")
  if (node && node.condition !== "Ready") return because("Stalled", "NodeNotReady", `Node ${node.name} is not ready.`)
  if (isDeleting(volume)) return because("Released", "Deleting", "It goes once nothing uses it.")
  if (!isBound(state, volume))
    return because("Available", "Unbound", "It is made on the node of the first instance that claims it.")
  if (!isProvisioned(volume))
    return seed
      ? because("Provisioning", "Restoring", `It is unpacked from ${seed.snapshot}.`)
      : { status: "Provisioning" }
  const status = holders.length > 0 ? "Bound" : volume.isReleased ? "Released" : "Available"
  return move ? because(status, "Moving", `It is moving to ${nameOfNode(state, move.to)}: ${move.stage}.`) : { status }
}

function viewMove(state: State, { move, lastMove }: Volume): MoveView | undefined {
  const shown = move ?? lastMove
  const ended = move ? undefined : lastMove
  return (
    shown && {
      from: nameOfNode(state, shown.from),
      to: nameOfNode(state, shown.to),
      status: !ended ? "in_progress" : ended.failure === undefined ? "completed" : "failed",
      stage: shown.stage,
      message: ended?.failure,
      steps: MOVE_STAGES.flatMap((stage) => {
        const startedAt = optionalTime(shown.startedAt[stage])
        return startedAt ? { stage, startedAt } : []
      }),
      endedAt: optionalTime(ended?.endedAt),
    }
  )
}

function viewVolume(state: State, volume: Volume): VolumeView {
  const { namespace, claimant, initializedFor, driver, handle, driverParameters } = volume
  const holders = holdersOf(state, volume)
  const standing = standingOf(state, volume, holders)
  const home = homeOf(state, volume) ?? holders[0]?.nodeId
  const claim =
    claimant && !volume.isReleased ? [claimant.name, claimant.mount, claimant.ordinal ?? []].flat() : undefined
  const mount = holders[0]?.template.volumes?.find((one) => one.claim?.name.split("/").at(-1) === volume.name)
  return {
    ...withoutBoxes(volume.spec),
    ...standing,
    message: standing.statusMessage,
    driver,
    driverParameters: withoutBoxes(driverParameters),
    handle,
    path: volume.path,
    boundNode: home,
    nodeName: home && nameOfNode(state, home),
    boundClaim: mount ? `${holders[0]?.owner.name}/${mount.name}` : claim?.join("/"),
    ownerService: claimant && keyOf({ namespace, name: claimant.name }),
    instances: holders.map(({ name }) => name),
    initializedFor:
      initializedFor && Object.fromEntries(Object.entries(initializedFor).map(([key, at]) => [key, isoTime(at)])),
    restoredFrom: volume.restoredFrom,
    nextSnapshotAt: optionalTime(volume.nextSnapshotAt),
    move: viewMove(state, volume),
    ...dated(volume),
    metadata: { generation: volume.generation, deletionTimestamp: optionalTime(volume.deletedAt) },
  }
}

export const volumeKind: Kind<Volume, VolumeView> = {
  name: "volume",
  plural: "volumes",
  aliases: ["vol"],
  namespaced: true,
  table: "volumes",
  find: (state, ref) => state.volumes.get(keyOf(ref)),
  list: (state, namespace, from) => state.volumes.values(prefixOf(namespace), from && keyOf(from)),
  view: viewVolume,
  relatives: ({ namespace, claimant }) => (claimant ? [{ kind: claimant.kind, namespace, name: claimant.name }] : []),
  cast: { spec: VolumeSpec, command: ApplyVolume.type },
  seal: (spec: VolumeSpec, seal, current) => sealParameters(spec, seal, current?.spec.parameters),
  sealed: ({ spec: { parameters } }) => ({ parameters }),
  deletion: DeleteVolume.type,
  // One that is made only for its first user is ready until then.
  health: (_, { failure }) => (failure === undefined ? READY : { status: "failed", message: failure }),
  precious: (state, volume) => (isBound(state, volume) ? "It may hold data. --delete-data deletes it." : undefined),
}

export interface SnapshotView extends Dated {
  readonly name: string
  readonly namespace: string
  readonly labels?: Labels
  readonly sourceVolume: string
  readonly driver: DriverName
  readonly phase: "Creating" | "Ready" | "Failed"
  readonly reason?: string
  readonly message?: string
  /** The SHA-256 of its encrypted archive. */
  readonly handle?: string
  readonly sizeBytes?: number
  readonly scheduled: boolean
}

export const snapshotKind: Kind<Snapshot, SnapshotView> = {
  name: "snapshot",
  plural: "snapshots",
  aliases: ["snap"],
  namespaced: true,
  table: "snapshots",
  find: (state, ref) => state.snapshots.get(keyOf(ref)),
  list: (state, namespace, from) => state.snapshots.values(prefixOf(namespace), from && keyOf(from)),
  view: (_, snapshot) => {
    const { name, namespace, labels, sourceVolume, copy, blob, failure, scheduled } = snapshot
    return {
      name,
      namespace,
      labels,
      sourceVolume,
      driver: copy.driver,
      phase: blob ? "Ready" : failure === undefined ? "Creating" : "Failed",
      reason: failure && "SnapshotFailed",
      message: failure,
      handle: blob?.digest,
      sizeBytes: blob?.size,
      scheduled,
      ...dated(snapshot),
    }
  },
  deletion: DeleteSnapshot.type,
}
