import * as Schema from "effect/Schema"
import { type Envelope, isDeleting } from "../core/envelope.ts"
import { Labels, Name, Natural, Port, Text, Whole } from "../core/fields.ts"
import { Table } from "../core/table.ts"
import { FEATURES } from "../instance/needs-spec.ts"
import { Platform } from "../package/mount-spec.ts"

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
  /** The newest format of the log that it knows. */
  format: Schema.optionalKey(Natural),
  labels: Labels,
  platform: Schema.optionalKey(Platform),
  /** Millicores and bytes. */
  resources: Schema.Struct({ cpu: Natural, memory: Natural }),
  /** Why a feature cannot be used, with the remedy. The others can. */
  unavailable: Schema.Record(Schema.Literals(FEATURES), Schema.optionalKey(Text)),
  /** Which disk is nearly full. Nothing new is placed on the node meanwhile. */
  diskPressure: Schema.optionalKey(Text),
  /** OpenTofu is on its PATH, so it can run stacks. */
  hasTofu: Schema.optionalKey(Schema.Literal(true)),
  /** In kernel mode: the largest packet that the overlay carries for this node. */
  overlay: Schema.optionalKey(Schema.Struct({ mtu: Whole(576, 65_535) })),
  /** On an edge node: the ports that it listens on, and what it could not do. */
  ingress: Schema.optionalKey(
    Schema.Struct({
      httpPort: Schema.optionalKey(Port),
      httpsPort: Schema.optionalKey(Port),
      fault: Schema.optionalKey(Text),
    }),
  ),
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

export const Availability = Schema.Literals(["Open", "Cordoned", "Draining"])
export type Availability = typeof Availability.Type

export type LabelChanges = Readonly<Record<string, string | null>>

export interface Node extends Envelope, Omit<NodeIdentity, "id" | "name"> {
  readonly facts?: NodeFacts
  readonly condition: NodeCondition
  readonly conditionSince: number
  /** When it last came back from silence. */
  readonly returnedAt?: number
  /** Rises when a server gives up its log. Raft then knows it as a new member, which has promised nothing. */
  readonly incarnation: number
  /** `Cordoned` takes no new instances. `Draining` also moves its present ones away. */
  readonly availability?: Availability
  /** An operator's labels, over the node's own. `null` takes one away. */
  readonly labelOverrides?: LabelChanges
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
  | { type: "NodeAvailabilityChanged"; id: string; availability: Availability }
  | { type: "NodeLabelled"; id: string; labels: LabelChanges }
  | { type: "NodeVotingChanged"; id: string; demoted: boolean }
  | { type: "NodeDiverged"; id: string; atIndex: number }
  | { type: "NodeRemovalRequested"; id: string }
  | { type: "NodeRemoved"; id: string }

export const ROLE_LABEL = "rune.io/role"

export const SILENCE_LIMIT_MS = 10_000
export const RESTART_GRACE_MS = 5 * 60_000

export const memberIdOf = (node: Pick<Node, "id" | "incarnation">): string => `${node.id}-${node.incarnation}`
export const nodeIdOfMember = (memberId: string): string => memberId.slice(0, memberId.lastIndexOf("-"))

export const isSilent = (node: Node): boolean => node.condition === "Silent" || node.condition === "Lost"

export const shouldVote = (node: Node): boolean => node.role === "server" && !node.demoted && !isDeleting(node)

export const isDraining = (node: Node): boolean => node.availability === "Draining" || isDeleting(node)

export const labelsOf = ({ facts, labelOverrides }: Node): Labels =>
  labelOverrides
    ? Object.fromEntries(
        Object.entries({ ...facts?.labels, ...labelOverrides }).filter(
          (pair): pair is [string, string] => pair[1] !== null,
        ),
      )
    : (facts?.labels ?? {})

export const isKernelNode = (node: Node): boolean => node.facts?.overlay !== undefined

/** The label may list several roles, with commas between them. */
export const isEdge = ({ facts, labelOverrides = {} }: Node): boolean =>
  /(^|,) *edge *(,|$)/.test((ROLE_LABEL in labelOverrides ? labelOverrides : facts?.labels)?.[ROLE_LABEL] ?? "")

export const nodes = Table.empty({
  key: (node: Node) => node.id,
  indexes: { name: (node) => node.name, role: (node) => node.role, edge: (node) => (isEdge(node) ? "" : undefined) },
  tallies: { condition: (node) => node.condition, draining: (node) => (isDraining(node) ? "" : undefined) },
})
