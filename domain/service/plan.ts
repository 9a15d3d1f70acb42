import { settingsOf } from "../cluster/model.ts"
import { resolveInputs, sourceKeysOf } from "../config/inputs.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { same } from "../core/same.ts"
import type { Tagged } from "../decider.ts"
import { CreateInstances, ForgetInstances, StopInstances } from "../instance/decide.ts"
import { type Instance, isFinal, isLive } from "../instance/model.ts"
import { isDraining } from "../node/model.ts"
import { headerOf } from "../package/model.ts"
import { packageKeyOf } from "../package/mount-spec.ts"
import { type Intent, type Planner, SLICE_ROWS } from "../planner.ts"
import { type Change, rowOf, type State } from "../state.ts"
import { FinalizeService, stepToward } from "./decide.ts"
import {
  AdvanceScaling,
  CompleteRollout,
  FailRollout,
  RefreshService,
  ResumeRollout,
  TimeOutDependencies,
} from "./decide-rollout.ts"
import { activeScalingOf, dueAt, nextStepAt, nextTimeoutOf, type Service } from "./model.ts"
import { type Progress, progressOf } from "./progress.ts"
import { hasFallenBack, stepsFor } from "./rollout.ts"
import { holderOf, type Layout, layoutOf, newestFirst } from "./slots.ts"

/** Ended instances kept per service, for `--all` and their output. */
const DEFAULT_ENDED_KEPT = 5

const refOf = ({ namespace, name }: Ref): Ref => ({ namespace, name })
const idsOf = (instances: readonly Instance[]): string[] => instances.slice(0, SLICE_ROWS).map(({ id }) => id)

export function hasStaleInputs(state: State, { namespace, template, missing }: Service): boolean {
  if (!template.inputs && !missing) return false
  const present = resolveInputs(state, namespace, template)
  return present.missing !== missing || !same(present.template.inputs, template.inputs)
}

function scalingTurn(
  service: Service,
  { settled, failure }: Progress,
  { slots }: Layout,
  now: number,
): Tagged | undefined {
  const scaling = activeScalingOf(service)
  if (!scaling) return undefined
  const ref = refOf(service)
  if (failure && scaling.target > scaling.from) {
    const rollback = scaling.rollbackOnFail ? { scale: scaling.from } : {}
    return AdvanceScaling.make({
      ...ref,
      ...rollback,
      status: "failed",
      failureReason: `${failure.reason}: ${failure.message}`,
    })
  }
  if (settled < slots.length && scaling.target > scaling.from) return undefined
  if (service.scale === scaling.target) return AdvanceScaling.make({ ...ref, status: "completed" })
  return nextStepAt(scaling) <= now
    ? AdvanceScaling.make({ ...ref, scale: stepToward(service.scale, scaling) })
    : undefined
}

/** A turn in the service's own story, if one has come. `isAtRest` means that no instance is about to be made. */
function turnOf(
  state: State,
  service: Service,
  progress: Progress,
  layout: Layout,
  isAtRest: boolean,
  now: number,
): Tagged | undefined {
  const { settled, failure } = progress
  const ref = refOf(service)
  const seconds = nextTimeoutOf(service)
  if (seconds && service.rolledAt + seconds * 1000 <= now) return TimeOutDependencies.make({ ...ref, seconds })
  if (!service.proven && settled > 0 && settled === layout.slots.length) return CompleteRollout.make(ref)
  if (failure && service.fallback && !service.setback) return FailRollout.make({ ...ref, setback: failure })
  if (service.setback && !failure && isAtRest && !hasFallenBack(state, service)) return ResumeRollout.make(ref)
  return scalingTurn(service, progress, layout, now)
}

/** Ended instances beyond the cap. One that ended for good holds its slot, and goes only with that slot. */
function forgettable(state: State, service: Service, { slots, surplus, instances }: Layout): Instance[] {
  const kept = settingsOf(state).endedKept ?? DEFAULT_ENDED_KEPT
  const ended = instances.filter((one) => !isLive(one))
  if (!ended.some(isFinal)) return kept === 0 ? [] : ended.sort(newestFirst).slice(kept)
  const holders = new Set(
    [service, service.fallback].flatMap((revision) =>
      revision ? slots.map((slot) => holderOf(state, slot, revision)) : [],
    ),
  )
  const slotless = new Set(surplus.filter(isFinal))
  const others = ended.filter((one) => !holders.has(one) && !slotless.has(one)).sort(newestFirst)
  return [...slotless, ...(kept === 0 ? [] : others.slice(kept))]
}

function planService(state: State, service: Service, cause: number, now: number): Intent[] {
  const ref = refOf(service)
  const intent = (command: Tagged, because = cause): Intent => ({ command, cause: because })
  if (!isDeleting(service) && hasStaleInputs(state, service)) return [intent(RefreshService.make(ref))]
  const layout = layoutOf(state, service)
  if (isDeleting(service) && !layout.instances.some(isLive)) return [intent(FinalizeService.make(ref))]
  if (layout.instances.length + layout.slots.length === 0 && !activeScalingOf(service)) return []

  const progress = progressOf(state, service, layout)
  const { stop, create } = stepsFor(state, service, layout, progress.hindrance !== undefined)
  // A turn changes what the steps should be, and brings the planner back.
  const turn = isDeleting(service) ? undefined : turnOf(state, service, progress, layout, create.length === 0, now)
  if (turn) return [intent(turn)]

  const fresh = create.filter(({ afterFailureOf }) => afterFailureOf === undefined).slice(0, SLICE_ROWS)
  const restarts = create.filter(({ afterFailureOf }) => afterFailureOf !== undefined).slice(0, SLICE_ROWS)
  // Only once every failure has its successor, which carries the count on.
  const forget = restarts.length > 0 ? [] : forgettable(state, service, layout)
  return [
    ...(stop.length > 0 ? [intent(StopInstances.make({ ...ref, ids: idsOf(stop) }))] : []),
    ...restarts.map((vacancy) =>
      intent(
        CreateInstances.make({ ...ref, vacancies: [vacancy] }),
        state.instances.get(vacancy.afterFailureOf ?? "")?.revision,
      ),
    ),
    ...(fresh.length > 0 ? [intent(CreateInstances.make({ ...ref, vacancies: fresh }))] : []),
    ...(forget.length > 0 ? [intent(ForgetInstances.make({ ...ref, ids: idsOf(forget) }))] : []),
  ]
}

const ownerKeyOf = ({ namespace, owner }: Instance): string => keyOf({ namespace, name: owner.name })

function servicesTouchedBy({ services, instances }: State, change: Change): string[] {
  const withDependants = (key: string): string[] => [key, ...services.within("dependsOn", `service ${key}`).map(keyOf)]
  switch (change.kind) {
    case "services":
      return withDependants(change.id)
    case "instances":
      return rowOf(change).owner.kind === "service" ? withDependants(ownerKeyOf(rowOf(change))) : []
    case "jobs":
      return services.within("dependsOn", `job ${change.id}`).map(keyOf)
    case "secrets":
    case "configmaps":
      return sourceKeysOf(change.kind === "secrets" ? "secret" : "configmap", rowOf(change))
        .flatMap((key) => [...services.within("uses", key), ...services.within("dependsOn", key)])
        .map(keyOf)
    case "packages":
      return services
        .within("uses", packageKeyOf(headerOf(rowOf(change)).metadata))
        .filter(({ missing }) => missing)
        .map(keyOf)
    case "nodes": {
      const movesWork = [change.before, change.after].some((node) => node && isDraining(node))
      return [
        ...Array.from(services.sorted("global"), keyOf),
        ...(movesWork ? instances.within("node", change.id).map(ownerKeyOf) : []),
      ]
    }
    default:
      return []
  }
}

/** Scale, rollout, restart and deletion: how many instances there are, never where. */
export const servicePlanner: Planner = {
  name: "services",
  watches: ["services", "jobs", "instances", "nodes", "secrets", "configmaps", "packages"],
  plan(state, changes, _, now) {
    const causes = new Map<string, number>()
    let wakeAt: number | undefined
    for (const service of state.services.sorted("due")) {
      wakeAt = dueAt(service)
      if ((wakeAt ?? 0) > now) break
      causes.set(keyOf(service), service.revision)
      wakeAt = undefined
    }
    for (const change of changes) for (const key of servicesTouchedBy(state, change)) causes.set(key, change.index)
    const intents = [...causes].flatMap(([key, cause]) => {
      const service = state.services.get(key)
      return service ? planService(state, service, cause, now) : []
    })
    return { intents, wakeAt }
  },
}
