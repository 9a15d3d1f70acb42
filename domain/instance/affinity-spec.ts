import * as Schema from "effect/Schema"
import type { Labels } from "../core/fields.ts"

const TERM = /^\s*([\w./-]+)\s*(?:(!?=)=?\s*([^\s=]*)\s*)?$/

const Terms = Schema.optionalKey(
  Schema.Array(Schema.String.check(Schema.isPattern(TERM, { message: "must be key=value, key!=value or key" }))).check(
    Schema.isMaxLength(64, { message: "must have at most 64 entries" }),
  ),
)

export const Affinity = Schema.Struct({
  /** Labels that the node must have, and those that it had better have. */
  required: Terms,
  preferred: Terms,
  /** Labels of services in the same namespace. Each of `with` must run on the node, and none of `avoid` may. */
  with: Terms,
  avoid: Terms,
  /** A node label over whose values the instances are spread. */
  spread: Schema.optionalKey(Schema.String.check(Schema.isPattern(/^[\w./-]+$/, { message: "must be a label name" }))),
})

export function matcherOf(term: string): (labels: Labels) => boolean {
  const [, key = "", operator, value] = TERM.exec(term) ?? []
  if (operator === undefined) return (labels) => Object.hasOwn(labels, key)
  return (labels) => (labels[key] === value) === (operator === "=")
}

/** `zone` also finds the well-known `rune.io/zone`. */
export const domainOf = (labels: Labels, key: string): string => String(labels[key] ?? labels[`rune.io/${key}`] ?? "")
