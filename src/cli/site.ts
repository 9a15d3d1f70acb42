import { networkInterfaces } from "node:os"
import { isProblem } from "../client/error.ts"
import type { Client } from "../client/index.ts"
import { isLoopback } from "../contract/address.ts"
import type { Site } from "../formats/format.ts"

/** A caller who may not list nodes is taken to be far from a cluster of many. */
export async function siteOf(client: Client): Promise<Site> {
  const nodes = await client.list("nodes").catch((error) => {
    if (isProblem(error, "Forbidden")) return []
    throw error
  })
  const own = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ address }) => address))
  const isOwn = (host: string): boolean => isLoopback(host) || own.includes(host)
  const server = new URL(client.server).hostname.replace(/^\[|\]$/g, "")
  const isHere = nodes.length > 0 && isOwn(server) && nodes.every(({ address }) => isOwn(address))
  return { isHere, hasOneEngine: isHere || nodes.length === 1 }
}
