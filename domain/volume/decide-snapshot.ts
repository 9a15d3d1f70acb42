import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../access/rights.ts"
import { nameOfActor } from "../core/actor.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { ConditionFields, Labels, Name, RefFields, Text } from "../core/fields.ts"
import { existing } from "../core/precondition.ts"
import { describe, type Refusal, refuse } from "../core/refusal.ts"
import { accept, type Circumstances, type Decision, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { isWanted, Message } from "../instance/model.ts"
import type { State } from "../state.ts"
import { draft, growthBy, overStorageQuota, realise, scheduling } from "./blueprint.ts"
import { rightsToOpen, titleOf, withVolume } from "./decide.ts"
import { holdersOf, isBeingSnapshotted, memberOf } from "./lookup.ts"
import {
  Archive,
  copyOf,
  handleFor,
  isOnSource,
  isProvisioned,
  isShared,
  refOf,
  type Volume,
  volumeTarget,
} from "./model.ts"
import { snapshotNameFor } from "./names.ts"
import { isUnderway, type Snapshot, snapshotTarget } from "./snapshot-model.ts"

const optional = Schema.optionalKey

function nameFor(state: State, { namespace, name }: Volume, { now, newId }: Circumstances): string {
  const plain = snapshotNameFor(name, now)
  return state.snapshots.get(keyOf({ namespace, name: plain })) ? `${plain}-${newId().slice(-5).toLowerCase()}` : plain
}

/** The node that can read the volume while its writers are paused. */
function readerOf(state: State, volume: Volume): Result.Result<string, Refusal> {
  if (!isProvisioned(volume)) return refuse("Conflict", `The ${titleOf(volume)} has no data yet.`)
  if (volume.move && isOnSource(volume.move)) return refuse("Conflict", `The ${titleOf(volume)} is moving.`)
  if (isShared(volume))
    return refuse("Invalid", `Several nodes reach ${titleOf(volume)}. Use the snapshots of the storage behind it.`)
  const node = memberOf(state, volume.nodeId)
  return node?.condition === "Ready"
    ? Result.succeed(node.id)
    : refuse("Conflict", `The node of ${titleOf(volume)} is not ready.`)
}

function request(
  volume: Volume,
  name: string,
  nodeId: string,
  id: string,
  more: { scheduled: boolean; labels?: Labels },
): Event {
  const { size, accessMode, storageClassName } = volume.spec
  const storage = { size, accessMode, ...(volume.driver === "local" && { storageClassName }) }
  const order = { sourceVolume: volume.name, storage, copy: copyOf(volume), nodeId, ...more }
  return { type: "SnapshotRequested", namespace: volume.namespace, name, id, order }
}

export const CreateSnapshot = decider(
  "CreateSnapshot",
  { ...RefFields, sourceVolume: Name, labels: optional(Labels) },
  {
    from: (state, { namespace, sourceVolume: name }) => [
      right("create", "snapshots", namespace),
      right("get", "volumes", namespace),
      ...rightsToOpen(state, { namespace, name }),
    ],
    target: snapshotTarget,
    decide: (state, { namespace, name, sourceVolume, labels }, { newId }) =>
      withVolume(state, { namespace, name: sourceVolume }, (volume) => {
        if (state.snapshots.get(keyOf({ namespace, name })))
          return refuse("Conflict", `There is a ${describe(snapshotTarget({ namespace, name }))} already.`, "name")
        return Result.map(readerOf(state, volume), (nodeId) => [
          request(volume, name, nodeId, newId(), { scheduled: false, ...(labels && { labels }) }),
        ])
      }),
  },
)

/** Moves the schedule on in the same entry, so each instant is used once. One that cannot be used leaves a failed snapshot. */
export const TakeScheduledSnapshot = decider("TakeScheduledSnapshot", RefFields, {
  from: "system",
  target: volumeTarget,
  decide: (state, ref, circumstances) =>
    withVolume(state, ref, (volume) => {
      const next = scheduling(volume, circumstances.now)
      if (!isProvisioned(volume) || isBeingSnapshotted(state, volume)) return accept(next)
      const name = nameFor(state, volume, circumstances)
      const requested = request(volume, name, volume.nodeId ?? "", circumstances.newId(), { scheduled: true })
      return Result.match(readerOf(state, volume), {
        onSuccess: () => accept(requested, next),
        onFailure: ({ message }) =>
          accept(requested, { type: "SnapshotFailed", namespace: ref.namespace, name, message }, next),
      })
    }),
})

export const ReportSnapshot = decider(
  "ReportSnapshot",
  {
    ...RefFields,
    id: Text,
    outcome: Schema.Union([Schema.Struct({ blob: Archive }), Schema.Struct({ message: Message })]),
  },
  {
    from: "node",
    target: snapshotTarget,
    decide: (state, { id, outcome, ...command }, { actor }) => {
      const snapshot = state.snapshots.get(keyOf(command))
      if (snapshot?.id !== id || snapshot.nodeId !== nameOfActor(actor))
        return refuse("Conflict", "The report is stale.")
      if (!isUnderway(snapshot)) return accept()
      return "blob" in outcome
        ? accept({ type: "SnapshotStored", ...refOf(snapshot), ...outcome })
        : accept({ type: "SnapshotFailed", ...refOf(snapshot), ...outcome })
    },
  },
)

export const AbandonSnapshot = decider("AbandonSnapshot", RefFields, {
  from: "system",
  target: snapshotTarget,
  decide: (_, ref) => accept({ type: "SnapshotFailed", ...refOf(ref), message: "Its node was lost." }),
})

const withSnapshot = (
  state: State,
  command: Ref & { readonly ifGeneration?: number },
  decide: (snapshot: Snapshot) => Decision,
): Decision =>
  Result.flatMap(existing(state.snapshots.get(keyOf(command)), snapshotTarget(command), command.ifGeneration), decide)

const remove = (state: State, command: Ref & { readonly ifGeneration?: number }): Decision =>
  withSnapshot(state, command, () => accept({ type: "SnapshotDeleted", ...refOf(command) }))

export const DeleteSnapshot = decider(
  "DeleteSnapshot",
  { ...RefFields, ...ConditionFields },
  { from: (_, { namespace }) => [right("delete", "snapshots", namespace)], target: snapshotTarget, decide: remove },
)

export const ExpireSnapshot = decider("ExpireSnapshot", RefFields, {
  from: "system",
  target: snapshotTarget,
  decide: remove,
})

/** Its users start again on the restored data. The copy that they had is left where it is. */
function overwriting(state: State, volume: Volume): Result.Result<{ stops: Event[]; nodeId?: string }, Refusal> {
  if (volume.driver !== "local")
    return refuse("Invalid", `Only a local volume can be restored in place. Restore the snapshot as a new volume.`)
  if (volume.move) return refuse("Conflict", `The ${titleOf(volume)} is moving. See \`rune volume move --cancel\`.`)
  const node = memberOf(state, volume.nodeId)
  const holders = holdersOf(state, volume)
  if (node && node.condition !== "Ready" && holders.length > 0) {
    const doubt = `Node ${node.name} is not ready, so ${holders[0]?.name} may still be running.`
    return refuse(
      "Conflict",
      `${doubt} Make sure that it has stopped, then use \`rune node remove ${node.name} --force\`.`,
    )
  }
  const stops = holders.filter(isWanted).map(({ id }): Event => ({ type: "InstanceStopRequested", id }))
  return Result.succeed({ stops, ...(node?.condition === "Ready" && { nodeId: node.id }) })
}

function creating(
  state: State,
  ref: Ref,
  { storage }: Snapshot,
  storageClassName: string | undefined,
  circumstances: Circumstances,
): Decision {
  const wanted = { ...ref, ...storage, storageClassName: storageClassName ?? storage.storageClassName ?? "local" }
  return Result.flatMap(draft(state, wanted), (blueprint) => {
    if (blueprint.driver !== "local")
      return refuse("Invalid", "A snapshot can be restored only into a class of the local driver.", "storageClassName")
    const excess = overStorageQuota(state, ref.namespace, growthBy(state, blueprint))
    return excess ? Result.fail(excess) : Result.succeed(realise(state, blueprint, circumstances))
  })
}

/** Makes the volume if there is none. With `ifGeneration: 0` it never overwrites one. */
export const RestoreVolume = decider(
  "RestoreVolume",
  { ...RefFields, snapshot: Name, storageClassName: optional(Name), ...ConditionFields },
  {
    from: (state, ref) => [
      right("get", "snapshots", ref.namespace),
      right(state.volumes.get(keyOf(ref)) ? "update" : "create", "volumes", ref.namespace),
    ],
    target: volumeTarget,
    decide: (state, command, circumstances) =>
      withSnapshot(state, { namespace: command.namespace, name: command.snapshot }, (snapshot) => {
        const { blob } = snapshot
        const ref = refOf(command)
        if (!blob) return refuse("Conflict", `The ${describe(snapshotTarget(snapshot))} is not ready.`, "snapshot")
        const restored = (nodeId?: string): Event => ({
          type: "VolumeRestored",
          ...ref,
          handle: handleFor(ref, circumstances.newId()),
          seed: { snapshot: snapshot.name, blob },
          ...(nodeId && { nodeId }),
        })
        if (!state.volumes.get(keyOf(ref)) && !command.ifGeneration)
          return Result.map(creating(state, ref, snapshot, command.storageClassName, circumstances), (made) => [
            ...made,
            restored(),
          ])
        if (command.ifGeneration === 0) return refuse("Conflict", `There is a ${titleOf(ref)} already.`, "name")
        if (command.storageClassName) return refuse("Invalid", "A volume keeps its class.", "storageClassName")
        return withVolume(state, command, (volume) =>
          Result.map(overwriting(state, volume), ({ stops, nodeId }) => [...stops, restored(nodeId)]),
        )
      }),
  },
)

export const snapshotDeciders = [
  CreateSnapshot,
  TakeScheduledSnapshot,
  ReportSnapshot,
  AbandonSnapshot,
  DeleteSnapshot,
  ExpireSnapshot,
  RestoreVolume,
]
