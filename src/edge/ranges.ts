import ipaddr from "ipaddr.js"

export type Ip = ipaddr.IPv4 | ipaddr.IPv6
export type RangeTest = (ip: Ip) => boolean

export const LOOPBACK_RANGES = ["127.0.0.0/8", "::1"]

/** An IPv4 client of a dual-stack listener is taken as IPv4. */
export const ipOf = (text: string): Ip | undefined => (ipaddr.isValid(text) ? ipaddr.process(text) : undefined)

/** A lone address stands for itself. */
export function rangeTest(texts: readonly string[]): RangeTest {
  const ranges = texts.map((text) =>
    ipaddr.parseCIDR(text.includes("/") ? text : `${text}/${text.includes(":") ? 128 : 32}`),
  )
  return (ip) => ranges.some(([base, bits]) => base.kind() === ip.kind() && ip.match(base, bits))
}
