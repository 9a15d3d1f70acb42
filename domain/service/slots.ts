import { groupBy } from "effect/Array"
import { isDeleting } from "../core/envelope.ts"
import { type Instance, isFinal, isLive, isWanted } from "../instance/model.ts"
import { candidatesIn, canRun, hasLabelsFor, isOpen } from "../instance/placement.ts"
import { isDraining } from "../node/model.ts"
import type { State } from "../state.ts"
import { anchorOf } from "../volume/lookup.ts"
import { isGlobal, type Revision, type Service } from "./model.ts"

/** A place for one replica, with every instance that is or was in it. */
export interface Slot {
  readonly ordinal: number
  /** The node of a global service's slot. */
  readonly boundTo?: string
  readonly instances: readonly Instance[]
}

export interface Layout {
  readonly slots: readonly Slot[]
  /** Instances, live or ended, that belong to no slot. */
  readonly surplus: readonly Instance[]
  readonly instances: readonly Instance[]
}

const homeOf = (instance: Instance): string => instance.boundTo ?? instance.nodeId ?? ""

/** A node gets a slot once it can take an instance, and keeps it through a restart, a cordon or an engine's outage. */
function globalSlots(state: State, service: Service, instances: readonly Instance[]): Slot[] {
  const byNode = groupBy(instances, homeOf)
  const [lacksLabels, cannotRun] = [hasLabelsFor(service.template), canRun(service.template)]
  const taken = new Set(instances.filter(isLive).map(({ ordinal }) => ordinal))
  let unused = 0
  return candidatesIn(state).flatMap((candidate) => {
    const { node } = candidate
    const here: readonly Instance[] = byNode[node.id] ?? []
    const holder = here.find((one) => isWanted(one) || isFinal(one))
    if (lacksLabels(candidate) || isDraining(node) || node.condition === "Lost") return []
    // A cordon keeps new services out. It does not end the restarts of one that was there.
    const isWelcome = here.length > 0 ? node.condition === "Ready" : !isOpen(candidate)
    if (!holder && (!isWelcome || cannotRun(candidate))) return []
    while (taken.has(unused)) unused += 1
    const ordinal = holder?.boundTo ? holder.ordinal : unused++
    return { ordinal, boundTo: node.id, instances: here }
  })
}

export function layoutOf(state: State, service: Service): Layout {
  const instances = state.instances.within("owner", service.id)
  const scale = isDeleting(service) ? 0 : service.scale
  if (scale === 0) return { slots: [], surplus: instances, instances }
  if (isGlobal(service)) {
    const slots = globalSlots(state, service, instances)
    const nodes = new Set(slots.map(({ boundTo }) => boundTo))
    return { slots, surplus: instances.filter((instance) => !nodes.has(homeOf(instance))), instances }
  }
  const slots = Array.from({ length: scale }, (_, ordinal) => ({ ordinal, instances: [] as Instance[] }))
  const surplus: Instance[] = []
  for (const instance of instances) (slots[instance.ordinal]?.instances ?? surplus).push(instance)
  return { slots, surplus, instances }
}

/** Made from this revision, and not on its way to another node. A drain leaves one that its volume holds back. */
function embodies(state: State, instance: Instance, revision: Revision): boolean {
  if (instance.generation !== revision.templateGeneration || instance.movingTo) return false
  if (instance.nodeId === undefined || state.nodes.count("draining", "") === 0) return true
  const node = state.nodes.get(instance.nodeId)
  return !(node && isDraining(node) && !anchorOf(state, instance))
}

export const newestFirst = (a: Instance, b: Instance): number => b.revision - a.revision || (a.id < b.id ? 1 : -1)

export const lastEndedIn = (slot: Slot, { templateGeneration }: Revision): Instance | undefined =>
  slot.instances.filter((one) => !isLive(one) && one.generation === templateGeneration).sort(newestFirst)[0]

/** The instance that stands for a revision in a slot: the one that is wanted, or the one that ended for good. */
export function holderOf(state: State, slot: Slot, revision: Revision): Instance | undefined {
  const wanted = slot.instances.find((one) => isWanted(one) && embodies(state, one, revision))
  const last = wanted ? undefined : lastEndedIn(slot, revision)
  return wanted ?? (last && isFinal(last) ? last : undefined)
}

/** Ready, or finished as it should. */
export const isSettled = (holder: Instance | undefined): boolean =>
  holder?.ready === true || holder?.ending?.status === "Exited"
