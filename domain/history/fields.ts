import { same } from "../core/same.ts"
import type { FieldChange } from "./model.ts"

type Fields = Readonly<Record<string, unknown>>

const MAX_QUOTED_LENGTH = 80

const isMap = (value: unknown): value is Fields => typeof value === "object" && value !== null && !Array.isArray(value)

const fieldOf = (value: unknown, key: string): unknown =>
  isMap(value) && Object.hasOwn(value, key) ? value[key] : undefined

export const valueAt = (value: unknown, path: readonly string[]): unknown => path.reduce(fieldOf, value)

/** The innermost fields that differ. A list is one value. */
export function fieldChanges(before: unknown, after: unknown, path: readonly string[] = []): FieldChange[] {
  if (same(before, after)) return []
  const [left = {}, right = {}] = [before, after]
  const keys = isMap(left) && isMap(right) ? [...new Set([...Object.keys(left), ...Object.keys(right)])] : []
  if (keys.length === 0) return [{ path, before, after }]
  return keys.flatMap((key) => fieldChanges(fieldOf(before, key), fieldOf(after, key), [...path, key]))
}

/** A copy with one field set, or removed. */
export function withValueAt(value: unknown, [key, ...rest]: readonly string[], replacement: unknown): unknown {
  if (key === undefined) return replacement
  const fields = { ...(isMap(value) ? value : {}), [key]: withValueAt(fieldOf(value, key), rest, replacement) }
  const kept = Object.entries(fields).filter(([, field]) => field !== undefined)
  return kept.length > 0 ? Object.fromEntries(kept) : undefined
}

export const quoted = (value: unknown): string =>
  typeof value === "string" && /^\S+$/.test(value) ? value : JSON.stringify(value)

function brief(value: unknown): string {
  const text = quoted(value)
  return text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text
}

export function phraseForField({ path, before, after }: FieldChange): string {
  const field = path.join(".")
  if (before === undefined) return `set ${field} to ${brief(after)}`
  return after === undefined ? `removed ${field}` : `changed ${field} from ${brief(before)} to ${brief(after)}`
}
