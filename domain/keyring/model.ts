import { REDACTED } from "../core/fields.ts"
import { Table } from "../core/table.ts"

/** The keys that seal secrets, one for each version. The cluster key wraps them, and nothing else in the log. */
export interface Keyring {
  readonly wrapped: string
  /** Of each cluster key that there has been, the present one last. Each brought one version. */
  readonly fingerprints: readonly string[]
}

export type KeyringEvent = { type: "KeyringWrapped"; keyFingerprint: string; wrapped: string }

export const KEYRING = "keyring"

export const keyring = Table.empty<Keyring>({ key: () => KEYRING })

/** Starts every sealed value. Text has no NUL, so nothing that a user writes is taken for a box. */
export const BOX_MARK = "\u0000sealed."

/** A copy to show. A box would tell a value's length, and when it changed back. */
export function withoutBoxes<Value>(value: Value): Value {
  if (typeof value === "string") return (value.startsWith(BOX_MARK) ? REDACTED : value) as Value
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) return value.map(withoutBoxes) as Value
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, withoutBoxes(inner)])) as Value
}
