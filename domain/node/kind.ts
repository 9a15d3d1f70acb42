import { isDeleting, isoTime } from "../core/envelope.ts"
import type { Standing } from "../instance/kind.ts"
import type { Amounts } from "../instance/resources-spec.ts"
import type { Kind } from "../kind.ts"
import { findNode, RemoveNode } from "./decide.ts"
import {
  type Availability,
  labelsOf,
  type Node,
  type NodeCondition,
  type NodeFacts,
  type NodeLocation,
  type NodeRole,
} from "./model.ts"

export type NodeStatus = "Ready" | "NotReady" | "Draining"

export interface NodeView extends Standing<NodeStatus>, NodeLocation, Partial<NodeFacts> {
  readonly id: string
  readonly name: string
  readonly role: NodeRole
  readonly availability: Availability
  readonly requested: Amounts
  readonly instances: number
  readonly createdAt: string
  readonly lastTransitionAt: string
}

const notReady = (statusReason: string, statusMessage: string): Standing<NodeStatus> => ({
  status: "NotReady",
  statusReason,
  statusMessage,
})

const STANDINGS: Readonly<Record<NodeCondition, Standing<NodeStatus>>> = {
  Ready: { status: "Ready" },
  Joining: notReady("Joining", "It has joined, and has not reported yet."),
  Restarting: notReady("Restarting", "It shut down in good order. Its instances stay for five minutes."),
  Silent: notReady("HeartbeatTimeout", "It is silent. Its instances stay while most nodes are silent too."),
  Lost: notReady("HeartbeatTimeout", "It is silent. Its instances were replaced, unless they are at-most-one."),
}

const LEAVING: Standing<NodeStatus> = {
  status: "Draining",
  statusReason: "DrainRequested",
  statusMessage: "It leaves the cluster once its instances have moved.",
}

function standingOf(node: Node): Standing<NodeStatus> {
  if (isDeleting(node)) return LEAVING
  if (node.condition !== "Ready") return STANDINGS[node.condition]
  if (node.availability === "Draining")
    return { ...LEAVING, statusMessage: "Its instances move away, and it takes no new ones." }
  if (node.availability === "Cordoned")
    return { status: "Ready", statusReason: "Cordoned", statusMessage: "It takes no new instances." }
  const statusMessage = node.facts?.diskPressure
  return statusMessage ? { status: "Ready", statusReason: "DiskPressure", statusMessage } : STANDINGS.Ready
}

export const nodeKind: Kind<Node, NodeView> = {
  name: "node",
  plural: "nodes",
  aliases: [],
  namespaced: false,
  table: "nodes",
  find: (state, { name }) => findNode(state, name),
  list: (state, _, from) => state.nodes.sorted("name", "", from?.name),
  view: (state, node) => ({
    id: node.id,
    name: node.name,
    role: node.role,
    address: node.address,
    ports: node.ports,
    ...node.facts,
    labels: labelsOf(node),
    ...standingOf(node),
    availability: node.availability ?? "Open",
    requested: { cpu: state.instances.count("cpu", node.id), memory: state.instances.count("memory", node.id) },
    instances: state.instances.count("liveOnNode", node.id),
    createdAt: isoTime(node.createdAt),
    lastTransitionAt: isoTime(node.conditionSince),
  }),
  deletion: RemoveNode.type,
}
