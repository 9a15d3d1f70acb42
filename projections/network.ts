import { rangeOf } from "../domain/network/address-spec.ts"
import { COOLDOWN_MS, FIRST_OFFSET, NETWORK, type NetworkEvent } from "../domain/network/model.ts"
import type { Draft, Reducers } from "./draft.ts"

export const networkReducers: Reducers<NetworkEvent> = {
  NetworkConfigured: (draft, { cidr, instanceCidr }) =>
    draft.put("network", { cidr, ...rangeOf(cidr), next: FIRST_OFFSET, releases: 0, instanceCidr }),
  SubnetAllocated: (draft, { id, cidr }) => {
    draft.put("subnets", { nodeId: id, cidr, ...rangeOf(cidr), next: FIRST_OFFSET })
    draft.update("network", NETWORK, (network) => ({ ...network, lastSubnet: cidr }))
  },
  VipAllocated: (draft, { serviceId, address, reused }) => {
    const { freeVips } = draft.state
    const oldest = reused ? freeVips.first() : undefined
    if (oldest) draft.remove("freeVips", freeVips.keyOf(oldest))
    else draft.update("network", NETWORK, (network) => ({ ...network, next: network.next + 1 }))
    draft.put("vips", { serviceId, address })
  },
  VipReleased: (draft, { serviceId, availableAt }) => {
    const vip = draft.state.vips.get(serviceId)
    const network = draft.state.network.get(NETWORK)
    if (!vip || !network) return
    draft.remove("vips", serviceId)
    draft.put("freeVips", { position: network.releases, address: vip.address, availableAt })
    draft.put("network", { ...network, releases: network.releases + 1 })
  },
}

export function takeAddress(draft: Draft, nodeId: string, address: string): void {
  if (draft.state.freeAddresses.get(address)) draft.remove("freeAddresses", address)
  else draft.update("subnets", nodeId, (subnet) => ({ ...subnet, next: subnet.next + 1 }))
}

/** For an instance that is about to end. */
export function releaseAddress(draft: Draft, instanceId: string): void {
  const { instances, subnets, time } = draft.state
  const { address, nodeId = "", ending } = instances.get(instanceId) ?? {}
  if (address && !ending && subnets.get(nodeId))
    draft.put("freeAddresses", { nodeId, address, availableAt: time + COOLDOWN_MS })
}

export function releaseSubnet(draft: Draft, nodeId: string): void {
  for (const { address } of [...draft.state.freeAddresses.sorted("queue", `${nodeId} `)])
    draft.remove("freeAddresses", address)
  draft.remove("subnets", nodeId)
}
