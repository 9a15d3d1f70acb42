import { isoTime } from "../core/envelope.ts"
import type { Node } from "../node/model.ts"
import type { State } from "../state.ts"
import { addressesLeftOn, portsHeldOn, subnetCountIn } from "./leases.ts"
import { FIRST_OFFSET, NETWORK } from "./model.ts"
import { routeTo, type SubnetRoute } from "./topics.ts"

export interface NodeNetworkView extends Partial<SubnetRoute> {
  readonly nodeId: string
  readonly name: string
  readonly address: string
  readonly mode: "kernel" | "local"
  /** Of its subnet's addresses. */
  readonly capacity?: number
  readonly allocated?: number
  readonly hostPorts: readonly string[]
}

function viewNode(state: State, { id: nodeId, name, address }: Node): NodeNetworkView {
  const [route, subnet] = [routeTo(state, nodeId), state.subnets.get(nodeId)]
  const common = { nodeId, name, address, hostPorts: [...portsHeldOn(state, nodeId)] }
  if (!route || !subnet) return { ...common, mode: "local" }
  const capacity = subnet.end - FIRST_OFFSET
  return { ...common, mode: "kernel", ...route, capacity, allocated: capacity - addressesLeftOn(state, nodeId) }
}

export interface ClusterNetworkView {
  readonly cidr: string
  readonly capacity: number
  /** By service id. */
  readonly allocatedVIPs: Readonly<Record<string, string>>
  /** Freed addresses that can be used again, oldest first. */
  readonly freeList: readonly string[]
  readonly coolingDown: readonly { readonly vip: string; readonly until: string }[]
  readonly instanceCidr: string
  /** How many nodes the instance range has subnets for. */
  readonly subnetCapacity: number
  readonly nodes: readonly NodeNetworkView[]
}

export function viewNetwork(state: State, now: number): ClusterNetworkView | undefined {
  const network = state.network.get(NETWORK)
  const freed = [...state.freeVips.values()]
  return (
    network && {
      cidr: network.cidr,
      capacity: network.end - FIRST_OFFSET,
      allocatedVIPs: Object.fromEntries([...state.vips.values()].map((vip) => [vip.serviceId, vip.address])),
      freeList: freed.filter((free) => free.availableAt <= now).map((free) => free.address),
      coolingDown: freed
        .filter((free) => free.availableAt > now)
        .map((free) => ({ vip: free.address, until: isoTime(free.availableAt) })),
      instanceCidr: network.instanceCidr,
      subnetCapacity: subnetCountIn(network.instanceCidr),
      nodes: Array.from(state.nodes.sorted("name"), (node) => viewNode(state, node)),
    }
  )
}
