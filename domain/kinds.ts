import { accessDeciders } from "./access/decide.ts"
import { joinTokenKind, policyKind, serviceAccountKind, tokenKind, userKind } from "./access/kind.ts"
import { catalogueDeciders } from "./app/catalogue.ts"
import { appKind, appSpecKind } from "./app/kind.ts"
import { archiveBlobs, archiveDeciders } from "./archive/decide.ts"
import { archivePlanner } from "./archive/plan.ts"
import type { BlobHolder } from "./blob/holder.ts"
import { clusterDeciders } from "./cluster/decide.ts"
import { configDeciders } from "./config/decide.ts"
import { configmapKind, secretKind } from "./config/kind.ts"
import { functionDeciders } from "./function/decide.ts"
import { functionRunDeciders } from "./function/decide-runs.ts"
import { functionKind, functionRunBlobs, functionRunKind } from "./function/kind.ts"
import { functionPlanner } from "./function/plan.ts"
import { functionRunsTopic } from "./function/topic.ts"
import { certificateDeciders } from "./ingress/certificates.ts"
import { ingressDeciders } from "./ingress/decide.ts"
import { gatewayKind, routeKind } from "./ingress/kind.ts"
import { ingressTopic } from "./ingress/topic.ts"
import { instanceDeciders } from "./instance/decide.ts"
import { instanceKind } from "./instance/kind.ts"
import { rebalanceDeciders } from "./instance/rebalance.ts"
import { retentionPlanner } from "./instance/retention.ts"
import { scheduler } from "./instance/schedule.ts"
import { jobDeciders } from "./job/decide.ts"
import { jobRunDeciders } from "./job/decide-runs.ts"
import { jobKind, jobRunKind } from "./job/kind.ts"
import { jobPlanner } from "./job/plan.ts"
import { keyringDeciders } from "./keyring/decide.ts"
import type { Kind } from "./kind.ts"
import { namespaceDeciders } from "./namespace/decide.ts"
import { namespaceKind } from "./namespace/kind.ts"
import { namespacePlanner } from "./namespace/plan.ts"
import { networkTopics } from "./network/topics.ts"
import { nodeDeciders } from "./node/decide.ts"
import { nodeKind } from "./node/kind.ts"
import { nodePlanner } from "./node/plan.ts"
import type { Topic } from "./node/topic.ts"
import { observeDeciders } from "./observe/decide.ts"
import { alertRuleKind, channelKind, savedViewKind } from "./observe/kind.ts"
import { packageDeciders, packagePlanner } from "./package/decide.ts"
import { packageKind } from "./package/kind.ts"
import { packageBlobs } from "./package/use.ts"
import type { Planner } from "./planner.ts"
import { registryDeciders } from "./registry/decide.ts"
import { registryKind } from "./registry/kind.ts"
import { releaseKind } from "./release/kind.ts"
import { rotationDeciders } from "./rotation/decide.ts"
import { secretsEngineKind } from "./rotation/engines.ts"
import { AutoscaleService, autoscaler } from "./service/autoscale.ts"
import { serviceDeciders } from "./service/decide.ts"
import { rolloutDeciders } from "./service/decide-rollout.ts"
import { serviceKind } from "./service/kind.ts"
import { servicePlanner } from "./service/plan.ts"
import { sessionDeciders } from "./session/decide.ts"
import { stackDeciders } from "./stack/decide.ts"
import { stackRunDeciders } from "./stack/decide-runs.ts"
import { stackKind } from "./stack/kind.ts"
import { stackPlanner } from "./stack/plan.ts"
import { stackBlobHolders, stacksTopic } from "./stack/topic.ts"
import { volumeDeciders } from "./volume/decide.ts"
import { storageClassDeciders } from "./volume/decide-class.ts"
import { moveDeciders } from "./volume/decide-move.ts"
import { snapshotDeciders } from "./volume/decide-snapshot.ts"
import { snapshotKind, storageClassKind, volumeKind } from "./volume/kind.ts"
import { volumePlanner } from "./volume/plan.ts"
import { movePlanner } from "./volume/plan-move.ts"
import { volumeBlobHolders, volumeTopics } from "./volume/topics.ts"

/** By plural, in the order in which a cast applies them. */
export const KINDS = {
  namespaces: namespaceKind,
  configmaps: configmapKind,
  functions: functionKind,
  functionruns: functionRunKind,
  secretsengines: secretsEngineKind,
  secrets: secretKind,
  registries: registryKind,
  packages: packageKind,
  storageclasses: storageClassKind,
  volumes: volumeKind,
  snapshots: snapshotKind,
  stacks: stackKind,
  jobs: jobKind,
  jobruns: jobRunKind,
  services: serviceKind,
  gateways: gatewayKind,
  routes: routeKind,
  instances: instanceKind,
  releases: releaseKind,
  apps: appKind,
  appspecs: appSpecKind,
  nodes: nodeKind,
  channels: channelKind,
  alertrules: alertRuleKind,
  savedviews: savedViewKind,
  policies: policyKind,
  users: userKind,
  serviceaccounts: serviceAccountKind,
  tokens: tokenKind,
  jointokens: joinTokenKind,
}

export type Plural = keyof typeof KINDS
export type ViewOf<Name extends Plural> = ReturnType<(typeof KINDS)[Name]["view"]>

export const ALL_KINDS: readonly Kind[] = Object.values(KINDS)

/** By its name, plural or alias. */
export const kindNamed = (word: string): Kind | undefined =>
  ALL_KINDS.find((kind) => kind.name === word || kind.plural === word || kind.aliases.includes(word))

export const SUBJECT_DECIDERS = [
  ...clusterDeciders,
  ...accessDeciders,
  ...namespaceDeciders,
  ...nodeDeciders,
  ...configDeciders,
  ...functionDeciders,
  ...functionRunDeciders,
  ...rotationDeciders,
  ...keyringDeciders,
  ...observeDeciders,
  ...registryDeciders,
  ...packageDeciders,
  ...storageClassDeciders,
  ...volumeDeciders,
  ...snapshotDeciders,
  ...moveDeciders,
  ...archiveDeciders,
  ...serviceDeciders,
  ...rolloutDeciders,
  AutoscaleService,
  ...jobDeciders,
  ...jobRunDeciders,
  ...rebalanceDeciders,
  ...instanceDeciders,
  ...ingressDeciders,
  ...certificateDeciders,
  ...sessionDeciders,
  ...catalogueDeciders,
  ...stackDeciders,
  ...stackRunDeciders,
]

export const PLANNERS: readonly Planner[] = [
  nodePlanner,
  jobPlanner,
  servicePlanner,
  functionPlanner,
  stackPlanner,
  volumePlanner,
  movePlanner,
  archivePlanner,
  autoscaler,
  scheduler,
  retentionPlanner,
  packagePlanner,
  namespacePlanner,
]

export const TOPICS: readonly Topic[] = [
  functionRunsTopic,
  ...networkTopics,
  ...volumeTopics,
  ingressTopic,
  stacksTopic,
]

/** At most one for each table. */
export const BLOB_HOLDERS: readonly BlobHolder[] = [
  packageBlobs,
  functionRunBlobs,
  archiveBlobs,
  ...volumeBlobHolders,
  ...stackBlobHolders,
]
