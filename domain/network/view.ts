import { isoTime } from "../core/envelope.ts"
import type { State } from "../state.ts"
import { FIRST_VIP_OFFSET, NETWORK } from "./model.ts"

export interface ClusterNetworkView {
  readonly cidr: string
  readonly capacity: number
  /** By service id. */
  readonly allocatedVIPs: Readonly<Record<string, string>>
  /** Freed addresses that can be used again, oldest first. */
  readonly freeList: readonly string[]
  readonly coolingDown: readonly { readonly vip: string; readonly until: string }[]
}

export function viewNetwork(state: State, now: number): ClusterNetworkView | undefined {
  const network = state.network.get(NETWORK)
  const freed = [...state.freeVips.values()]
  return (
    network && {
      cidr: network.cidr,
      capacity: network.end - FIRST_VIP_OFFSET,
      allocatedVIPs: Object.fromEntries([...state.vips.values()].map((vip) => [vip.serviceId, vip.address])),
      freeList: freed.filter((free) => free.availableAt <= now).map((free) => free.address),
      coolingDown: freed
        .filter((free) => free.availableAt > now)
        .map((free) => ({ vip: free.address, until: isoTime(free.availableAt) })),
    }
  )
}
