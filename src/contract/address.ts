import { BlockList, isIP } from "node:net"
import { hostPort, isV6 } from "./host-port.ts"

export { hostPort }

const loopback = new BlockList()
loopback.addSubnet("127.0.0.0", 8)
loopback.addAddress("::1", "ipv6")

export const isLoopback = (host: string): boolean =>
  host === "localhost" || (isIP(host) !== 0 && loopback.check(host, isV6(host) ? "ipv6" : "ipv4"))

export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "")

export const apiUrl = (address: string, port: number): string =>
  `${isLoopback(address) ? "http" : "https"}://${hostPort(address, port)}`

export const ENDPOINT_RULE = "must be an IP address and a port, such as 127.0.0.1:7861"

/** No host means every interface. */
export function parseEndpoint(text: string): { readonly host: string; readonly port: number } | undefined {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? []
  const host = bracketed ?? (plain === "localhost" ? "127.0.0.1" : plain || "0.0.0.0")
  return port !== undefined && Number(port) <= 65_535 && isIP(host) ? { host, port: Number(port) } : undefined
}
