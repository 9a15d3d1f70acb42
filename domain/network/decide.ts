import * as Result from "effect/Result"
import { type Refusal, refuse } from "../core/refusal.ts"
import type { Service } from "../service/model.ts"
import type { State } from "../state.ts"
import { formatAddress } from "./address-spec.ts"
import { COOLDOWN_MS, NETWORK, type NetworkEvent } from "./model.ts"

export const someoneIsSilent = ({ nodes }: State): boolean =>
  nodes.count("condition", "Silent") + nodes.count("condition", "Lost") > 0

/** A headless service keeps its address in reserve, and is not reached by it. */
export const vipOf = (state: State, { id, policy }: Service): string | undefined =>
  policy?.discovery?.mode === "headless" ? undefined : state.vips.get(id)?.address

/** The oldest freed address that has cooled down, or else one that was never used. */
export function allocateVip(state: State, serviceId: string, now: number): Result.Result<NetworkEvent, Refusal> {
  const network = state.network.get(NETWORK)
  if (!network) return refuse("Conflict", "The cluster has not been founded yet.")
  const oldest = state.freeVips.first()
  const hasFresh = network.next < network.end
  // A silent node may still route a freed address to its old service.
  if (oldest && oldest.availableAt <= now && !(someoneIsSilent(state) && hasFresh))
    return Result.succeed({ type: "VipAllocated", serviceId, address: oldest.address, reused: true })
  if (hasFresh) {
    const address = formatAddress(network.base + network.next)
    return Result.succeed({ type: "VipAllocated", serviceId, address, reused: false })
  }
  const remedy = oldest
    ? `A freed one can be used in ${Math.ceil((oldest.availableAt - now) / 1000)} s.`
    : "Delete a service to free one."
  return refuse("Exhausted", `Every service address in ${network.cidr} is taken. ${remedy}`)
}

export const releaseVip = (serviceId: string, now: number): NetworkEvent => ({
  type: "VipReleased",
  serviceId,
  availableAt: now + COOLDOWN_MS,
})
