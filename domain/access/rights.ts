import { type Actor, kindOfActor, nameOfActor } from "../core/actor.ts"
import type { Refusal } from "../core/refusal.ts"
import type { State } from "../state.ts"
import { BUILT_IN_POLICIES } from "./built-in.ts"
import type { Policy, Right, Subject } from "./model.ts"
import { type PolicyRule, RESOURCES } from "./policy-spec.ts"
import { covers, grants, scopeOf } from "./rules.ts"

export const right = (verb: Right["verb"], resource: string, namespace = ""): Right => ({ verb, resource, namespace })

export const EVERYTHING = right("*", "*")

/** The right to change the cluster itself: its members, its tokens and its epoch. */
export const administer = (): readonly Right[] => [right("update", "admin")]

export const findPolicy = (state: State, name: string): Policy | undefined =>
  BUILT_IN_POLICIES.get(name) ?? state.policies.get(name)

/** Nodes and planners hold no rights. */
export function subjectOf(state: State, actor: Actor): Subject | undefined {
  const kind = kindOfActor(actor)
  const table = kind === "user" ? state.users : kind === "service" ? state.serviceAccounts : undefined
  return table?.get(nameOfActor(actor))
}

export const policiesOf = (state: State, actor: Actor): readonly string[] =>
  subjectOf(state, actor)?.spec.policies ?? []

export const rulesOf = (state: State, policies: readonly string[]): readonly PolicyRule[] =>
  policies.flatMap((name) => findPolicy(state, name)?.spec.rules ?? [])

/** What one must hold to hand these rules to somebody. */
export const rightsIn = (rules: readonly PolicyRule[]): Right[] =>
  rules.flatMap((rule) => rule.verbs.map((verb) => right(verb, rule.resource, scopeOf(rule))))

export const holds = (state: State, actor: Actor, wanted: Right): boolean =>
  policiesOf(state, actor).some((name) => findPolicy(state, name)?.spec.rules.some((rule) => grants(rule, wanted)))

/** The widest rights that the actor has to do this: one for the whole cluster, one for each namespace, or none. */
export function reachOf(state: State, actor: Actor, verb: Right["verb"], resource: string): Right[] {
  const rules = rulesOf(state, policiesOf(state, actor)).filter((rule) => covers(rule, verb, resource))
  const scopes = new Set(rules.map(scopeOf))
  return (scopes.has("") ? [""] : [...scopes]).map((namespace) => right(verb, resource, namespace))
}

/** Which of `create` and `update` was needed tells whether the resource exists, so a stranger is told both. */
function deed(state: State, actor: Actor, lacking: Right): string {
  const other = lacking.verb === "create" ? "update" : lacking.verb === "update" ? "create" : undefined
  const isStranger = other && lacking.resource !== "admin" && !holds(state, actor, { ...lacking, verb: other })
  const verb = isStranger ? "create or update" : lacking.verb === "*" ? "do everything with" : lacking.verb
  return `${verb === "privileged" ? "run privileged" : verb} ${lacking.resource === "*" ? "every resource" : lacking.resource}`
}

/** The refusal for the first right that the actor lacks. */
export function denial(state: State, actor: Actor, needed: readonly Right[]): Refusal | undefined {
  const lacking = needed.find((wanted) => !holds(state, actor, wanted))
  if (!lacking) return undefined
  const where = lacking.namespace === "" ? "" : ` in namespace "${lacking.namespace}"`
  return { reason: "Forbidden", message: `${actor} may not ${deed(state, actor, lacking)}${where}.` }
}

const ADMIN_RESOURCES: readonly string[] = [...RESOURCES.admin, "*"]

/** The refusal for an admin's command from another machine, on a cluster that takes none. */
export const remoteDenial = (needed: readonly Right[]): Refusal | undefined =>
  needed.some(({ resource }) => ADMIN_RESOURCES.includes(resource))
    ? {
        reason: "Forbidden",
        message: "auth.allow_remote_admin is false, so this must be run on a server's own machine.",
      }
    : undefined
