import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { administer, right } from "../access/rights.ts"
import { Name, Natural, Text } from "../core/fields.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { isLive } from "../instance/model.ts"
import { DEFAULT_NAMESPACE } from "../namespace/model.ts"
import { DEFAULT_INSTANCE_CIDR, InstanceCidr, ServiceCidr } from "../network/address-spec.ts"
import { giveUp } from "../node/decide.ts"
import { NodeIdentity } from "../node/model.ts"
import { FORMAT_VERSION } from "./format.ts"
import { CLUSTER, Settings, settingsOf } from "./model.ts"
import { FinalizeUpgrade } from "./upgrade.ts"

export const FoundCluster = decider(
  "FoundCluster",
  {
    id: Text,
    epoch: Text,
    keyFingerprint: Text,
    keyring: Schema.optionalKey(Text),
    serviceCidr: ServiceCidr,
    instanceCidr: Schema.optionalKey(InstanceCidr),
    founder: NodeIdentity,
  },
  {
    from: "system",
    decide: (state, { id, epoch, keyFingerprint, keyring = "", serviceCidr, instanceCidr, founder }, { newId }) =>
      state.cluster.get(CLUSTER)
        ? refuse("Conflict", "The cluster has been founded already.")
        : accept(
            { type: "ClusterFounded", id, epoch, version: FORMAT_VERSION, keyFingerprint },
            { type: "KeyringWrapped", keyFingerprint, wrapped: keyring },
            { type: "NetworkConfigured", cidr: serviceCidr, instanceCidr: instanceCidr ?? DEFAULT_INSTANCE_CIDR },
            { type: "NamespaceCreated", id: newId(), spec: { name: DEFAULT_NAMESPACE } },
            { type: "NodeJoined", node: founder },
          ),
  },
)

/** The first entry after a restore or recovery. The survivor becomes the only server, which fences the others. */
export const StartEpoch = decider(
  "StartEpoch",
  { epoch: Text, reason: Schema.Literals(["restore", "recover"]), survivor: NodeIdentity, incarnation: Natural },
  {
    from: "system",
    decide: (state, { epoch, reason, survivor, incarnation }) => {
      const { id } = survivor
      const others = state.nodes.within("role", "server").filter((node) => node.id !== id)
      return accept(
        { type: "EpochStarted", epoch, reason },
        ...others.map((node): Event => ({ type: "NodeRemoved", id: node.id })),
        // Joining again clears a demotion, a removal or an alarm that the old cluster had put on it.
        { type: "NodeJoined", node: survivor },
        { type: "NodeRejoined", id, incarnation },
      )
    },
  },
)

/** The operator vouches that the fenced servers' instances are gone, and that unknown workloads may be removed. */
export const ConfirmEpoch = decider(
  "ConfirmEpoch",
  {},
  {
    from: administer,
    decide: (state) => {
      if (!state.cluster.get(CLUSTER)?.unconfirmed) return accept()
      const stranded = [...state.instances.sorted("node")].filter(
        (instance) => isLive(instance) && !state.nodes.get(instance.nodeId ?? ""),
      )
      const endings = stranded.map((instance) => giveUp(instance, "Its node was left out of the new epoch."))
      return Result.succeed([{ type: "EpochConfirmed" } as const, ...endings])
    },
  },
)

/** Changes nothing. It puts on record who took the cluster key, or a backup of everything. */
export const Disclose = decider(
  "Disclose",
  { what: Schema.Literals(["key", "backup"]) },
  {
    from: () => [right("reveal", "admin")],
    target: ({ what }) => ({ kind: "cluster", namespace: "", name: what }),
    decide: () => accept(),
  },
)

/** Changes nothing. Leadership is Raft's affair, and this puts on record who asked to move it. */
export const RequestHandOver = decider(
  "RequestHandOver",
  { to: Schema.optionalKey(Name) },
  { from: administer, target: ({ to = "" }) => ({ kind: "leader", namespace: "", name: to }), decide: () => accept() },
)

export const Configure = decider(
  "Configure",
  { settings: Settings },
  {
    from: "system",
    decide: (state, { settings }) =>
      same(settingsOf(state), settings) ? accept() : accept({ type: "ClusterConfigured", settings }),
  },
)

export const clusterDeciders = [
  Configure,
  FoundCluster,
  StartEpoch,
  ConfirmEpoch,
  Disclose,
  RequestHandOver,
  FinalizeUpgrade,
]
