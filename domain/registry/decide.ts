import * as Result from "effect/Result"
import { right } from "../access/rights.ts"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Name } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { same } from "../core/same.ts"
import { accept, type Circumstances, type Decision, decider } from "../decider.ts"
import { DEFAULT_NAMESPACE } from "../namespace/model.ts"
import type { State } from "../state.ts"
import { secretOfAuth } from "./auth-spec.ts"
import { RegistrySpec } from "./model.ts"

const targetOf = ({ name }: { readonly name: string }): Target => ({ kind: "registry", namespace: "", name })

const put = (
  state: State,
  { spec, ifGeneration }: { spec: RegistrySpec; ifGeneration?: number },
  { newId }: Circumstances,
): Decision =>
  Result.flatMap(writable(state.registries.get(spec.name), targetOf(spec), ifGeneration), (current) => {
    if (!current) return accept({ type: "RegistryCreated", id: newId(), spec })
    return same(current.spec, spec) ? accept() : accept({ type: "RegistryUpdated", spec })
  })

export const ApplyRegistry = decider(
  "ApplyRegistry",
  { spec: RegistrySpec, ...ConditionFields },
  {
    from: (state, { spec }) => {
      // To send a secret to a host of one's choosing is to see it.
      const secret = secretOfAuth(spec.auth, DEFAULT_NAMESPACE)
      return [
        right(state.registries.get(spec.name) ? "update" : "create", "registries"),
        ...(secret ? [right("reveal", "secrets", secret.namespace)] : []),
      ]
    },
    target: ({ spec }) => targetOf(spec),
    decide: put,
  },
)

/** From a server's runefile. */
export const ConfigureRegistry = decider(
  "ConfigureRegistry",
  { spec: RegistrySpec },
  { from: "system", target: ({ spec }) => targetOf(spec), decide: put },
)

export const DeleteRegistry = decider(
  "DeleteRegistry",
  { name: Name, ...ConditionFields },
  {
    from: () => [right("delete", "registries")],
    target: targetOf,
    decide: (state, { name, ifGeneration }) =>
      Result.flatMap(existing(state.registries.get(name), targetOf({ name }), ifGeneration), () =>
        accept({ type: "RegistryDeleted", name }),
      ),
  },
)

export const registryDeciders = [ApplyRegistry, ConfigureRegistry, DeleteRegistry]
