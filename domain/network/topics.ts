import { keyOf, type Owner } from "../core/envelope.ts"
import type { Labels } from "../core/fields.ts"
import { type Instance, isLive } from "../instance/model.ts"
import { OWNER_TABLES, type OwnerRow, ownerRowOf } from "../instance/owners.ts"
import { type RuntimeName, runtimeOf, type ServicePort, targetPortOf } from "../instance/template.ts"
import { isEdge, isKernelNode, isSilent, type Node } from "../node/model.ts"
import type { Topic, Touch } from "../node/topic.ts"
import type { Service } from "../service/model.ts"
import { type Change, rowOf, type State } from "../state.ts"
import { vipOf } from "./decide.ts"
import { gatewayOf, NETWORK } from "./model.ts"
import { labelsOfSegments } from "./segment-spec.ts"

/** Whether the node sends traffic to instances of other nodes. */
export const routes = (node: Node): boolean => isKernelNode(node) || isEdge(node)

const differ = <Row>(before: Row | undefined, after: Row | undefined, facets: (row: Row) => unknown[]): boolean => {
  if (!before || !after) return true
  const earlier = facets(before)
  return facets(after).some((facet, at) => facet !== earlier[at])
}

export interface ServiceEntry {
  readonly id: string
  readonly namespace: string
  readonly name: string
  /** A headless service has none. */
  readonly vip?: string
  readonly locality?: "prefer-local" | "local-only"
  readonly aliases: readonly string[]
  readonly ports: readonly ServicePort[]
}

const serviceFacets = ({ policy, template }: Service): unknown[] => [policy, template]

/** By `namespace/name`. */
export const servicesTopic: Topic<ServiceEntry> = {
  name: "services",
  watches: ["services"],
  reaches: routes,
  touchedBy: (change) =>
    change.kind === "services" && differ(change.before, change.after, serviceFacets) ? [{ key: change.id }] : [],
  keys: (state) => Array.from(state.services.values(), keyOf),
  item(state, key) {
    const service = state.services.get(key)
    if (!service) return undefined
    const { id, namespace, name, template, policy } = service
    const [vip, locality] = [vipOf(state, service), policy?.discovery?.localityPreference]
    const { dnsAliases: aliases = [], ports = [] } = template
    return { id, namespace, name, aliases, ports, ...(vip && { vip }), ...(locality && { locality }) }
  },
}

export interface EndpointPort extends Pick<ServicePort, "name" | "port" | "protocol"> {
  /** Where to dial. */
  readonly host: string
  readonly hostPort: number
}

/** A live instance, as others reach it. It is there from its placement, so that policy knows it before it speaks. */
export interface Endpoint extends Pick<Instance, "id" | "namespace" | "ordinal"> {
  readonly owner: Owner
  /** Its owner's, and one for each of its `networks`. */
  readonly labels: Labels
  readonly nodeId: string
  readonly runtime: RuntimeName
  /** A process has its node's. */
  readonly address: string
  /** If not, only its own machine reaches it. */
  readonly onOverlay: boolean
  /** It takes traffic. */
  readonly ready: boolean
  /** Its node is unheard, so it is a last resort: that may be `rune` alone, and not the host. */
  readonly silent: boolean
  /** It has DNS servers of its own for names outside the cluster. */
  readonly hasResolvers?: true
  readonly ports: readonly EndpointPort[]
}

function overlayAddressOf(state: State, { template, address }: Instance, node: Node): string | undefined {
  const subnet = isKernelNode(node) ? state.subnets.get(node.id) : undefined
  return subnet && (runtimeOf(template) === "process" ? gatewayOf(subnet) : address)
}

function endpointOf(state: State, instance: Instance, node: Node): Endpoint {
  const { id, owner, namespace, ordinal, template, whereabouts } = instance
  const address = overlayAddressOf(state, instance, node)
  const ports = (template.ports ?? []).flatMap((declared): EndpointPort[] => {
    const { name, port, protocol } = declared
    const at = address
      ? { host: address, port: targetPortOf(declared) }
      : whereabouts?.endpoints.find((published) => published.name === name)
    return at ? [{ name, port, protocol, host: at.host, hostPort: at.port }] : []
  })
  const labels = ownerRowOf(state, instance)?.labels ?? {}
  return {
    id,
    owner,
    labels: template.networks ? { ...labels, ...labelsOfSegments(template.networks) } : labels,
    ...(template.container?.dnsServers?.length && { hasResolvers: true }),
    namespace,
    ordinal,
    nodeId: node.id,
    runtime: runtimeOf(template),
    address: address ?? whereabouts?.ip ?? "",
    onOverlay: address !== undefined,
    ready: instance.ready && !instance.stopRequested,
    silent: isSilent(node),
    ports,
  }
}

const instanceFacets = (one: Instance): unknown[] => [
  one.nodeId,
  one.whereabouts,
  one.ready,
  one.stopRequested,
  one.ending,
]

const touchOf = ({ id }: Instance): Touch => ({ key: id })

function endpointsTouchedBy(change: Change, state: State): Touch[] {
  if (change.kind === "instances")
    return rowOf(change).nodeId !== undefined && differ(change.before, change.after, instanceFacets)
      ? [{ key: change.id }]
      : []
  if (change.kind === "nodes")
    return differ(change.before, change.after, (node) => [isSilent(node), isKernelNode(node)])
      ? state.instances.within("node", change.id).map(touchOf)
      : []
  const { before, after } = change as { readonly before?: OwnerRow; readonly after?: OwnerRow }
  return before && after && before.labels !== after.labels ? state.instances.within("owner", after.id).map(touchOf) : []
}

/** By instance id. */
export const endpointsTopic: Topic<Endpoint> = {
  name: "endpoints",
  watches: ["instances", "nodes", ...Object.values(OWNER_TABLES)],
  reaches: routes,
  touchedBy: endpointsTouchedBy,
  keys: (state) => Array.from(state.instances.sorted("node"), ({ id }) => id),
  item(state, id) {
    const instance = state.instances.get(id)
    const node = state.nodes.get(instance?.nodeId ?? "")
    return instance && node && isLive(instance) ? endpointOf(state, instance, node) : undefined
  },
}

/** The way to one node's instances. */
export interface SubnetRoute {
  readonly nodeId: string
  /** The node's advertised address. */
  readonly address: string
  readonly cidr: string
  readonly gateway: string
  readonly mtu: number
}

export function routeTo(state: State, nodeId: string): SubnetRoute | undefined {
  const [node, subnet] = [state.nodes.get(nodeId), state.subnets.get(nodeId)]
  const mtu = node?.facts?.overlay?.mtu
  return node && subnet && mtu !== undefined
    ? { nodeId, address: node.address, cidr: subnet.cidr, gateway: gatewayOf(subnet), mtu }
    : undefined
}

export const subnetsTopic: Topic<SubnetRoute> = {
  name: "subnets",
  watches: ["nodes", "subnets"],
  reaches: isKernelNode,
  touchedBy: (change) =>
    change.kind !== "nodes" || differ(change.before, change.after, (node) => [node.address, node.facts?.overlay?.mtu])
      ? [{ key: change.id }]
      : [],
  keys: (state) => Array.from(state.subnets.values(), ({ nodeId }) => nodeId),
  item: routeTo,
}

export interface Ranges {
  readonly serviceCidr: string
  readonly instanceCidr: string
}

/** Every node hears it, so that it can refuse the ranges before it takes work. They never change. */
export const rangesTopic: Topic<Ranges> = {
  name: "ranges",
  watches: [],
  touchedBy: () => [],
  keys: () => [NETWORK],
  item(state) {
    const network = state.network.get(NETWORK)
    return network && { serviceCidr: network.cidr, instanceCidr: network.instanceCidr }
  },
}

export const networkTopics: readonly Topic[] = [rangesTopic, subnetsTopic, servicesTopic, endpointsTopic]
