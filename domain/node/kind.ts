import { isDeleting, isoTime } from "../core/envelope.ts"
import type { Standing } from "../instance/kind.ts"
import type { Kind } from "../kind.ts"
import { findNode, RemoveNode } from "./decide.ts"
import type { Node, NodeCondition, NodeFacts, NodeLocation, NodeRole } from "./model.ts"

export type NodeStatus = "Ready" | "NotReady" | "Draining"

export interface NodeView extends Standing<NodeStatus>, NodeLocation, Partial<NodeFacts> {
  readonly id: string
  readonly name: string
  readonly role: NodeRole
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
    ...(isDeleting(node) ? LEAVING : STANDINGS[node.condition]),
    instances: state.instances.count("liveOnNode", node.id),
    createdAt: isoTime(node.createdAt),
    lastTransitionAt: isoTime(node.conditionSince),
  }),
  deletion: RemoveNode.type,
}
