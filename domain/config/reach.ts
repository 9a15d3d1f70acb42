import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
import { reachesHost } from "../instance/needs-spec.ts"
import type { TemplateSpec } from "../instance/template.ts"
import { stackTarget } from "../stack/model.ts"
import type { State } from "../state.ts"
import { sourceKeysOf, usersOf } from "./inputs.ts"
import { TABLE_OF } from "./model.ts"
import { type ConfigKind, sourceKeyOf } from "./reference-spec.ts"

/** Only a stack has no template. */
export function consumersOf(
  state: State,
  kind: ConfigKind,
  ref: Ref,
): (Target & { readonly template?: TemplateSpec })[] {
  const config = state[TABLE_OF[kind]].get(keyOf(ref))
  const keys = config ? sourceKeysOf(kind, config) : [sourceKeyOf({ kind, namespace: ref.namespace, name: ref.name })]
  return keys.flatMap((key) => [...usersOf(state, key), ...state.stacks.within("uses", key).map(stackTarget)])
}

/** Whoever writes a service's environment or files chooses what it runs. */
export const rightsOverConsumers = (state: State, kind: ConfigKind, ref: Ref): Right[] =>
  consumersOf(state, kind, ref)
    .filter(({ template }) => !template || reachesHost(template))
    .map(({ namespace, template }) => right("privileged", template ? "services" : "stacks", namespace))

/** Whoever writes an engine writes its secrets, and is shown their present values. */
export const rightsOverSecretsOf = (state: State, engine: Ref): Right[] =>
  state.secrets
    .within("engine", keyOf(engine))
    .flatMap((secret) => [
      right("update", "secrets", secret.namespace),
      ...rightsOverConsumers(state, "secret", secret),
    ])
