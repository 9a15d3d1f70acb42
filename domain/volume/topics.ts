import type { BlobHolder } from "../blob/holder.ts"
import { CLUSTER } from "../cluster/model.ts"
import { keyOf } from "../core/envelope.ts"
import type { Topic } from "../node/topic.ts"
import { rowOf } from "../state.ts"
import type { StorageSettings } from "./class-model.ts"
import { storageSettingsOf } from "./lookup.ts"
import { type Discard, isShared, nodesOf, type Volume } from "./model.ts"
import { isUnderway, type Snapshot } from "./snapshot-model.ts"

/** The volumes that are on a node, on their way to or from it, or within every node's reach. */
export const volumeTopic: Topic<Volume> = {
  name: "volumes",
  watches: ["volumes"],
  touchedBy(change) {
    const versions = change.kind === "volumes" ? [change.before ?? [], change.after ?? []].flat() : []
    const key = change.id
    return versions.some(isShared) ? [{ key }] : versions.flatMap(nodesOf).map((nodeId) => ({ key, nodeId }))
  },
  keys: ({ volumes }, nodeId) => new Set([...volumes.within("node", nodeId), ...volumes.sorted("shared")].map(keyOf)),
  item({ volumes }, key, nodeId) {
    const volume = volumes.get(key)
    return volume && (isShared(volume) || nodesOf(volume).includes(nodeId)) ? volume : undefined
  },
}

/** The snapshots that a node has yet to take. */
export const snapshotTopic: Topic<Snapshot> = {
  name: "snapshots",
  watches: ["snapshots"],
  touchedBy: (change) => (change.kind === "snapshots" ? [{ key: change.id, nodeId: rowOf(change).nodeId }] : []),
  keys: ({ snapshots }, nodeId) => snapshots.within("underway", nodeId).map(keyOf),
  item({ snapshots }, key, nodeId) {
    const snapshot = snapshots.get(key)
    return snapshot?.nodeId === nodeId && isUnderway(snapshot) ? snapshot : undefined
  },
}

/** The copies that a node is to remove. After a restore or recovery, they wait for the operator's word. */
export const discardTopic: Topic<Discard> = {
  name: "discards",
  watches: ["discards"],
  touchedBy: (change) => (change.kind === "discards" ? [{ key: change.id, nodeId: rowOf(change).nodeId }] : []),
  keys: ({ discards }, nodeId) => discards.within("node", nodeId).map(({ handle }) => handle),
  item({ discards, cluster }, key, nodeId) {
    const discard = discards.get(key)
    return discard?.nodeId === nodeId && !cluster.get(CLUSTER)?.unconfirmed ? discard : undefined
  },
}

/** A change of the cluster's settings resends every topic, so this one watches nothing. */
export const storageSettingsTopic: Topic<StorageSettings> = {
  name: "storage-settings",
  watches: [],
  touchedBy: () => [],
  keys: () => [CLUSTER],
  item: storageSettingsOf,
}

export const volumeTopics = [storageSettingsTopic, volumeTopic, snapshotTopic, discardTopic]

const snapshotBlobs: BlobHolder<"snapshots"> = { table: "snapshots", blobsOf: ({ blob }) => [blob] }

const seedBlobs: BlobHolder<"volumes"> = {
  table: "volumes",
  blobsOf: ({ seed }) => [seed?.blob],
  concerns: (_, volume, nodeId) => volume.nodeId === nodeId,
}

export const volumeBlobHolders = [snapshotBlobs, seedBlobs]
