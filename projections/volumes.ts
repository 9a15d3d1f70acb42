import { envelope, keyOf, type Ref, revise, touch } from "../domain/core/envelope.ts"
import type { StorageClassEvent } from "../domain/volume/class-model.ts"
import type { DiscardEvent, Volume, VolumeEvent, VolumeMove } from "../domain/volume/model.ts"
import type { Snapshot, SnapshotEvent } from "../domain/volume/snapshot-model.ts"
import type { Draft, Reducers } from "./draft.ts"

const change = (draft: Draft, ref: Ref, fieldsOf: (volume: Volume) => Partial<Volume>): void =>
  draft.update("volumes", keyOf(ref), (volume) => touch(volume, draft.state, fieldsOf(volume)))

const patch = (draft: Draft, ref: Ref, fields: Partial<Volume>): void => change(draft, ref, () => fields)

const changeMove = (draft: Draft, ref: Ref, fieldsOf: (move: VolumeMove) => Partial<Volume>): void =>
  change(draft, ref, ({ move }) => (move ? fieldsOf(move) : {}))

const endMove = (draft: Draft, ref: Ref, failure?: string): void =>
  changeMove(draft, ref, (move) => ({ move: undefined, lastMove: { ...move, endedAt: draft.state.time, failure } }))

const patchSnapshot = (draft: Draft, ref: Ref, fields: Partial<Snapshot>): void =>
  draft.update("snapshots", keyOf(ref), (snapshot) => touch(snapshot, draft.state, fields))

export const volumeReducers: Reducers<StorageClassEvent | VolumeEvent | DiscardEvent | SnapshotEvent> = {
  StorageClassCreated: (draft, { id, spec }) =>
    draft.put("storageClasses", { ...envelope(id, { namespace: "", name: spec.name }, draft.state), spec }),
  StorageClassUpdated: (draft, { spec }) =>
    draft.update("storageClasses", spec.name, (row) => revise(row, draft.state, { spec })),
  StorageClassDeleted: (draft, { name }) => draft.remove("storageClasses", name),

  VolumeCreated: (draft, { id, blueprint, handle }) =>
    draft.put("volumes", { ...envelope(id, blueprint.spec, draft.state), ...blueprint, handle }),
  VolumeUpdated: (draft, event) =>
    draft.update("volumes", keyOf(event), (volume) => revise<Volume>(volume, draft.state, event.blueprint)),
  VolumeClaimed: (draft, event) => patch(draft, event, { claimant: event.claimant, isReleased: undefined }),
  VolumeReleased: (draft, ref) => patch(draft, ref, { isReleased: true }),
  VolumeDetached: (draft, ref) => patch(draft, ref, { claimant: undefined, isReleased: undefined }),
  VolumeBound: (draft, event) => patch(draft, event, { nodeId: event.nodeId, failure: undefined }),
  VolumeProvisioned: (draft, event) => patch(draft, event, { path: event.path, seed: undefined }),
  VolumeProvisioningFailed: (draft, event) => patch(draft, event, { failure: event.message }),
  VolumeInitialized: (draft, event) =>
    change(draft, event, ({ initializedFor }) => ({
      initializedFor: { ...initializedFor, [event.for]: draft.state.time },
    })),
  VolumeRestored: (draft, { handle, seed, nodeId, ...ref }) =>
    patch(draft, ref, { handle, seed, nodeId, restoredFrom: seed.snapshot, path: undefined, failure: undefined }),
  VolumeSnapshotScheduled: (draft, event) => patch(draft, event, { nextSnapshotAt: event.at }),
  VolumeDeletionRequested: (draft, ref) => patch(draft, ref, { deletedAt: draft.state.time }),
  VolumeDeleted: (draft, ref) => draft.remove("volumes", keyOf(ref)),
  VolumeCopyDiscarded: (draft, { discard }) => draft.put("discards", discard),
  DiscardRemoved: (draft, { handle }) => draft.remove("discards", handle),

  VolumeMoveStarted: (draft, event) =>
    patch(draft, event, { move: { ...event.plan, stage: "allocate", startedAt: { allocate: draft.state.time } } }),
  VolumeMoveStepFinished: (draft, event) =>
    changeMove(draft, event, (move) => ({ move: { ...move, isDone: true, path: event.path } })),
  VolumeMoveAdvanced: (draft, { stage, ...ref }) =>
    changeMove(draft, ref, (move) => ({
      move: { ...move, stage, isDone: false, startedAt: { ...move.startedAt, [stage]: draft.state.time } },
      ...(stage === "start" && { nodeId: move.to, handle: move.newHandle, path: move.path }),
    })),
  VolumeMoveCompleted: (draft, ref) => endMove(draft, ref),
  VolumeMoveFailed: (draft, event) => endMove(draft, event, event.message),

  SnapshotRequested: (draft, event) =>
    draft.put("snapshots", { ...envelope(event.id, event, draft.state), ...event.order }),
  SnapshotStored: (draft, event) => patchSnapshot(draft, event, { blob: event.blob }),
  SnapshotFailed: (draft, event) => patchSnapshot(draft, event, { failure: event.message }),
  SnapshotDeleted: (draft, ref) => draft.remove("snapshots", keyOf(ref)),
}
