import * as Result from "effect/Result"
import type { Right, Verb } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { isDeleting, keyOf, type Ref, type Target } from "../core/envelope.ts"
import { ConditionFields, RefFields } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Decision, decider } from "../decider.ts"
import { isLive } from "../instance/model.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import { allocateVip, releaseVip } from "../network/decide.ts"
import type { State } from "../state.ts"
import { Scale, type Service, ServiceSpec } from "./model.ts"

export const serviceTarget = ({ namespace, name }: Ref): Target => ({ kind: "service", namespace, name })

const needs =
  (verb: Verb) =>
  (_: State, { namespace }: Ref): readonly Right[] => [right(verb, "services", namespace)]

const withService = (
  state: State,
  command: Ref & { readonly ifGeneration?: number },
  decide: (service: Service) => Decision,
): Decision =>
  Result.flatMap(existing(state.services.get(keyOf(command)), serviceTarget(command), command.ifGeneration), decide)

export const ApplyService = decider(
  "ApplyService",
  { spec: ServiceSpec, ...ConditionFields },
  {
    from: (state, { spec }) => needs(state.services.get(keyOf(spec)) ? "update" : "create")(state, spec),
    target: ({ spec }) => serviceTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec, ifGeneration }, { now, newId }) =>
      Result.flatMap(writable(state.services.get(keyOf(spec)), serviceTarget(spec), ifGeneration), (current) => {
        const { namespace, name, labels = {}, scale, ...template } = spec
        if (!current) {
          const id = newId()
          return Result.map(allocateVip(state, id, now), (allocation) => [
            { type: "ServiceCreated", namespace, name, id, labels, scale, template } as const,
            allocation,
          ])
        }
        const update = {
          ...(same(current.labels, labels) ? {} : { labels }),
          ...(current.scale === scale ? {} : { scale }),
          ...(same(current.template, template) ? {} : { template }),
        }
        return same(update, {}) ? accept() : accept({ type: "ServiceUpdated", namespace, name, ...update })
      }),
  },
)

export const ScaleService = decider(
  "ScaleService",
  { ...RefFields, scale: Scale, ...ConditionFields },
  {
    from: needs("scale"),
    target: serviceTarget,
    decide: (state, command) =>
      withService(state, command, ({ namespace, name, scale }) =>
        scale === command.scale ? accept() : accept({ type: "ServiceScaled", namespace, name, scale: command.scale }),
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
      withService(state, command, ({ namespace, name, lastNonZeroScale }) =>
        accept({ type: "ServiceRestarted", namespace, name, scale: lastNonZeroScale }),
      ),
  },
)

export const DeleteService = decider(
  "DeleteService",
  { ...RefFields, ...ConditionFields },
  {
    from: needs("delete"),
    target: serviceTarget,
    decide: (state, command) => {
      const service = state.services.get(keyOf(command))
      if (service && isDeleting(service)) return accept()
      return withService(state, command, ({ namespace, name }) =>
        accept({ type: "ServiceDeletionRequested", namespace, name }),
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
