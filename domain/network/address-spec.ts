import * as Schema from "effect/Schema"
import ipaddr from "ipaddr.js"
import { rule } from "../core/fields.ts"

export const DEFAULT_SERVICE_CIDR = "10.96.0.0/16"
export const DEFAULT_INSTANCE_CIDR = "10.112.0.0/12"

const PRIVATE_RANGES = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"]

export interface Range {
  /** The first address, as a number. */
  readonly base: number
  /** The offset of the last. */
  readonly end: number
}

/** A bare address is a range of one. */
export function rangeOf(cidr: string): Range {
  const [address, bits] = ipaddr.IPv4.parseCIDR(cidr.includes("/") ? cidr : `${cidr}/32`)
  return { base: address.octets.reduce((sum, octet) => sum * 256 + octet), end: 2 ** (32 - bits) - 1 }
}

export const formatAddress = (value: number): string =>
  `${value >>> 24}.${(value >>> 16) & 255}.${(value >>> 8) & 255}.${value & 255}`

export const bitsOf = (cidr: string): number => Number(cidr.split("/")[1] ?? 32)

export function contains(outer: string, inner: string): boolean {
  const [wide, narrow] = [rangeOf(outer), rangeOf(inner)]
  return wide.base <= narrow.base && narrow.base + narrow.end <= wide.base + wide.end
}

export const overlap = (one: string, other: string): boolean => contains(one, other) || contains(other, one)

export const isPrivate = (cidr: string): boolean => PRIVATE_RANGES.some((range) => contains(range, cidr))

const isNetwork = (cidr: string): boolean =>
  ipaddr.IPv4.isValidCIDRFourPartDecimal(cidr) && `${ipaddr.IPv4.networkAddressFromCIDR(cidr)}/${bitsOf(cidr)}` === cidr

const PrivateRange = (longest: number, example: string): Schema.String =>
  Schema.String.check(
    rule(
      (cidr: string) => isNetwork(cidr) && bitsOf(cidr) <= longest && isPrivate(cidr),
      `must be a private or CGNAT IPv4 range of /${longest} or wider, such as ${example}`,
    ),
  )

export const ServiceCidr = PrivateRange(30, DEFAULT_SERVICE_CIDR)
export const InstanceCidr = PrivateRange(24, DEFAULT_INSTANCE_CIDR)

export const Ipv4Cidr = Schema.String.check(
  rule(isNetwork, "must be an IPv4 range that begins at its first address, such as 192.0.2.0/24 or 192.0.2.7/32"),
)

export const Ipv4 = Schema.String.check(
  rule(ipaddr.IPv4.isValidFourPartDecimal, "must be an IPv4 address, such as 127.0.0.1, or 0.0.0.0 for all"),
)
