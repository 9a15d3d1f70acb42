import * as Schema from "effect/Schema"
import { type Envelope, isDeleting } from "../core/envelope.ts"
import { Labels, Name, Natural, Port, Text } from "../core/fields.ts"
import { Table } from "../core/table.ts"

export const NodeRole = Schema.Literals(["server", "agent"])
export type NodeRole = typeof NodeRole.Type

export const NodeLocation = Schema.Struct({
  address: Text,
  ports: Schema.Struct({ api: Port, nats: Port, route: Port }),
})
export type NodeLocation = typeof NodeLocation.Type

/** What a server vouches for when a node joins. */
export const NodeIdentity = Schema.Struct({
  id: Text,
  name: Name,
  role: NodeRole,
  /** The SHA-256 of the node's public key. */
  keyPin: Text,
  ...NodeLocation.fields,
})
export type NodeIdentity = typeof NodeIdentity.Type

/** What a node says about itself. */
export const NodeFacts = Schema.Struct({
  version: Text,
  labels: Labels,
  /** Millicores and bytes. */
  resources: Schema.Struct({ cpu: Natural, memory: Natural }),
  /** Why a runtime cannot be used, with the remedy. The others can. */
  unavailable: Schema.Struct({ container: Schema.optionalKey(Text), process: Schema.optionalKey(Text) }),
  /** Where clients reach this server. */
  apiUrls: Schema.Array(Text),
})
export type NodeFacts = typeof NodeFacts.Type

export type NodeCondition =
  | "Joining"
  | "Ready"
  /** It said goodbye, and is expected back. */
  | "Restarting"
  | "Silent"
  /** Silent, and its instances were given up. */
  | "Lost"

export interface Node extends Envelope, Omit<NodeIdentity, "id" | "name"> {
  readonly facts?: NodeFacts
  readonly condition: NodeCondition
  readonly conditionSince: number
  /** When it last came back from silence. */
  readonly returnedAt?: number
  /** Rises when a server gives up its log. Raft then knows it as a new member, which has promised nothing. */
  readonly incarnation: number
  /** An operator keeps this server a learner. */
  readonly demoted: boolean
  /** The index at which this server's state was seen to differ from the leader's. */
  readonly divergedAt?: number
}

export type NodeEvent =
  | { type: "NodeJoined"; node: NodeIdentity }
  | { type: "NodeMoved"; id: string; location: NodeLocation }
  | { type: "NodeRejoined"; id: string; incarnation: number }
  | { type: "NodeDescribed"; id: string; facts: NodeFacts }
  | { type: "NodeConditionChanged"; id: string; condition: NodeCondition }
  | { type: "NodeVotingChanged"; id: string; demoted: boolean }
  | { type: "NodeDiverged"; id: string; atIndex: number }
  | { type: "NodeRemovalRequested"; id: string }
  | { type: "NodeRemoved"; id: string }

export const SILENCE_LIMIT_MS = 10_000
export const RESTART_GRACE_MS = 5 * 60_000

export const memberIdOf = (node: Pick<Node, "id" | "incarnation">): string => `${node.id}-${node.incarnation}`
export const nodeIdOfMember = (memberId: string): string => memberId.slice(0, memberId.lastIndexOf("-"))

export const isSilent = (node: Node): boolean => node.condition === "Silent" || node.condition === "Lost"

export const shouldVote = (node: Node): boolean => node.role === "server" && !node.demoted && !isDeleting(node)

export const nodes = Table.empty({
  key: (node: Node) => node.id,
  indexes: { name: (node) => node.name, role: (node) => node.role },
  tallies: { condition: (node) => node.condition },
})
