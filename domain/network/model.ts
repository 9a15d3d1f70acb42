import * as Schema from "effect/Schema"
import ipaddr from "ipaddr.js"
import { rule } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"

export const DEFAULT_SERVICE_CIDR = "10.96.0.0/16"
export const VIP_COOLDOWN_MS = 60_000

/** `.0` is the network and `.1` is kept for a gateway. */
export const FIRST_VIP_OFFSET = 2

const USABLE_RANGES = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"]

function isServiceRange(cidr: string): boolean {
  if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(cidr)) return false
  const [address, bits] = ipaddr.IPv4.parseCIDR(cidr)
  const inside = (range: string): boolean => {
    const outer = ipaddr.IPv4.parseCIDR(range)
    return bits >= outer[1] && address.match(outer)
  }
  const aligned = ipaddr.IPv4.networkAddressFromCIDR(cidr).toString() === address.toString()
  return bits <= 30 && aligned && USABLE_RANGES.some(inside)
}

export const ServiceCidr = Schema.String.check(
  rule(isServiceRange, `must be a private or CGNAT IPv4 range of /30 or wider, such as ${DEFAULT_SERVICE_CIDR}`),
)

export interface ClusterNetwork {
  readonly cidr: string
  /** The range's first address, as a number. */
  readonly base: number
  /** The offset of the broadcast address, which is never given out. */
  readonly end: number
  /** The offset of the first address that was never given out. */
  readonly next: number
  readonly releases: number
}

export interface Vip {
  readonly serviceId: string
  readonly address: string
}

/** A freed address. They queue in the order of release, so the head is also the first to cool down. */
export interface FreeVip {
  readonly position: number
  readonly address: string
  readonly availableAt: number
}

export type NetworkEvent =
  | { type: "NetworkConfigured"; cidr: string }
  | { type: "VipAllocated"; serviceId: string; address: string; reused: boolean }
  | { type: "VipReleased"; serviceId: string; availableAt: number }

export function rangeOf(cidr: string): Pick<ClusterNetwork, "base" | "end"> {
  const [address, bits] = ipaddr.IPv4.parseCIDR(cidr)
  return { base: address.octets.reduce((sum, octet) => sum * 256 + octet), end: 2 ** (32 - bits) - 1 }
}

export const formatAddress = (value: number): string =>
  `${value >>> 24}.${(value >>> 16) & 255}.${(value >>> 8) & 255}.${value & 255}`

export const NETWORK = "cluster"

export const network = Table.empty<ClusterNetwork>({ key: () => NETWORK })
export const vips = Table.empty<Vip>({ key: (vip) => vip.serviceId })
export const freeVips = Table.empty<FreeVip>({ key: (free) => sortable(free.position) })
