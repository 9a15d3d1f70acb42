import { isDeleting } from "../core/envelope.ts"
import { type Standing, standingOf } from "../instance/kind.ts"
import { type Instance, isFailing, isFinal, isLive } from "../instance/model.ts"
import type { State } from "../state.ts"
import { type Hindrance, hindranceTo } from "./dependencies.ts"
import type { Service, Setback } from "./model.ts"
import { holderOf, isSettled, type Layout } from "./slots.ts"

export type ServiceStatus = "Pending" | "Deploying" | "Running" | "Stopping" | "Failed"

/** How far the present revision has come. */
export interface Progress {
  readonly hindrance?: Hindrance
  /** Slots whose instance of it is ready, or has finished as it should. */
  readonly settled: number
  /** The trouble of an instance of it that keeps failing, or has failed for good. */
  readonly failure?: Setback
}

export function progressOf(state: State, service: Service, { slots }: Layout): Progress {
  const holders = slots.map((slot) => holderOf(state, slot, service))
  const failing = holders.find((one) => one && !isSettled(one) && (isFailing(one) || isFinal(one)))
  const { statusReason: reason = "Unknown", statusMessage: message = "" } = failing ? standingOf(state, failing) : {}
  return {
    hindrance: slots.length > 0 ? hindranceTo(state, service) : undefined,
    settled: holders.filter(isSettled).length,
    failure: failing && { reason, message },
  }
}

const because = (status: ServiceStatus, trouble: Setback): Standing<ServiceStatus> => ({
  status,
  statusReason: trouble.reason,
  statusMessage: trouble.message,
})

/** Rolls up the worst instance. */
export function standingOfService(
  state: State,
  service: Service,
  layout: Layout,
  progress: Progress,
): Standing<ServiceStatus> {
  const { hindrance, settled, failure } = progress
  const live: readonly Instance[] = layout.instances.filter(isLive)
  const explained = live.map((instance) => standingOf(state, instance)).filter(({ statusReason }) => statusReason)
  const worst = explained.find(({ status }) => status === "Pending") ?? explained[0]
  const why = { statusReason: worst?.statusReason, statusMessage: worst?.statusMessage }
  if (isDeleting(service)) return { status: "Stopping", ...why }
  if (service.setback) {
    const { reason, message } = failure ?? service.setback
    return because("Failed", { reason, message: `${message} The previous version is kept running.` })
  }
  if (failure) return because("Failed", failure)
  const isShort = settled < layout.slots.length
  if (hindrance && isShort) return because(hindrance.timedOut ? "Failed" : "Pending", hindrance)
  if (service.scale > 0 && layout.slots.length === 0)
    return because("Pending", { reason: "Unplaceable", message: "No ready node matches this global service." })
  if (isShort || worst?.status === "Unknown")
    return { status: why.statusReason === "Unplaceable" ? "Pending" : "Deploying", ...why }
  if (layout.surplus.some(isLive)) return { status: "Stopping", ...why }
  const isBusy =
    service.scaling?.status === "in_progress" || layout.slots.some((slot) => slot.instances.filter(isLive).length > 1)
  return isBusy ? { status: "Deploying", ...why } : { status: "Running" }
}
