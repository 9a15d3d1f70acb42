import * as Result from "effect/Result"
import { right } from "../access/rights.ts"
import { rightsOverSecretsOf } from "../config/reach.ts"
import { isoTime, keyOf, type Ref, type Target } from "../core/envelope.ts"
import { ConditionFields, RefFields } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { describe, notFound, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import { functionTarget } from "../function/decide.ts"
import { mapTexts, withoutBoxes } from "../keyring/model.ts"
import { type Kind, prefixOf } from "../kind.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import type { State } from "../state.ts"
import { faultInDefaults } from "./generator-spec.ts"
import { BUILT_IN_ENGINE, type SecretsEngine } from "./model.ts"
import { SecretsEngineSpec } from "./rotation-spec.ts"

export const engineTarget = ({ namespace, name }: Ref): Target => ({ kind: "secretsengine", namespace, name })

export const engineContext = ({ namespace, name }: Ref): string[] => ["engine", namespace, name]

export const findEngine = (state: State, ref: Ref): SecretsEngineSpec | undefined =>
  state.secretsengines.get(keyOf(ref))?.spec ?? (ref.name === BUILT_IN_ENGINE ? { ...ref, type: "builtin" } : undefined)

export const ApplySecretsEngine = decider(
  "ApplySecretsEngine",
  { spec: SecretsEngineSpec, ...ConditionFields },
  {
    from: (state, { spec }) => [
      right(state.secretsengines.get(keyOf(spec)) ? "update" : "create", "secretsengines", spec.namespace),
      ...rightsOverSecretsOf(state, spec),
      ...(spec.type === "plugin" ? [right("privileged", "secretsengines", spec.namespace)] : []),
      ...(spec.type === "function" ? [right("update", "functions", spec.namespace)] : []),
    ],
    target: ({ spec }) => engineTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec, ifGeneration }, { newId }) =>
      Result.flatMap(writable(state.secretsengines.get(keyOf(spec)), engineTarget(spec), ifGeneration), (current) => {
        const fault = spec.type === "builtin" && faultInDefaults(spec.config)
        if (fault) return refuse("Invalid", `In the ${describe(engineTarget(spec))}, ${fault}.`, "config")
        const code = spec.function && functionTarget({ namespace: spec.namespace, name: spec.function })
        if (code && !state.functions.get(keyOf(code))) return notFound(code)
        if (!current) return accept({ type: "SecretsEngineCreated", id: newId(), spec })
        return same(current.spec, spec) ? accept() : accept({ type: "SecretsEngineUpdated", spec })
      }),
  },
)

export const DeleteSecretsEngine = decider(
  "DeleteSecretsEngine",
  { ...RefFields, ...ConditionFields },
  {
    from: (_, { namespace }) => [right("delete", "secretsengines", namespace)],
    target: engineTarget,
    decide: (state, { namespace, name, ifGeneration }) => {
      const target = engineTarget({ namespace, name })
      return Result.flatMap(existing(state.secretsengines.get(keyOf(target)), target, ifGeneration), () => {
        const [user] = state.secrets.within("engine", keyOf(target))
        if (user) return refuse("Conflict", `The ${describe(target)} is used by secret "${user.name}".`)
        return accept({ type: "SecretsEngineDeleted", namespace, name })
      })
    },
  },
)

export interface SecretsEngineView extends SecretsEngineSpec {
  readonly id: string
  readonly createdAt: string
  readonly updatedAt: string
}

export const secretsEngineKind: Kind<SecretsEngine, SecretsEngineView> = {
  name: "secretsengine",
  plural: "secretsengines",
  aliases: ["engine", "engines"],
  namespaced: true,
  table: "secretsengines",
  find: (state, ref) => state.secretsengines.get(keyOf(ref)),
  list: (state, namespace, from) => state.secretsengines.values(prefixOf(namespace), from && keyOf(from)),
  view: (_, { id, spec, createdAt, updatedAt }) => ({
    id,
    ...withoutBoxes(spec),
    createdAt: isoTime(createdAt),
    updatedAt: isoTime(updatedAt),
  }),
  cast: { spec: SecretsEngineSpec, command: ApplySecretsEngine.type },
  // A function or plugin is told there how to reach what makes the secrets, and so may be told a password.
  seal(spec: SecretsEngineSpec, seal, current) {
    if (spec.type === "builtin" || !spec.config) return spec
    const box = (text: string, stored?: string): string => seal(text, engineContext(spec), stored)
    return { ...spec, config: mapTexts(spec.config, box, current?.spec.config) }
  },
  sealed: ({ spec: { config } }) => ({ config }),
  deletion: DeleteSecretsEngine.type,
}
