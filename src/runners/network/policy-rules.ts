import { createHash } from "node:crypto"
import type { Labels } from "../../../domain/core/fields.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import { type ServicePort, targetPortOf } from "../../../domain/instance/template.ts"
import { type Peer, type PortRange, portRangeOf } from "../../../domain/network/policy-spec.ts"
import { policyOf } from "../../../domain/network/segment-spec.ts"
import type { Endpoint } from "../../../domain/network/topics.ts"

/** The instances that a peer selects. Users' text stays here: the kernel sees a digest, addresses and numbers. */
export interface Group {
  readonly name: string
  readonly namespace: string
  readonly service?: string
  readonly labels: Labels
  /** Only the port of this name. */
  readonly portName?: string
}

export interface Chain {
  readonly name: string
  readonly rules: readonly string[]
  readonly groups: readonly Group[]
}

const digestOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 24)

export const addressesOf = ({ name }: Group): string => `peers_${name}`
export const socketsOf = ({ name }: Group): string => `sockets_${name}`

const selects = ({ namespace, service, labels }: Group, endpoint: Endpoint): boolean =>
  endpoint.onOverlay &&
  endpoint.namespace === namespace &&
  (service === undefined || (endpoint.owner.kind === "service" && endpoint.owner.name === service)) &&
  Object.entries(labels).every(([key, value]) => endpoint.labels[key] === value)

/** What an endpoint adds to a group's sets. A process has its node's address, so it counts only with its ports. */
export function membershipOf(group: Group, endpoint: Endpoint): (readonly [set: string, key: string])[] {
  if (!selects(group, endpoint)) return []
  const { address, runtime, ports } = endpoint
  if (runtime === "container" && group.portName === undefined) return [[addressesOf(group), address]]
  return ports
    .filter(({ name }) => name === (group.portName ?? name))
    .map(({ protocol, hostPort }) => [socketsOf(group), `${address} . ${protocol} . ${hostPort}`])
}

const spanOf = ({ first, last }: PortRange): string => (first === last ? `${first}` : `${first}-${last}`)

/** A number means that port of the instance, and the one that the service's port of that number leads to. */
function ingressPortsOf(text: string, declared: readonly ServicePort[]): string[] {
  const range = portRangeOf(text)
  const isMeant = ({ name, port, protocol }: ServicePort): boolean =>
    range ? protocol === range.protocol && range.first <= port && port <= range.last : name === text
  return [
    ...(range ? [`${range.protocol} dport ${spanOf(range)}`] : []),
    ...declared.filter(isMeant).map((port) => `${port.protocol} dport ${targetPortOf(port)}`),
  ]
}

/** A number means the port that was dialled, or the one that a VIP led to. */
const egressPortsOf = (range: PortRange | undefined): string[] =>
  range
    ? [`${range.protocol} dport`, `meta l4proto ${range.protocol} ct original proto-dst`].map(
        (port) => `${port} ${spanOf(range)}`,
      )
    : [""]

/** Each chain returns for what is allowed. */
export function chainsFor({ namespace: home, template }: Instance): Record<"ingress" | "egress", Chain | undefined> {
  const { ingress, egress } = policyOf(template) ?? {}
  const { ports: declared = [] } = template
  let groups = new Map<string, Group>()

  function groupOf({ namespace = home, service, serviceSelector: labels = {} }: Peer, portName?: string): Group {
    const selector = { namespace, service, labels, portName }
    const group = { name: digestOf(selector), ...selector }
    groups.set(group.name, group)
    return group
  }

  function chainOf(matches: readonly string[], refusal: string): Chain {
    const rules = [...new Set(matches.map((match) => `${match.trim()} return`)), refusal]
    const chain = { name: `policy_${digestOf(rules)}`, rules, groups: [...groups.values()] }
    groups = new Map()
    return chain
  }

  function from(peer: Peer, port: string | undefined): string[] {
    const source = `ip saddr ${peer.cidr ?? `@${addressesOf(groupOf(peer))}`}`
    return port === undefined ? [source] : ingressPortsOf(port, declared).map((match) => `${source} ${match}`)
  }

  function to(peer: Peer, port: string | undefined): string[] {
    const own = peer.cidr === undefined ? undefined : declared.find(({ name }) => name === port)
    const range = port === undefined ? undefined : portRangeOf(own ? `${own.port}/${own.protocol}` : port)
    const group = peer.cidr === undefined && groupOf(peer, range ? undefined : port)
    const destinations = group
      ? [`ip daddr @${addressesOf(group)}`, `ip daddr . meta l4proto . th dport @${socketsOf(group)}`]
      : [`ip daddr ${peer.cidr}`, `ct original ip daddr ${peer.cidr}`]
    return destinations.flatMap((destination) => egressPortsOf(range).map((match) => `${destination} ${match}`))
  }

  const pairs = (peers: readonly Peer[], ports: readonly string[] | undefined, match: typeof to): string[] =>
    peers.flatMap((peer) => (ports?.length ? ports : [undefined]).flatMap((port) => match(peer, port)))

  return {
    // Silence has a client try again, which is what one needs whose address this node has yet to hear of.
    ingress:
      ingress &&
      chainOf(
        ingress.flatMap((rule) => pairs(rule.from, rule.ports, from)),
        "drop",
      ),
    egress:
      egress &&
      chainOf(
        egress.flatMap((rule) => pairs(rule.to, rule.ports, to)),
        "goto refuse",
      ),
  }
}
