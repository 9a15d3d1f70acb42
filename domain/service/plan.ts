import { groupBy } from "effect/Array"
import { isDeleting, keyOf } from "../core/envelope.ts"
import type { Tagged } from "../decider.ts"
import { CreateInstances, ForgetInstances, StopInstances } from "../instance/decide.ts"
import { type Instance, isLive, isWanted } from "../instance/model.ts"
import { hostPortsOf } from "../instance/template.ts"
import { type Intent, type Planner, SLICE_ROWS } from "../planner.ts"
import { type Change, rowOf, type State } from "../state.ts"
import { FinalizeService } from "./decide.ts"
import type { Service } from "./model.ts"

/** Ended instances kept per service, for `--all` and their output. */
export const ENDED_KEPT = 5

/** The share of a service's ordinals that a rollout replaces at a time. */
const ROLLOUT_SHARE = 0.25

/** Made from the present template, on a node that is staying. */
export function isCurrent(state: State, service: Service, instance: Instance): boolean {
  const node = instance.nodeId === undefined ? undefined : state.nodes.get(instance.nodeId)
  return instance.generation === service.templateGeneration && !(node && isDeleting(node))
}

/** Whether an old instance must have ended before its successor starts. */
const excludes = (old: Instance, { template }: Service): boolean =>
  old.template.atMostOne === true ||
  template.atMostOne === true ||
  hostPortsOf(old.template).some((port) => hostPortsOf(template).includes(port))

const newestFirst = (a: Instance, b: Instance): number => b.revision - a.revision || (a.id < b.id ? 1 : -1)

interface Steps {
  readonly stop: Instance[]
  readonly create: number[]
  readonly restart: Instance[]
}

/** Moves each ordinal toward one ready, current instance, and stops the rest. */
function stepsFor(state: State, service: Service, instances: readonly Instance[]): Steps {
  const steps: Steps = {
    stop: instances.filter((one) => isWanted(one) && one.ordinal >= service.scale),
    create: [],
    restart: [],
  }
  const byOrdinal = groupBy(instances, (instance) => String(instance.ordinal))
  const awaitingTurn: { ordinal: number; serving: Instance[] }[] = []
  let unsettled = 0
  for (let ordinal = 0; ordinal < service.scale; ordinal++) {
    const slot: readonly Instance[] = byOrdinal[ordinal] ?? []
    const current = slot.find((one) => isWanted(one) && isCurrent(state, service, one))
    const outdated = slot.filter((one) => isWanted(one) && one !== current)
    const serving = current?.ready ? [] : outdated.filter((one) => one.ready)
    steps.stop.push(...outdated.filter((one) => !serving.includes(one)))
    if (current?.ready) continue
    const [last] = slot.filter((one) => !isLive(one) && one.generation === service.templateGeneration).sort(newestFirst)
    const failed = last && !last.stopRequested && last.ending?.status !== "Stopped" ? last : undefined
    if (!current && !failed && serving.length > 0) {
      awaitingTurn.push({ ordinal, serving })
      continue
    }
    unsettled += 1
    if (current) continue
    const inTheWay = slot.filter((one) => isLive(one) && excludes(one, service))
    if (inTheWay.length > 0) steps.stop.push(...inTheWay.filter((one) => serving.includes(one)))
    else if (failed) steps.restart.push(failed)
    else steps.create.push(ordinal)
  }
  const turns = Math.max(0, Math.ceil(service.scale * ROLLOUT_SHARE) - unsettled)
  for (const { ordinal, serving } of awaitingTurn.slice(0, turns)) {
    if (serving.some((one) => excludes(one, service))) steps.stop.push(...serving)
    else steps.create.push(ordinal)
  }
  return steps
}

function planService(state: State, service: Service, cause: number): Intent[] {
  const ref = { namespace: service.namespace, name: service.name }
  const instances = state.instances.within("owner", service.id)
  if (isDeleting(service) && !instances.some(isLive)) return [{ command: FinalizeService.make(ref), cause }]
  if (instances.length === 0 && service.scale === 0) return []

  const { stop, create, restart } = stepsFor(state, isDeleting(service) ? { ...service, scale: 0 } : service, instances)
  const idsOf = (list: readonly Instance[]): string[] => list.slice(0, SLICE_ROWS).map(({ id }) => id)
  const intents: Intent[] = []
  const intend = (command: Tagged, because = cause): void => void intents.push({ command, cause: because })
  if (stop.length > 0) intend(StopInstances.make({ ...ref, ids: idsOf(stop) }))
  for (const failed of restart.slice(0, SLICE_ROWS))
    intend(CreateInstances.make({ ...ref, ordinals: [failed.ordinal], afterFailureOf: failed.id }), failed.revision)
  if (create.length > 0) intend(CreateInstances.make({ ...ref, ordinals: create.slice(0, SLICE_ROWS) }))
  // Only once every failure has its successor, which carries the count on.
  const surplus =
    restart.length > 0
      ? []
      : instances
          .filter((one) => !isLive(one))
          .sort(newestFirst)
          .slice(ENDED_KEPT)
  if (surplus.length > 0) intend(ForgetInstances.make({ ...ref, ids: idsOf(surplus) }))
  return intents
}

const ownerKeyOf = ({ namespace, owner }: Instance): string => keyOf({ namespace, name: owner.name })

function servicesTouchedBy(state: State, change: Change): string[] {
  if (change.kind === "services") return [change.id]
  if (change.kind === "instances") return [ownerKeyOf(rowOf(change))]
  const isLeaving = change.kind === "nodes" && change.after !== undefined && isDeleting(change.after)
  return isLeaving ? state.instances.within("node", change.id).map(ownerKeyOf) : []
}

/** Scale, rollout, restart and deletion: how many instances there are, never where. */
export const servicePlanner: Planner = {
  name: "services",
  watches: ["services", "instances", "nodes"],
  plan(state, changes) {
    const causes = new Map<string, number>()
    for (const change of changes) for (const key of servicesTouchedBy(state, change)) causes.set(key, change.index)
    return {
      intents: [...causes].flatMap(([key, cause]) => {
        const service = state.services.get(key)
        return service ? planService(state, service, cause) : []
      }),
    }
  },
}
