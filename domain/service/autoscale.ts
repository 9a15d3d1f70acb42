import { parseDuration } from "../core/duration.ts"
import { keyOf } from "../core/envelope.ts"
import { RefFields, Text } from "../core/fields.ts"
import { accept, decider } from "../decider.ts"
import { type Instance, isWanted } from "../instance/model.ts"
import type { Intent, Observations, Planner } from "../planner.ts"
import type { State } from "../state.ts"
import { type Autoscale, targetOf } from "./autoscale-spec.ts"
import { obstacleToScale, serviceTarget } from "./decide.ts"
import { activeScalingOf, Scale, type Service } from "./model.ts"
import { layoutOf } from "./slots.ts"

const CHECK_EVERY_MS = 2_000

/** Usage is averaged over this long at most. */
export const USAGE_WINDOW_MS = 15_000

/** Usage this far above the target is let be, so that a service at its target does not go to and fro. */
const TOLERANCE = 1.1

export const AutoscaleService = decider(
  "AutoscaleService",
  { ...RefFields, scale: Scale, message: Text },
  {
    from: "system",
    target: serviceTarget,
    decide(state, { namespace, name, scale, message }) {
      // Another service of the same turn may have taken the last of a quota.
      const service = state.services.get(keyOf({ namespace, name }))
      if (!service || obstacleToScale(state, service, scale)) return accept()
      return accept({ type: "ServiceAutoscaled", namespace, name, scale, message })
    },
  },
)

/** One instance for each replica that serves. One that is still starting says nothing of the load. */
export const gaugesOf = (state: State, service: Service): Instance[] =>
  layoutOf(state, service).slots.flatMap(({ instances }) => instances.find((one) => one.ready && isWanted(one)) ?? [])

/** A replica without a sample counts as idle on the way up, and bars the way down. */
function scaleFor(service: Service, { min, max, step }: Autoscale, demand: number, measured: number): number {
  const { scale } = service
  if (demand > scale * TOLERANCE) return Math.min(max, Math.ceil(demand), scale + (step ?? max))
  if (measured < scale || !service.proven) return scale
  return Math.max(min, Math.min(scale, Math.ceil(demand)), scale - (step ?? Math.ceil(scale / 2)))
}

function withinQuota(state: State, service: Service, wanted: number): number {
  if (wanted <= service.scale) return wanted
  let scale = service.scale
  while (scale < wanted && !obstacleToScale(state, service, scale + 1)) scale += 1
  return scale
}

const amountOf = (metric: Autoscale["metric"], amount: number): string =>
  metric === "cpu" ? `${Math.round(amount)}m of CPU` : `${Math.round(amount / 2 ** 20)}Mi of memory`

function planScale(state: State, service: Service, observations: Observations, now: number): Intent[] {
  const { namespace, name, policy, template, scaledAt = Number.NEGATIVE_INFINITY } = service
  const autoscale = policy?.autoscale
  if (!autoscale || activeScalingOf(service) || now - scaledAt < (parseDuration(autoscale.cooldown) ?? 0)) return []
  // What was measured before the last change was a share of the load among other replicas.
  const windowMs = Math.min(USAGE_WINDOW_MS, now - scaledAt)
  const usage = gaugesOf(state, service).flatMap(
    ({ id }) => observations.usageOf(id, windowMs)?.[autoscale.metric] ?? [],
  )
  const [total, target] = [usage.reduce((sum, amount) => sum + amount, 0), targetOf(autoscale, template.resources)]
  const scale = withinQuota(state, service, scaleFor(service, autoscale, total / target, usage.length))
  if (scale === service.scale) return []
  const [mean, goal] = [total / usage.length, target].map((amount) => amountOf(autoscale.metric, amount))
  const message = `Its instances used ${mean} on average, and the target is ${goal}.`
  return [{ command: AutoscaleService.make({ namespace, name, scale, message }) }]
}

/** Usage changes no row, so this goes by the clock alone. */
export const autoscaler: Planner = {
  name: "autoscaler",
  watches: [],
  plan: (state, _, observations, now) => ({
    intents: [...state.services.sorted("autoscaled")].flatMap((service) =>
      planScale(state, service, observations, now),
    ),
    wakeAt: now + CHECK_EVERY_MS,
  }),
}
