import type { Right } from "./model.ts"
import type { PolicyRule } from "./policy-spec.ts"

/** The namespace that a rule is confined to, or the empty one. */
export const scopeOf = ({ namespace = "" }: PolicyRule): string => (namespace === "*" ? "" : namespace)

export const covers = (rule: PolicyRule, verb: Right["verb"], resource: string): boolean =>
  (rule.resource === "*" || rule.resource === resource) && (rule.verbs.includes("*") || rule.verbs.includes(verb))

export const grants = (rule: PolicyRule, { verb, resource, namespace }: Right): boolean =>
  covers(rule, verb, resource) && (scopeOf(rule) === "" || rule.namespace === namespace)
