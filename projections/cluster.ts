import { CLUSTER, type ClusterEvent } from "../domain/cluster/model.ts"
import type { Reducers } from "./draft.ts"

export const clusterReducers: Reducers<ClusterEvent> = {
  ClusterFounded: (draft, { id, epoch, version, keyFingerprint }) =>
    draft.put("cluster", { id, epoch, version, keyFingerprint, createdAt: draft.state.time, unconfirmed: false }),
  EpochStarted: (draft, { epoch }) =>
    draft.update("cluster", CLUSTER, (cluster) => ({ ...cluster, epoch, unconfirmed: true })),
  ClusterConfigured: (draft, { settings }) => draft.update("cluster", CLUSTER, (cluster) => ({ ...cluster, settings })),
  UpgradeFinalized: (draft, { release, format }) =>
    draft.update("cluster", CLUSTER, (cluster) => ({ ...cluster, version: format, release })),
  EpochConfirmed: (draft) => draft.update("cluster", CLUSTER, (cluster) => ({ ...cluster, unconfirmed: false })),
}
