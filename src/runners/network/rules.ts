import type { Ranges, SubnetRoute } from "../../../domain/network/topics.ts"
import { BRIDGE, STAMP, TUNNEL, VXLAN } from "./names.ts"
import { BY_ADDRESS, BY_PORT, declareLookup } from "./pool.ts"
import type { NftTable } from "./table.ts"

/** What the fixed rules depend on. */
export interface Site extends Ranges {
  readonly own: SubnetRoute
  /** After a restore, containers that the log does not know of keep their network. */
  readonly keepUnknown: boolean
}

const OURS = `{ "${BRIDGE}", "${TUNNEL}" }`
const FROM_BRIDGE = `iifname "${BRIDGE}"`
const WRAPPED = `udp dport ${VXLAN.port} @th,96,24 ${VXLAN.id}`

const SETS = {
  // Nodes, by their advertised addresses and by their gateways.
  "set members": "type ipv4_addr",
  "set gateways": "type ipv4_addr",
  "set residents": "type ipv4_addr",
  "set hairpins": "type ipv4_addr . ipv4_addr",
  "map published": "type inet_proto . inet_service : ipv4_addr . inet_service",
  "map ingress_policies": "type ipv4_addr : verdict",
  "map egress_policies": "type ipv4_addr : verdict",
}

/** Each runs just ahead of Docker's chain on the same hook. */
const hook = (type: string, name: string, priority: number): string =>
  `type ${type} hook ${name} priority ${priority - 1}; policy accept;`

const translationOf = ({ serviceCidr, instanceCidr, own }: Site): Record<string, string[]> => ({
  balance: [`jump pick_${BY_PORT.map}`, `jump pick_${BY_ADDRESS.map}`],
  from_containers: [
    hook("nat", "prerouting", -100),
    `${FROM_BRIDGE} ip daddr ${serviceCidr} goto balance`,
    `${FROM_BRIDGE} meta l4proto { tcp, udp } fib daddr type local dnat ip to meta l4proto . th dport map @published`,
  ],
  from_host: [hook("nat", "output", -100), `ip daddr ${serviceCidr} goto balance`],
  sources: [
    hook("nat", "postrouting", 100),
    // Between instances the source is kept, so that policy and the application see who calls.
    `ip saddr . ip daddr @hairpins snat to ${own.gateway}`,
    `ip saddr ${own.cidr} ip daddr != ${instanceCidr} oifname != { "lo", "${BRIDGE}" } masquerade`,
    `oifname "${TUNNEL}" ip saddr != ${own.cidr} snat to ${own.gateway}`,
  ],
})

const filterOf = ({ serviceCidr, own, keepUnknown }: Site): Record<string, string[]> => ({
  // A reset for a packet that a VIP sent along the bridge would not be translated back.
  refuse: ["ct status & dnat == 0 meta l4proto tcp reject with tcp reset", "reject"],
  outbound: [`ip saddr != ${keepUnknown ? own.cidr : "@residents"} drop`, "ip saddr vmap @egress_policies"],
  inbound: [
    // From outside the cluster, only a published port leads to a container, and never one on loopback.
    `iifname != ${OURS} ct status & dnat == 0 drop`,
    "ct original ip daddr 127.0.0.0/8 drop",
    ...(keepUnknown ? [] : ["ip daddr != @residents drop"]),
    `iifname "${TUNNEL}" ip saddr @gateways return`,
    "ip daddr vmap @ingress_policies",
  ],
  passing: [
    hook("filter", "forward", 0),
    // It would arrive with this node's address, and could claim any source.
    `${FROM_BRIDGE} ${WRAPPED} drop`,
    "ct state established,related accept",
    `iifname != ${OURS} oifname != ${OURS} accept`,
    // It would not be translated back, and its receiver would reset a sound connection.
    "ct state invalid drop",
    // What is still addressed to a VIP has found no endpoint.
    `ip daddr ${serviceCidr} goto refuse`,
    `${FROM_BRIDGE} jump outbound`,
    `oifname "${BRIDGE}" jump inbound`,
    `iifname != "${BRIDGE}" oifname != "${BRIDGE}" drop`,
  ],
  arriving: [
    hook("filter", "input", 0),
    `${WRAPPED} iifname ${OURS} drop`,
    `${WRAPPED} ip saddr != @members drop`,
    "ct state established,related accept",
    `ip daddr ${own.gateway} iifname != { "lo", "${BRIDGE}", "${TUNNEL}" } drop`,
    `ip daddr ${own.gateway} meta l4proto { tcp, udp } th dport 53 accept`,
    `${FROM_BRIDGE} jump outbound`,
  ],
  leaving: [hook("filter", "output", 0), `ip daddr ${serviceCidr} goto refuse`],
})

/** The part of the table that stays as services, endpoints and nodes come and go. */
export function declareRules(table: NftTable, site: Site): void {
  for (const [title, type] of Object.entries(SETS)) table.declare(title, [type])
  table.declare(`chain ${STAMP}`, [])
  for (const lookup of [BY_PORT, BY_ADDRESS]) declareLookup(table, lookup)
  for (const [name, lines] of Object.entries({ ...translationOf(site), ...filterOf(site) }))
    table.declare(`chain ${name}`, lines)
}
