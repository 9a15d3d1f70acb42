import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../access/rights.ts"
import { rightsOverSecretsOf } from "../config/reach.ts"
import { isDeleting, keyOf, type Ref, type Target } from "../core/envelope.ts"
import { ConditionFields, ForceFields, Natural, RefFields, Text } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { describe, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { isLive } from "../instance/model.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import { demandOf, overQuotaFor, type Usage } from "../namespace/quota.ts"
import { rightsToRun } from "../service/decide.ts"
import type { State } from "../state.ts"
import { FunctionSpec } from "./function-spec.ts"
import type { StoredFunction } from "./model.ts"
import { templateOf } from "./workload.ts"

export const functionTarget = ({ namespace, name }: Ref): Target => ({ kind: "function", namespace, name })

export const existingFunction = (
  state: State,
  ref: Ref & { readonly ifGeneration?: number },
): ReturnType<typeof existing<StoredFunction>> =>
  existing(state.functions.get(keyOf(ref)), functionTarget(ref), ref.ifGeneration)

const demandOfFunction = ({ spec, template }: Pick<StoredFunction, "spec" | "template">): Usage => ({
  ...demandOf(spec.maxInstances, template),
  services: 0,
})

export const ApplyFunction = decider(
  "ApplyFunction",
  { spec: FunctionSpec, ...ConditionFields, ...ForceFields },
  {
    from: (state, { spec: { namespace, name, spec } }) => [
      right(state.functions.get(keyOf({ namespace, name })) ? "update" : "create", "functions", namespace),
      ...state.secretsengines
        .within("function", keyOf({ namespace, name }))
        .flatMap((engine) => rightsOverSecretsOf(state, engine)),
      ...rightsToRun({ namespace, ...templateOf(state, spec) }),
    ],
    target: ({ spec }) => functionTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec: { labels = {}, spec, ...ref }, ifGeneration, force }, { newId }) =>
      Result.flatMap(writable(state.functions.get(keyOf(ref)), functionTarget(ref), ifGeneration), (current) => {
        const template = templateOf(state, spec, current?.lookedUp?.addresses)
        const before = current && demandOfFunction(current)
        const excess = overQuotaFor(state, ref.namespace, before, demandOfFunction({ spec, template }))
        if (excess) return Result.fail(excess)
        if (!current) return accept({ type: "FunctionCreated", ...ref, id: newId(), labels, spec, template })
        const isSame = same([current.labels, current.spec, current.template.image], [labels, spec, template.image])
        const updates: Event[] = isSame ? [] : [{ type: "FunctionUpdated", ...ref, labels, spec, template }]
        return force ? accept(...updates, { type: "FunctionRestarted", ...ref }) : accept(...updates)
      }),
  },
)

export const RefreshFunction = decider(
  "RefreshFunction",
  { ...RefFields, addresses: Schema.optionalKey(Schema.Record(Text, Schema.Array(Text))) },
  {
    from: "system",
    target: functionTarget,
    decide: (state, { namespace, name, addresses }) =>
      Result.map(existingFunction(state, { namespace, name }), ({ spec, lookedUp }): Event[] => {
        const template = templateOf(state, spec, addresses ?? lookedUp?.addresses)
        return [{ type: "FunctionRefreshed", namespace, name, template, ...(addresses && { addresses }) }]
      }),
  },
)

export const ScheduleFunctionReview = decider(
  "ScheduleFunctionReview",
  { ...RefFields, at: Schema.optionalKey(Natural) },
  {
    from: "system",
    target: functionTarget,
    decide: (_, { namespace, name, at }) =>
      accept({ type: "FunctionReviewScheduled", namespace, name, ...(at && { at }) }),
  },
)

export const DeleteFunction = decider(
  "DeleteFunction",
  { ...RefFields, ...ConditionFields },
  {
    from: (_, { namespace }) => [right("delete", "functions", namespace)],
    target: functionTarget,
    decide: (state, command) => {
      const row = state.functions.get(keyOf(command))
      if (row && isDeleting(row)) return accept()
      const [engine] = state.secretsengines.within("function", keyOf(command))
      if (engine)
        return refuse("Conflict", `The ${describe(functionTarget(command))} is used by engine "${engine.name}".`)
      return Result.map(existingFunction(state, command), ({ namespace, name }): Event[] => [
        { type: "FunctionDeletionRequested", namespace, name },
      ])
    },
  },
)

export const FinalizeFunction = decider("FinalizeFunction", RefFields, {
  from: "system",
  target: functionTarget,
  decide: (state, { namespace, name }) => {
    const row = state.functions.get(keyOf({ namespace, name }))
    const instances = state.instances.within("owner", row?.id ?? "")
    if (!row || !isDeleting(row) || instances.some(isLive))
      return refuse("Conflict", `Function "${name}" is not ready to go.`)
    return Result.succeed([
      ...instances.map(({ id }): Event => ({ type: "InstanceRemoved", id })),
      { type: "FunctionDeleted", namespace, name },
    ])
  },
})

export const functionDeciders = [
  ApplyFunction,
  RefreshFunction,
  ScheduleFunctionReview,
  DeleteFunction,
  FinalizeFunction,
]
