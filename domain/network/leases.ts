import * as Result from "effect/Result"
import { type Refusal, refuse } from "../core/refusal.ts"
import type { Instance } from "../instance/model.ts"
import { hostPortsOf, runtimeOf, type Template } from "../instance/template.ts"
import { isKernelNode, type Node } from "../node/model.ts"
import type { State } from "../state.ts"
import { bitsOf, formatAddress, rangeOf } from "./address-spec.ts"
import { someoneIsSilent } from "./decide.ts"
import { COOLDOWN_MS, type Lease, NETWORK, type NetworkEvent } from "./model.ts"

export const ALLOTTED_PORTS = { first: 20_000, count: 10_001 }

/** A bridge takes at most 1,024 ports, so no subnet is wider than /22. */
const subnetBitsIn = (cidr: string): number => (bitsOf(cidr) <= 14 ? 22 : Math.max(24, bitsOf(cidr) + 4))

export const subnetCountIn = (cidr: string): number => 2 ** (subnetBitsIn(cidr) - bitsOf(cidr))

export function allocateSubnet(state: State, nodeId: string): Result.Result<NetworkEvent, Refusal> {
  const network = state.network.get(NETWORK)
  if (!network) return refuse("Conflict", "The cluster has not been founded yet.")
  const { instanceCidr, lastSubnet } = network
  const [{ base }, bits, count] = [rangeOf(instanceCidr), subnetBitsIn(instanceCidr), subnetCountIn(instanceCidr)]
  const size = 2 ** (32 - bits)
  const start = lastSubnet === undefined ? 0 : (rangeOf(lastSubnet).base - base) / size + 1
  for (let step = 0; step < count; step++) {
    const cidr = `${formatAddress(base + ((start + step) % count) * size)}/${bits}`
    if (state.subnets.count("cidr", cidr) === 0) return Result.succeed({ type: "SubnetAllocated", id: nodeId, cidr })
  }
  return refuse("Exhausted", `All ${count} subnets of ${instanceCidr} are taken. Remove a node to free one.`)
}

export const needsAddress = (template: Template, node: Node): boolean =>
  isKernelNode(node) && runtimeOf(template) === "container"

export function addressesLeftOn({ subnets, freeAddresses }: State, nodeId: string): number {
  const subnet = subnets.get(nodeId)
  return subnet ? subnet.end - subnet.next + freeAddresses.count("node", nodeId) : 0
}

/** Freed addresses that have cooled down, then those never used, and only then the other freed ones. */
function* addressesOn(state: State, node: Node, now: number): Generator<string, undefined> {
  const { base = 0, next = 0, end = 0 } = state.subnets.get(node.id) ?? {}
  // A silent node may still route to a freed address, and one that has just returned may still run its old holder.
  const isCalm = !someoneIsSilent(state) && (node.returnedAt === undefined || node.returnedAt + COOLDOWN_MS <= now)
  let offset = next
  function* fresh(): Generator<string> {
    while (offset < end) yield formatAddress(base + offset++)
  }
  for (const { address, availableAt } of state.freeAddresses.sorted("queue", `${node.id} `)) {
    if (!isCalm || availableAt > now) yield* fresh()
    yield address
  }
  yield* fresh()
}

/** The node's own ports that an instance takes, fixed or allotted, as `8080/tcp`. */
export const portsHeldBy = ({ template, allottedPorts }: Instance): string[] => [
  ...hostPortsOf(template),
  ...(template.ports ?? []).flatMap(({ name, hostPort, protocol }) =>
    hostPort === "auto" && allottedPorts ? `${allottedPorts[name]}/${protocol}` : [],
  ),
]

export const portsHeldOn = (state: State, nodeId: string): Set<string> =>
  new Set(state.instances.within("hostPorts", nodeId).flatMap(portsHeldBy))

/** The search begins at a place that the id gives, so a retry tries another port, as do nodes that share a host. */
function allotPort(instanceId: string, taken: Set<string>): number | undefined {
  const { first, count } = ALLOTTED_PORTS
  const start = [...instanceId].reduce((sum, letter) => (sum * 131 + letter.charCodeAt(0)) % count, 0)
  for (let step = 0; step < count; step++) {
    const port = first + ((start + step) % count)
    if (taken.has(`${port}/tcp`) || taken.has(`${port}/udp`)) continue
    taken.add(`${port}/tcp`)
    return port
  }
  return undefined
}

/** Gives leases to instances that are placed together, so that no two get the same. */
export function lessorFor(state: State, now: number): (instanceId: string, nodeId: string) => Lease | undefined {
  const addresses = new Map<string, Generator<string, undefined>>()
  const ports = new Map<string, Set<string>>()

  function addressOn(node: Node): string | undefined {
    const left = addresses.get(node.id) ?? addressesOn(state, node, now)
    addresses.set(node.id, left)
    return left.next().value
  }

  function portsFor({ id, template }: Instance, nodeId: string): Lease["allottedPorts"] {
    const wanted = template.ports?.filter(({ hostPort }) => hostPort === "auto")
    if (!wanted?.length) return undefined
    const taken = ports.get(nodeId) ?? portsHeldOn(state, nodeId)
    ports.set(nodeId, taken)
    for (const fixed of hostPortsOf(template)) taken.add(fixed)
    const pairs = wanted.map(({ name }) => [name, allotPort(id, taken)] as const)
    return Object.fromEntries(pairs.filter((pair): pair is [string, number] => pair[1] !== undefined))
  }

  return (instanceId, nodeId) => {
    const [instance, node] = [state.instances.get(instanceId), state.nodes.get(nodeId)]
    if (!instance || !node) return undefined
    const address = needsAddress(instance.template, node) ? addressOn(node) : undefined
    const allottedPorts = portsFor(instance, nodeId)
    return address || allottedPorts
      ? { ...(address && { address }), ...(allottedPorts && { allottedPorts }) }
      : undefined
  }
}
