import * as Result from "effect/Result"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Name } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Decision, decider } from "../decider.ts"
import { BUILT_IN_POLICIES } from "./built-in.ts"
import { PolicySpec } from "./policy-spec.ts"
import { findPolicy, right, rightsIn } from "./rights.ts"

const policyTarget = ({ name }: { readonly name: string }): Target => ({ kind: "policy", namespace: "", name })

const builtIn = (name: string): Decision => refuse("Conflict", `The policy "${name}" is built in, and cannot change.`)

export const ApplyPolicy = decider(
  "ApplyPolicy",
  { spec: PolicySpec, ...ConditionFields },
  {
    from: (state, { spec }) => [
      right(findPolicy(state, spec.name) ? "update" : "create", "policies"),
      ...rightsIn(spec.rules),
    ],
    target: ({ spec }) => policyTarget(spec),
    decide: (state, { spec, ifGeneration }, { newId }) =>
      Result.flatMap(writable(findPolicy(state, spec.name), policyTarget(spec), ifGeneration), (current) => {
        if (!current) return accept({ type: "PolicyCreated", id: newId(), spec })
        if (same(current.spec, spec)) return accept()
        return BUILT_IN_POLICIES.has(spec.name) ? builtIn(spec.name) : accept({ type: "PolicyUpdated", spec })
      }),
  },
)

/** Nobody holds the name of a policy that is gone, or whoever made the next of that name would be granting it. */
export const DeletePolicy = decider(
  "DeletePolicy",
  { name: Name, ...ConditionFields },
  {
    from: () => [right("delete", "policies")],
    target: policyTarget,
    decide: (state, { name, ifGeneration }) =>
      Result.flatMap(existing(findPolicy(state, name), policyTarget({ name }), ifGeneration), () => {
        if (BUILT_IN_POLICIES.has(name)) return builtIn(name)
        const subjects = [...state.users.values(), ...state.serviceAccounts.values()]
        const holder = subjects.find(({ spec }) => spec.policies.includes(name))
        return holder
          ? refuse("Conflict", `The policy "${name}" is still attached to "${holder.name}".`)
          : accept({ type: "PolicyDeleted", name })
      }),
  },
)
