import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { administer, right } from "../access/rights.ts"
import { formatOf } from "../cluster/model.ts"
import { nameOfActor } from "../core/actor.ts"
import { isDeleting, keyOf, type Target } from "../core/envelope.ts"
import { Labels, Name, Natural, Text, withDefault } from "../core/fields.ts"
import { existing } from "../core/precondition.ts"
import { notFound, type Refusal, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Circumstances, type Decision, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { type Instance, isLive, isWanted } from "../instance/model.ts"
import { allocateSubnet } from "../network/leases.ts"
import type { State } from "../state.ts"
import { guardedBy, keptOn } from "../volume/lookup.ts"
import {
  Availability,
  isKernelNode,
  labelsOf,
  type Node,
  type NodeCondition,
  NodeFacts,
  NodeIdentity,
  NodeLocation,
  type NodeRole,
  shouldVote,
} from "./model.ts"

const nodeTarget = ({ name }: { readonly name: string }): Target => ({ kind: "node", namespace: "", name })
const targetById = ({ id }: { readonly id: string }, state: State): Target =>
  nodeTarget(state.nodes.get(id) ?? { name: id })

export const findNode = (state: State, nameOrId: string): Node | undefined =>
  state.nodes.within("name", nameOrId)[0] ?? state.nodes.get(nameOrId)

const withNode = (state: State, id: string, decide: (node: Node) => Decision): Decision => {
  const node = state.nodes.get(id)
  return node ? decide(node) : notFound(nodeTarget({ name: id }))
}

const become = (node: Node, condition: NodeCondition): Event[] =>
  node.condition === condition ? [] : [{ type: "NodeConditionChanged", id: node.id, condition }]

export const giveUp = ({ id }: Instance, message: string): Event => ({
  type: "InstanceEnded",
  id,
  ending: { status: "Failed", reason: "NodeLost", message },
})

const liveOn = (state: State, node: Node): Instance[] => state.instances.within("node", node.id).filter(isLive)

/** The role that a join token grants. */
export function roleGrantedBy(state: State, secretHash: string, now: number): Result.Result<NodeRole, Refusal> {
  const [token] = state.joinTokens.within("secretHash", secretHash)
  return token && token.expiresAt > now
    ? Result.succeed(token.role)
    : refuse("Forbidden", "The join token has expired or was revoked. Make a new one with `rune cluster token`.")
}

export const JoinNode = decider(
  "JoinNode",
  { node: NodeIdentity, secretHash: Text },
  {
    from: "system",
    target: ({ node }) => nodeTarget(node),
    decide: (state, { node, secretHash }, { now }) =>
      Result.flatMap(roleGrantedBy(state, secretHash, now), (role) => {
        if (role !== node.role) return refuse("Forbidden", `The join token is for the role "${role}".`)
        const known = state.nodes.get(node.id) ?? findNode(state, node.name)
        if (!known) return accept({ type: "NodeJoined", node })
        const isRepeat = known.id === node.id && known.keyPin === node.keyPin && known.role === role
        return isRepeat && !isDeleting(known)
          ? accept()
          : refuse("Conflict", `A node named "${known.name}" is in the cluster. Remove it, or choose another --name.`)
      }),
  },
)

/** Follows a renewal whose signature a server has checked. */
export const RenewNode = decider(
  "RenewNode",
  { id: Text, location: NodeLocation, rejoin: Schema.Boolean },
  {
    from: "system",
    target: targetById,
    decide: (state, { id, location, rejoin }) =>
      withNode(state, id, ({ address, ports, incarnation }) => {
        const events: Event[] = same({ address, ports }, location) ? [] : [{ type: "NodeMoved", id, location }]
        if (rejoin) events.push({ type: "NodeRejoined", id, incarnation: incarnation + 1 })
        return Result.succeed(events)
      }),
  },
)

/** Instances that were placed under the other mode are replaced. */
function adoptNetworkMode(state: State, node: Node, { overlay }: NodeFacts): Decision {
  const hasChanged = node.facts !== undefined && isKernelNode(node) !== (overlay !== undefined)
  const misfits = hasChanged ? liveOn(state, node).filter(isWanted) : []
  const stops = misfits.map(({ id }): Event => ({ type: "InstanceStopRequested", id }))
  return overlay && !state.subnets.get(node.id)
    ? Result.map(allocateSubnet(state, node.id), (allocation) => [allocation, ...stops])
    : Result.succeed(stops)
}

const tooOld = (state: State, { version, format = 1 }: NodeFacts): Decision | undefined =>
  format < formatOf(state)
    ? refuse(
        "Conflict",
        `The cluster is on format ${formatOf(state)}, which rune ${version} does not know. Upgrade this node.`,
      )
    : undefined

export const DescribeNode = decider(
  "DescribeNode",
  { facts: NodeFacts },
  {
    from: "node",
    decide: (state, { facts }, { actor }) =>
      withNode(
        state,
        nameOfActor(actor),
        (node) =>
          tooOld(state, facts) ??
          Result.map(adoptNetworkMode(state, node, facts), (adoption) => [
            ...adoption,
            ...(same(node.facts, facts) ? [] : [{ type: "NodeDescribed", id: node.id, facts } as const]),
            ...become(node, "Ready"),
          ]),
      ),
  },
)

export const AnnounceRestart = decider(
  "AnnounceRestart",
  {},
  {
    from: "node",
    decide: (state, _, { actor }) =>
      withNode(state, nameOfActor(actor), (node) => accept(...become(node, "Restarting"))),
  },
)

/** A lost node's instances are given up, except those that must be known to have stopped. */
export const JudgeNode = decider(
  "JudgeNode",
  { id: Text, condition: Schema.Literals(["Ready", "Silent", "Lost"]) },
  {
    from: "system",
    target: targetById,
    decide: (state, { id, condition }) =>
      withNode(state, id, (node) => {
        const abandoned =
          condition === "Lost"
            ? liveOn(state, node).filter((one) => !one.template.atMostOne && !guardedBy(state, one))
            : []
        const endings = abandoned.map((instance) => giveUp(instance, `Node ${node.name} went silent.`))
        return Result.succeed([...become(node, condition), ...endings])
      }),
  },
)

export const RaiseDivergenceAlarm = decider(
  "RaiseDivergenceAlarm",
  { id: Text, atIndex: Natural },
  {
    from: "system",
    target: targetById,
    decide: (state, { id, atIndex }) =>
      withNode(state, id, (node) =>
        node.divergedAt === undefined ? accept({ type: "NodeDiverged", id, atIndex }) : accept(),
      ),
  },
)

function objectionToLosing(state: State, node: Node, { needsVoteOf }: Circumstances): string | undefined {
  if (node.role !== "server") return undefined
  const others = state.nodes.within("role", "server").filter((other) => other !== node && shouldVote(other))
  return others.length === 0 ? `Server "${node.name}" is the last that can vote.` : needsVoteOf(node.id)
}

export const SetNodeVoting = decider(
  "SetNodeVoting",
  { name: Name, voting: Schema.Boolean },
  {
    from: administer,
    target: nodeTarget,
    decide: (state, { name, voting }, circumstances) =>
      Result.flatMap(existing(findNode(state, name), nodeTarget({ name })), (node) => {
        if (node.role !== "server") return refuse("Invalid", `Node "${name}" is an agent, and agents never vote.`)
        if (node.demoted === !voting) return accept()
        const objection = voting ? undefined : objectionToLosing(state, node, circumstances)
        if (objection) return refuse("Conflict", objection)
        return accept({ type: "NodeVotingChanged", id: node.id, demoted: !voting })
      }),
  },
)

/** The node's instances move away first. `force` vouches that they have stopped, and gives them up at once. */
export const RemoveNode = decider(
  "RemoveNode",
  { name: Text, force: Schema.optionalKey(Schema.Boolean) },
  {
    from: administer,
    target: nodeTarget,
    decide: (state, { name, force }, circumstances) => {
      const node = findNode(state, name)
      if (!node) return notFound(nodeTarget({ name }))
      const objection = objectionToLosing(state, node, circumstances)
      if (objection) return refuse("Conflict", objection)
      const [volume] = force ? [] : keptOn(state, node)
      if (volume) {
        const remedy = `Use \`rune node drain ${name} --move-volumes\` first, or force to give its volumes up.`
        return refuse("Conflict", `Volume ${keyOf(volume)} is on node "${name}". ${remedy}`)
      }
      const live = liveOn(state, node)
      if (!force && node.condition !== "Ready" && live.length > 0) {
        const doubt = `Node "${name}" is not ready, so ${live.length} of its instances may still be running.`
        return refuse("Conflict", `${doubt} Make sure that they have stopped, then use force.`)
      }
      return Result.succeed([
        ...(isDeleting(node) ? [] : [{ type: "NodeRemovalRequested", id: node.id } as const]),
        ...(force ? live.map((instance) => giveUp(instance, `Node ${node.name} was removed.`)) : []),
      ])
    },
  },
)

export const SetNodeAvailability = decider(
  "SetNodeAvailability",
  { name: Name, availability: Availability },
  {
    from: () => [right("update", "nodes")],
    target: nodeTarget,
    decide: (state, { name, availability }) =>
      Result.flatMap(existing(findNode(state, name), nodeTarget({ name })), ({ id, availability: present = "Open" }) =>
        present === availability ? accept() : accept({ type: "NodeAvailabilityChanged", id, availability }),
      ),
  },
)

export const LabelNode = decider(
  "LabelNode",
  { name: Name, set: withDefault(Labels, {}), unset: withDefault(Schema.Array(Text), []) },
  {
    from: () => [right("update", "nodes")],
    target: nodeTarget,
    decide: (state, { name, set, unset }) =>
      Result.flatMap(existing(findNode(state, name), nodeTarget({ name })), (node) => {
        const present = labelsOf(node)
        const labels = Object.fromEntries([
          ...unset.filter((key) => Object.hasOwn(present, key)).map((key) => [key, null]),
          ...Object.entries(set).filter(([key, value]) => node.labelOverrides?.[key] !== value),
        ])
        return same(labels, {}) ? accept() : accept({ type: "NodeLabelled", id: node.id, labels })
      }),
  },
)

export const isVacated = (state: State, node: Node): boolean =>
  isDeleting(node) && state.instances.count("liveOnNode", node.id) === 0

export const FinalizeNode = decider(
  "FinalizeNode",
  { id: Text },
  {
    from: "system",
    target: targetById,
    decide: (state, { id }) =>
      withNode(state, id, (node) =>
        isVacated(state, node)
          ? accept({ type: "NodeRemoved", id })
          : refuse("Conflict", "The node is not ready to go."),
      ),
  },
)

export const nodeDeciders = [
  JoinNode,
  RenewNode,
  DescribeNode,
  AnnounceRestart,
  JudgeNode,
  RaiseDivergenceAlarm,
  SetNodeVoting,
  SetNodeAvailability,
  LabelNode,
  RemoveNode,
  FinalizeNode,
]
