import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Actor } from "../core/actor.ts"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Name, rule, Text } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider, type Rules } from "../decider.ts"
import type { Event } from "../entry.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import { ServiceAccountSpec, type Subject, UserSpec } from "./model.ts"
import { ApplyPolicy } from "./policies.ts"
import { findPolicy, right, rightsIn, rulesOf, subjectOf } from "./rights.ts"

/** Users and service accounts differ only in their names. */
const USER = { kind: "user", plural: "users", actor: "user", event: "User" } as const
const ACCOUNT = {
  kind: "serviceaccount",
  plural: "serviceaccounts",
  actor: "service",
  event: "ServiceAccount",
} as const
type Names = typeof USER | typeof ACCOUNT

interface Conditional {
  readonly ifGeneration?: number
}

const targetOf = ({ kind }: Names, name: string): Target => ({ kind, namespace: "", name })
const actorOf = ({ actor }: Names, name: string): Actor => `${actor}:${name}`

const applying = (names: Names): Rules<{ readonly spec: Subject["spec"] } & Conditional> => ({
  from: (state, { spec }) => [
    right(subjectOf(state, actorOf(names, spec.name)) ? "update" : "create", names.plural),
    ...rightsIn(rulesOf(state, spec.policies)),
  ],
  target: ({ spec }) => targetOf(names, spec.name),
  decide: (state, { spec, ifGeneration }, { newId }) => {
    const subject = subjectOf(state, actorOf(names, spec.name))
    return Result.flatMap(writable(subject, targetOf(names, spec.name), ifGeneration), (current) => {
      const unknown = spec.policies.find((name) => !findPolicy(state, name))
      if (unknown) return refuse("NotFound", `There is no policy "${unknown}".`, "policies")
      if (!current) return accept({ type: `${names.event}Created`, id: newId(), spec })
      return same(current.spec, spec) ? accept() : accept({ type: `${names.event}Updated`, spec })
    })
  },
})

/** Its tokens go with it, so that they do not come to life under the next subject of its name. */
const deleting = (names: Names): Rules<{ readonly name: string } & Conditional> => ({
  from: () => [right("delete", names.plural)],
  target: ({ name }) => targetOf(names, name),
  decide: (state, { name, ifGeneration }) => {
    const actor = actorOf(names, name)
    return Result.map(existing(subjectOf(state, actor), targetOf(names, name), ifGeneration), () => [
      ...state.tokens
        .within("subject", actor)
        .map((token): Event => ({ type: "TokenRevoked", id: token.id, name: token.name, reason: "SubjectDeleted" })),
      { type: `${names.event}Deleted`, name },
    ])
  },
})

export const ApplyUser = decider("ApplyUser", { spec: UserSpec, ...ConditionFields }, applying(USER))
export const DeleteUser = decider("DeleteUser", { name: Name, ...ConditionFields }, deleting(USER))

export const ApplyServiceAccount = decider(
  "ApplyServiceAccount",
  { spec: ServiceAccountSpec, ...ConditionFields },
  applying(ACCOUNT),
)
export const DeleteServiceAccount = decider(
  "DeleteServiceAccount",
  { name: Name, ...ConditionFields },
  deleting(ACCOUNT),
)

const POLICY_FOR = { cast: "cast", read: "readonly", admin: "admin" } as const

/** A new account with a built-in policy or, for one namespace, with a copy of it that holds only there. */
export const CreateServiceAccount = decider(
  "CreateServiceAccount",
  {
    name: Name.check(rule((name: string) => name.length <= 57, "must leave room for its policy's suffix: at most 57")),
    permissions: Schema.Literals(["cast", "read", "admin"]),
    namespace: Schema.optionalKey(Name),
    description: Schema.optionalKey(Text),
  },
  {
    from: () => [right("create", "serviceaccounts")],
    before: (state, { type: _, permissions, namespace, ...account }) => {
      const holding = (policy: string): ReturnType<typeof ApplyServiceAccount.make> =>
        ApplyServiceAccount.make({ spec: { ...account, policies: [policy] }, ifGeneration: 0 })
      if (namespace === undefined) return [holding(POLICY_FOR[permissions])]
      const rules = rulesOf(state, [POLICY_FOR[permissions]]).map((one) => ({ ...one, namespace }))
      const spec = { name: `${account.name}-${permissions}`, rules }
      // An earlier account of this name leaves the same copy behind. Another policy is not ours to replace.
      const isLeftOver = same(findPolicy(state, spec.name)?.spec, spec)
      const copy = isLeftOver ? [] : [ApplyPolicy.make({ spec, ifGeneration: 0 })]
      return [...ensureNamespace(state, namespace), ...copy, holding(spec.name)]
    },
    decide: () => accept(),
  },
)
