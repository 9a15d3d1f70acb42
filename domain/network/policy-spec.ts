import * as Schema from "effect/Schema"
import { between, Labels, Name, rule } from "../core/fields.ts"
import { Ipv4Cidr } from "./address-spec.ts"

const optional = Schema.optionalKey

/** Each pair of a peer and a port may become a rule in the kernel. */
export const MAX_POLICY_PAIRS = 1_024

export interface PortRange {
  readonly protocol: "tcp" | "udp"
  readonly first: number
  readonly last: number
}

/** Nothing, for a port's name. */
export function portRangeOf(text: string): PortRange | undefined {
  const [, first, last = first, protocol = "tcp"] = /^(\d+)(?:-(\d+))?(?:\/(tcp|udp))?$/.exec(text.toLowerCase()) ?? []
  return first ? { protocol: protocol === "udp" ? "udp" : "tcp", first: Number(first), last: Number(last) } : undefined
}

export function isPortRange(text: string): boolean {
  const range = portRangeOf(text)
  return range !== undefined && range.first >= 1 && range.first <= range.last && range.last <= 65_535
}

const isPolicyPort = (text: string): boolean => (portRangeOf(text) ? isPortRange(text) : Schema.is(Name)(text))

const PolicyPort = Schema.String.check(
  rule(isPolicyPort, "must be a port's name, or a port or range such as 443, 53/udp or 8000-8100/tcp"),
)

/** Its fields must all match. Without a namespace it means the instance's own. */
export const Peer = Schema.Struct({
  service: optional(Name),
  namespace: optional(Name),
  serviceSelector: optional(Labels),
  cidr: optional(Ipv4Cidr),
}).check(
  between((peer, fault) => {
    const fields = Object.keys(peer).length
    if (fields === 0) fault("must have a service, a namespace, a serviceSelector or a cidr")
    if (peer.cidr !== undefined && fields > 1) fault("must be the only key of its peer", "cidr")
  }),
)
export type Peer = typeof Peer.Type

const Peers = Schema.Array(Peer).check(Schema.isMinLength(1, { message: "must have at least one peer" }))
const ports = optional(Schema.Array(PolicyPort))

/** A direction that is present lets through only what its rules name. */
export const NetworkPolicy = Schema.Struct({
  ingress: optional(Schema.Array(Schema.Struct({ from: Peers, ports }))),
  egress: optional(Schema.Array(Schema.Struct({ to: Peers, ports }))),
}).check(
  between(({ ingress = [], egress = [] }, fault) => {
    const pairs = [...ingress, ...egress].reduce(
      (sum, one) => sum + ("from" in one ? one.from : one.to).length * (one.ports?.length || 1),
      0,
    )
    if (pairs > MAX_POLICY_PAIRS) fault("must have at most 1,024 pairs of a peer and a port")
  }),
)
export type NetworkPolicy = typeof NetworkPolicy.Type

export const restricts = (policy: NetworkPolicy | undefined): boolean =>
  policy?.ingress !== undefined || policy?.egress !== undefined
