import { FIRST_VIP_OFFSET, NETWORK, type NetworkEvent, rangeOf } from "../domain/network/model.ts"
import type { Reducers } from "./draft.ts"

export const networkReducers: Reducers<NetworkEvent> = {
  NetworkConfigured: (draft, { cidr }) =>
    draft.put("network", { cidr, ...rangeOf(cidr), next: FIRST_VIP_OFFSET, releases: 0 }),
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
