import { type Actor, kindOfActor, nameOfActor } from "../core/actor.ts"
import type { Refusal } from "../core/refusal.ts"
import type { State } from "../state.ts"
import { BUILT_IN_POLICIES, type PolicyRule, type Right, type Verb } from "./model.ts"

export const right = (verb: Verb, resource: string, namespace = ""): Right => ({ verb, resource, namespace })

/** The right to change the cluster itself: its members, its tokens and its epoch. */
export const administer = (): readonly Right[] => [right("update", "admin")]

const grants = (rule: PolicyRule, { verb, resource, namespace }: Right): boolean =>
  (rule.resource === "*" || rule.resource === resource) &&
  (rule.verbs.includes("*") || rule.verbs.includes(verb)) &&
  (rule.namespace === undefined || rule.namespace === namespace)

/** The refusal for the first right that the actor lacks. Only users hold rights. */
export function denial(state: State, actor: Actor, needed: readonly Right[]): Refusal | undefined {
  const user = kindOfActor(actor) === "user" ? state.users.get(nameOfActor(actor)) : undefined
  const holds = (wanted: Right): boolean =>
    user?.policies.some((policy) => BUILT_IN_POLICIES[policy]?.some((rule) => grants(rule, wanted))) ?? false
  const lacking = needed.find((wanted) => !holds(wanted))
  if (!lacking) return undefined
  const where = lacking.namespace === "" ? "" : ` in namespace "${lacking.namespace}"`
  return { reason: "Forbidden", message: `${actor} may not ${lacking.verb} ${lacking.resource}${where}.` }
}
