import { availableParallelism, hostname, networkInterfaces, totalmem } from "node:os"
import * as Effect from "effect/Effect"
import ipaddr from "ipaddr.js"
import type { NodeFacts } from "../../domain/node/model.ts"
import { isLoopback } from "../contract/join.ts"
import type { NodeError } from "../ports/node-error.ts"
import { fail } from "./failure.ts"

/** Bridges that container engines make. Other hosts cannot reach them. */
const LOCAL_BRIDGE = /^(docker|br-|virbr|cni|podman)/

export function solePrivateAddress(): Effect.Effect<string, NodeError> {
  const addresses = Object.entries(networkInterfaces())
    .filter(([name]) => !LOCAL_BRIDGE.test(name))
    .flatMap(([, assigned = []]) => assigned.map(({ address }) => address))
    .filter((address) => ["private", "carrierGradeNat"].includes(ipaddr.parse(address).range()))
  const [address] = addresses
  if (address && addresses.length === 1) return Effect.succeed(address)
  const found = addresses.length === 0 ? "no private address" : `several private addresses (${addresses.join(", ")})`
  return fail(`This host has ${found}. Give --advertise the address that other nodes reach it at.`)
}

/** Nodes on loopback addresses share a host, so the address tells them apart. */
export function defaultName(address: string): string {
  const host = hostname().split(".")[0]?.slice(0, 40) || "node"
  const name = isLoopback(address) ? `${host}-${address}` : host
  return (
    name
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-") ?? "node"
  )
}

export const hostResources = (): NodeFacts["resources"] => ({ cpu: availableParallelism() * 1000, memory: totalmem() })
