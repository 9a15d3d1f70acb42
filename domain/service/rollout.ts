import type { Vacancy } from "../instance/decide.ts"
import { hasFallen, type Instance, isLive, isWanted } from "../instance/model.ts"
import { hostPortsOf, type Template } from "../instance/template.ts"
import type { State } from "../state.ts"
import { imageVolumesOf } from "../volume/image.ts"
import { contend } from "../volume/lookup.ts"
import { type Revision, recreates, type Service } from "./model.ts"
import { holderOf, isSettled, type Layout, lastEndedIn, type Slot } from "./slots.ts"

/** The share of a service's slots that a rollout replaces at a time. */
const ROLLOUT_SHARE = 0.25

export interface Steps {
  readonly stop: Instance[]
  readonly create: Vacancy[]
}

/** Whether an instance of one template must have ended before one of the other starts in its slot. */
const excludes = (state: State, { namespace, name }: Service, old: Template, next: Template): boolean =>
  old.atMostOne === true ||
  next.atMostOne === true ||
  contend(state, namespace, old, next) ||
  imageVolumesOf(state, { kind: "service", namespace, name }, next).length > 0 ||
  hostPortsOf(old).some((port) => hostPortsOf(next).includes(port))

/** A failing rollout that had to stop the old version can only bring it back by giving up the new. */
export const hasFallenBack = (state: State, service: Service): boolean =>
  service.fallback !== undefined &&
  service.setback !== undefined &&
  (recreates(service) || excludes(state, service, service.fallback.template, service.template))

/** Moves each slot toward one settled instance of the right revision, and stops the rest. */
export function stepsFor(
  state: State,
  service: Service,
  { slots, surplus, instances }: Layout,
  isHindered: boolean,
): Steps {
  const { fallback } = service
  const goal = fallback && (isHindered || hasFallenBack(state, service)) ? fallback : service
  // While the new revision fails in some slots, the old one is kept running in all of them.
  const standby = service.setback && goal === service ? fallback : undefined
  const mayBegin = goal !== service || !(isHindered || standby)
  const steps: Steps = { stop: surplus.filter(isWanted), create: [] }

  const isOther = (one: Instance): boolean => one.generation !== goal.templateGeneration
  if (recreates(service) && mayBegin && instances.some((one) => isLive(one) && isOther(one)))
    return { stop: instances.filter((one) => isWanted(one) && (isOther(one) || surplus.includes(one))), create: [] }

  function fill(slot: Slot, revision: Revision, serving: readonly Instance[]): void {
    const inTheWay = slot.instances.filter(
      (one) => isLive(one) && excludes(state, service, one.template, revision.template),
    )
    if (inTheWay.length > 0) {
      steps.stop.push(...inTheWay.filter((one) => serving.includes(one)))
      return
    }
    const last = lastEndedIn(slot, revision)
    const preferredNode = slot.instances.filter((one) => one.movingTo && (isLive(one) || one === last)).at(0)?.movingTo
    steps.create.push({
      ordinal: slot.ordinal,
      ...(slot.boundTo && { boundTo: slot.boundTo }),
      ...(last && hasFallen(last) && { afterFailureOf: last.id }),
      ...(revision !== service && { fallback: true }),
      ...(preferredNode && { preferredNode }),
      ...(serving.length > 0 && { replaces: true }),
    })
  }

  const awaitingTurn: { slot: Slot; serving: Instance[] }[] = []
  let unsettled = 0
  for (const slot of slots) {
    const holder = holderOf(state, slot, goal)
    const spare = standby && !isSettled(holder) ? holderOf(state, slot, standby) : undefined
    const others = slot.instances.filter((one) => isWanted(one) && one !== holder && one !== spare)
    const serving = isSettled(holder) || spare?.ready ? [] : others.filter((one) => one.ready || !mayBegin)
    steps.stop.push(...others.filter((one) => !serving.includes(one)))
    if (isSettled(holder)) continue
    if (standby && !spare) fill(slot, standby, serving)
    const last = lastEndedIn(slot, goal)
    const isUnderway = holder !== undefined || (last !== undefined && hasFallen(last))
    if (!isUnderway && !mayBegin) continue
    if (!isUnderway && serving.length > 0) awaitingTurn.push({ slot, serving })
    else {
      unsettled += 1
      if (!holder && !(service.missing && goal === service)) fill(slot, goal, spare?.ready ? [spare] : serving)
    }
  }
  const turns = Math.max(0, Math.ceil(slots.length * ROLLOUT_SHARE) - unsettled)
  for (const { slot, serving } of awaitingTurn.slice(0, turns)) fill(slot, goal, serving)
  return steps
}
