import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import type { Tagged } from "../decider.ts"
import { findOwner } from "../instance/owners.ts"
import { type Intent, type Planner, SLICE_ROWS } from "../planner.ts"
import { type Change, rowOf, type State } from "../state.ts"
import { FinalizeVolume, ForgetDiscard, isAtRest, ReclaimVolume } from "./decide.ts"
import { AbandonSnapshot, ExpireSnapshot, TakeScheduledSnapshot } from "./decide-snapshot.ts"
import { claimantKeyOf, refOf, type Volume } from "./model.ts"
import { volumeKeysOf } from "./mount-spec.ts"
import { isUnderway, type Snapshot, sourceKeyOf } from "./snapshot-model.ts"

/** Scheduled snapshots beyond the retention. A failure never pushes a good one out, and is kept until the next try. */
function expiredOf(state: State, volume: Volume): Snapshot[] {
  const { retention } = volume.spec.snapshotSchedule ?? {}
  if (retention === undefined) return []
  const scheduled = state.snapshots
    .within("volume", keyOf(volume))
    .filter((one) => one.scheduled && !isUnderway(one) && one.createdAt >= volume.createdAt)
    .sort((a, b) => b.createdAt - a.createdAt)
  return [...scheduled.filter(({ blob }) => blob).slice(retention), ...scheduled.slice(1).filter(({ blob }) => !blob)]
}

function choresOf(state: State, volume: Volume): Tagged[] {
  const { namespace, claimant, isReleased } = volume
  if (isDeleting(volume)) return isAtRest(state, volume) ? [FinalizeVolume.make(refOf(volume))] : []
  if (claimant && !isReleased && !findOwner(state, { ...claimant, namespace }))
    return [ReclaimVolume.make(refOf(volume))]
  return expiredOf(state, volume).map((snapshot) => ExpireSnapshot.make(refOf(snapshot)))
}

function volumesTouchedBy(state: State, change: Change): readonly string[] {
  switch (change.kind) {
    case "volumes":
      return [change.id]
    case "snapshots":
      return [sourceKeyOf(rowOf(change))]
    case "instances":
      return change.after?.ending && change.after.template.volumes ? volumeKeysOf(change.after) : []
    case "services":
    case "jobs": {
      if (change.after) return []
      const { namespace, name } = rowOf<Ref>(change)
      const kind = change.kind === "jobs" ? "job" : "service"
      return state.volumes.within("claimant", claimantKeyOf(namespace, { kind, name })).map(keyOf)
    }
    default:
      return []
  }
}

/** What a node will now never do. */
function strandedOn(state: State, nodeId: string): Tagged[] {
  const node = state.nodes.get(nodeId)
  if (node && node.condition !== "Lost") return []
  return [
    ...state.snapshots.within("underway", nodeId).map((snapshot) => AbandonSnapshot.make(refOf(snapshot))),
    ...(node ? [] : state.discards.within("node", nodeId).map(({ handle }) => ForgetDiscard.make({ handle }))),
  ]
}

/** Deletion, reclaiming, and the schedules of snapshots. Making and binding volumes is part of placing an instance. */
export const volumePlanner: Planner = {
  name: "volumes",
  watches: ["volumes", "snapshots", "discards", "instances", "services", "jobs", "nodes"],
  plan(state, changes, _, now) {
    if (state.volumes.size + state.snapshots.size + state.discards.size === 0) return { intents: [] }
    const [volumes, nodes] = [new Map<string, number>(), new Map<string, number>()]
    for (const change of changes) {
      for (const key of volumesTouchedBy(state, change)) volumes.set(key, change.index)
      if (change.kind === "nodes") nodes.set(change.id, change.index)
      if (change.kind === "discards") nodes.set(rowOf(change).nodeId, change.index)
    }
    const intents: Intent[] = []
    let wakeAt: number | undefined
    for (const volume of state.volumes.sorted("due")) {
      wakeAt = volume.nextSnapshotAt
      if ((wakeAt ?? 0) > now || intents.length === SLICE_ROWS) break
      intents.push({ command: TakeScheduledSnapshot.make(refOf(volume)) })
    }
    for (const [key, cause] of volumes) {
      const volume = state.volumes.get(key)
      if (volume) for (const command of choresOf(state, volume)) intents.push({ command, cause })
    }
    for (const [nodeId, cause] of nodes)
      for (const command of strandedOn(state, nodeId)) intents.push({ command, cause })
    return { intents, wakeAt }
  },
}
