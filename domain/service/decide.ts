import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right, Verb } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { settingsOf } from "../cluster/model.ts"
import { specOf } from "../config/inputs.ts"
import { TABLE_OF } from "../config/model.ts"
import { isDeleting, keyOf, type Ref, type Target } from "../core/envelope.ts"
import { ConditionFields, ForceFields, RefFields, Seconds, Whole, withDefault } from "../core/fields.ts"
import { MAX_SCALE } from "../core/limits.ts"
import { existing, writable } from "../core/precondition.ts"
import { type Refusal, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Decision, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { refusalOfExpose, rightsToUse } from "../ingress/claims.ts"
import { secretsOfExpose } from "../ingress/model.ts"
import { isLive, isWanted } from "../instance/model.ts"
import { pullSecretOf, reachesHost, referencesOf } from "../instance/needs-spec.ts"
import { withDefaults } from "../instance/resources-spec.ts"
import { runtimeOf, type TemplateSpec } from "../instance/template.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import { overQuota } from "../namespace/quota.ts"
import { allocateVip, releaseVip } from "../network/decide.ts"
import type { State } from "../state.ts"
import { flawInMounts, rightsToMount } from "../volume/claims.ts"
import { scaleAfterCast } from "./autoscale-spec.ts"
import { cycleRefusal } from "./dependencies.ts"
import {
  activeScalingOf,
  dependenciesOf,
  isGlobal,
  type RolloutPolicy,
  Scale,
  type ScalingPlan,
  type Service,
  ServiceSpec,
} from "./model.ts"

export const serviceTarget = ({ namespace, name }: Ref): Target => ({ kind: "service", namespace, name })

const needs =
  (verb: Verb) =>
  (_: State, { namespace }: Ref): readonly Right[] => [right(verb, "services", namespace)]

/** To run a spec is to reach what it reaches, and to see what it is given. */
export function rightsToRun(
  spec: TemplateSpec & RolloutPolicy & Pick<Ref, "namespace">,
  dependencies = dependenciesOf({ namespace: spec.namespace, policy: spec }),
): Right[] {
  const { namespace } = spec
  const isForeign = (ref: Ref): boolean => ref.namespace !== namespace
  const pullSecret = pullSecretOf(spec, namespace)
  return [
    ...(reachesHost(spec) ? [right("privileged", "services", namespace)] : []),
    ...rightsToMount(spec, namespace),
    ...[...referencesOf(spec, namespace), ...(pullSecret ? [pullSecret] : [])]
      .filter(isForeign)
      .map((source) => right(source.kind === "secret" ? "reveal" : "get", TABLE_OF[source.kind], source.namespace)),
    ...dependencies.filter(isForeign).map((other) => right("get", `${other.kind}s`, other.namespace)),
  ]
}

const withService = (
  state: State,
  command: Ref & { readonly ifGeneration?: number },
  decide: (service: Service) => Decision,
): Decision =>
  Result.flatMap(existing(state.services.get(keyOf(command)), serviceTarget(command), command.ifGeneration), decide)

const cancelScaling = (service: Service): Event[] =>
  activeScalingOf(service)
    ? [{ type: "ScalingEnded", namespace: service.namespace, name: service.name, status: "cancelled" }]
    : []

/** A cast that changes no instance is the user saying "try again now". */
const retry = (state: State, service: Service): Event[] => [
  ...(service.setback ? [{ type: "RolloutResumed", namespace: service.namespace, name: service.name } as const] : []),
  ...(service.scale === 0 ? [] : state.instances.within("owner", service.id))
    .filter((one) => isWanted(one) && !one.ready && one.failures > 1)
    .map(({ id }) => ({ type: "InstanceHurried", id }) as const),
]

export function filledIn(state: State, template: TemplateSpec): TemplateSpec {
  const defaults = settingsOf(state).defaultResources
  return defaults && runtimeOf(template) === "container"
    ? { ...template, resources: withDefaults(template.resources, defaults) }
    : template
}

export const ApplyService = decider(
  "ApplyService",
  { spec: ServiceSpec, ...ConditionFields, ...ForceFields },
  {
    from: (state, { spec }) => [
      ...needs(state.services.get(keyOf(spec)) ? "update" : "create")(state, spec),
      ...rightsToRun(spec),
      ...(spec.expose ? rightsToUse(secretsOfExpose(spec.expose, spec.namespace)) : []),
    ],
    target: ({ spec }) => serviceTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec, ifGeneration, force }, { now, newId }) =>
      Result.flatMap(writable(state.services.get(keyOf(spec)), serviceTarget(spec), ifGeneration), (current) => {
        const {
          namespace,
          name,
          labels = {},
          scale: asked,
          autoscale,
          updateStrategy,
          dependencies,
          discovery,
          expose,
          ...written
        } = spec
        const scale = scaleAfterCast(asked, current?.scale, autoscale)
        const template = filledIn(state, written)
        const policy: RolloutPolicy = {
          ...(updateStrategy && { updateStrategy }),
          ...(autoscale && { autoscale }),
          ...(dependencies && { dependencies }),
          ...(discovery && { discovery }),
          ...(expose && { expose }),
        }
        const cycle = dependencies && cycleRefusal(state, serviceTarget(spec), dependenciesOf({ namespace, policy }))
        if (cycle) return Result.fail(cycle)
        const excess =
          overQuota(state, namespace, current, scale, template) ??
          flawInMounts(state, "service", spec, template, autoscale?.enabled ? autoscale.max : scale)
        if (excess) return Result.fail(excess)
        const clash = expose && !same(current?.policy?.expose, expose) && refusalOfExpose(state, spec, expose)
        if (clash) return Result.fail(clash)
        if (!current) {
          const id = newId()
          const created = { type: "ServiceCreated", namespace, name, id, labels, scale, template } as const
          return Result.map(allocateVip(state, id, now), (allocation) => [
            Object.keys(policy).length > 0 ? { ...created, policy } : created,
            allocation,
          ])
        }
        const update = {
          ...(same(current.labels, labels) ? {} : { labels }),
          ...(current.scale === scale ? {} : { scale }),
          ...(same(specOf(current.template), template) ? {} : { template }),
          ...(same(current.policy ?? {}, policy) ? {} : { policy }),
        }
        const restart = { type: "ServiceRestarted", namespace, name, scale } as const
        return Result.succeed([
          ...cancelScaling(current),
          ...(same(update, {}) ? [] : [{ type: "ServiceUpdated", namespace, name, ...update } as const]),
          ...(update.template ? [] : force ? [restart] : retry(state, current)),
        ])
      }),
  },
)

export const stepToward = (scale: number, { target, step }: Pick<ScalingPlan, "target" | "step">): number =>
  scale + Math.max(-step, Math.min(step, target - scale))

/** Each step waits until the last one's instances are ready, and for the interval. */
const Gradual = Schema.Struct({
  step: withDefault(Whole(1, MAX_SCALE), 1),
  intervalSeconds: withDefault(Seconds(), 30),
  rollbackOnFail: withDefault(Schema.Boolean, true),
})

export const obstacleToScale = (state: State, service: Service, scale: number): Refusal | undefined =>
  overQuota(state, service.namespace, service, scale, service.template) ??
  (scale > service.scale ? flawInMounts(state, "service", service, service.template, scale) : undefined)

function scaleTo(state: State, service: Service, scale: number): Decision {
  if (isGlobal(service) && scale > 1)
    return refuse(
      "Invalid",
      "A global service has one instance on each node. Its scale is 1, or 0 to stop it.",
      "scale",
    )
  const { enabled, min = 0, max = 0 } = service.policy?.autoscale ?? {}
  if (enabled && scale > 0 && (scale < min || scale > max))
    return refuse(
      "Invalid",
      `The service is autoscaled, so its scale is from ${min} to ${max}, or 0 to stop it.`,
      "scale",
    )
  const excess = obstacleToScale(state, service, scale)
  return excess ? Result.fail(excess) : Result.succeed(cancelScaling(service))
}

export const ScaleService = decider(
  "ScaleService",
  { ...RefFields, scale: Scale, gradual: Schema.optionalKey(Gradual), ...ConditionFields },
  {
    from: needs("scale"),
    target: serviceTarget,
    decide: (state, command, { newId }) =>
      withService(state, command, (service) =>
        Result.map(scaleTo(state, service, command.scale), (cancellation): readonly Event[] => {
          const { namespace, name, scale: target, gradual } = command
          if (service.scale === target) return cancellation
          if (!gradual) return [...cancellation, { type: "ServiceScaled", namespace, name, scale: target }]
          const plan = { id: newId(), target, ...gradual }
          const scale = stepToward(service.scale, plan)
          return [
            ...cancellation,
            { type: "ScalingStarted", namespace, name, plan },
            { type: "ServiceScaled", namespace, name, scale },
          ]
        }),
      ),
  },
)

/** Replaces every instance. A stopped service comes back at its last scale. */
export const RestartService = decider(
  "RestartService",
  { ...RefFields, ...ConditionFields },
  {
    from: needs("update"),
    target: serviceTarget,
    decide: (state, command) =>
      withService(state, command, (service) => {
        const { namespace, name } = service
        const scale = isGlobal(service)
          ? 1
          : scaleAfterCast(service.lastNonZeroScale, undefined, service.policy?.autoscale)
        return Result.map(scaleTo(state, service, scale), (cancellation) => [
          ...cancellation,
          { type: "ServiceRestarted", namespace, name, scale } as const,
        ])
      }),
  },
)

/** `graceSeconds` takes the place of each instance's drain and grace period. */
export const DeleteService = decider(
  "DeleteService",
  { ...RefFields, graceSeconds: Schema.optionalKey(Seconds()), ...ConditionFields },
  {
    from: needs("delete"),
    target: serviceTarget,
    decide: (state, { graceSeconds, ...command }) => {
      const service = state.services.get(keyOf(command))
      if (service && isDeleting(service)) return accept()
      return withService(state, command, ({ namespace, name }) =>
        accept({
          type: "ServiceDeletionRequested",
          namespace,
          name,
          ...(graceSeconds === undefined ? {} : { graceSeconds }),
        }),
      )
    },
  },
)

export const FinalizeService = decider("FinalizeService", RefFields, {
  from: "system",
  target: serviceTarget,
  decide: (state, { namespace, name }, { now }) => {
    const service = state.services.get(keyOf({ namespace, name }))
    const instances = service ? state.instances.within("owner", service.id) : []
    if (!service || !isDeleting(service) || instances.some(isLive))
      return refuse("Conflict", `Service "${name}" is not ready to go.`)
    return Result.succeed([
      ...instances.map(({ id }) => ({ type: "InstanceRemoved", id }) as const),
      releaseVip(service.id, now),
      { type: "ServiceDeleted", namespace, name },
    ])
  },
})

export const serviceDeciders = [ApplyService, ScaleService, RestartService, DeleteService, FinalizeService]
