import { sortable, Table } from "../core/table.ts"
import { formatAddress, type Range } from "./address-spec.ts"

/** How long a freed address, of a service or of an instance, is left unused. */
export const COOLDOWN_MS = 60_000

/** `.0` is the network and `.1` is kept for a gateway. */
export const FIRST_OFFSET = 2

/** Addresses are given out from the bottom. `end` is the broadcast address, which never is. */
export interface Pool extends Range {
  readonly cidr: string
  /** The offset of the first address that was never given out. */
  readonly next: number
}

/** The pool of VIPs, and the range that nodes' subnets come from. */
export interface ClusterNetwork extends Pool {
  readonly releases: number
  readonly instanceCidr: string
  /** Subnets are given out in rotation, so that a removed node's is the last to come back. */
  readonly lastSubnet?: string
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

/** The pool of a node's instances. */
export interface Subnet extends Pool {
  readonly nodeId: string
}

export interface FreeAddress {
  readonly nodeId: string
  readonly address: string
  readonly availableAt: number
}

/** What an instance holds of its node's network, from its placement to its end. */
export interface Lease {
  /** A container's, on a node in kernel mode. */
  readonly address?: string
  /** By the name of each port whose `hostPort` is `auto`. */
  readonly allottedPorts?: Readonly<Record<string, number>>
}

export type NetworkEvent =
  | { type: "NetworkConfigured"; cidr: string; instanceCidr: string }
  | { type: "VipAllocated"; serviceId: string; address: string; reused: boolean }
  | { type: "VipReleased"; serviceId: string; availableAt: number }
  | { type: "SubnetAllocated"; id: string; cidr: string }

/** The node's own address on the overlay. Its DNS server and its process instances are found there. */
export const gatewayOf = ({ base }: Range): string => formatAddress(base + 1)

export const NETWORK = "cluster"

export const network = Table.empty<ClusterNetwork>({ key: () => NETWORK })
export const vips = Table.empty<Vip>({ key: (vip) => vip.serviceId })
export const freeVips = Table.empty<FreeVip>({ key: (free) => sortable(free.position) })

export const subnets = Table.empty({
  key: (subnet: Subnet) => subnet.nodeId,
  tallies: { cidr: (subnet) => subnet.cidr },
})

export const freeAddresses = Table.empty({
  key: (free: FreeAddress) => free.address,
  indexes: { queue: (free) => `${free.nodeId} ${sortable(free.availableAt)}` },
  tallies: { node: (free) => free.nodeId },
})
