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

/** A box is a whole text, or a part of one that ends before a sign such as a comma. */
export const BOXES = new RegExp(`${BOX_MARK}\\d+\\.[\\w-]+`, "g")

/** Gives what stands for a sensitive text. `context` says whose it is, and `stored` is the box that is there now. */
export type Seal = (text: string, context: readonly string[], stored?: string) => string

/** With a box in place of each match of `parts`. */
export function sealParts(seal: Seal, text: string, parts: RegExp, context: readonly string[], stored = ""): string {
  const boxes = stored.match(BOXES) ?? []
  return text.replace(parts, (part) => seal(part, context, boxes.shift()))
}

/** A copy with each text changed. `twin` is what `other` has in the same place. */
export function mapTexts<Value>(value: Value, change: (text: string, twin?: string) => string, other?: unknown): Value {
  if (typeof value === "string") return change(value, typeof other === "string" ? other : undefined) as Value
  if (typeof value !== "object" || value === null) return value
  const at = (inner: unknown, key: string | number): unknown => mapTexts(inner, change, Object(other)[key])
  if (Array.isArray(value)) return value.map(at) as Value
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, at(inner, key)])) as Value
}

/** A copy to show. A box would tell a value's length, and when it changed back. */
export const withoutBoxes = <Value>(value: Value): Value => mapTexts(value, (text) => text.replace(BOXES, REDACTED))
