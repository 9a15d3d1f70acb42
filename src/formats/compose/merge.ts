import { originOf, placed, placeKey } from "./findings.ts"

type Fields = Record<string, unknown>

const wholes = new WeakSet<object>()
const resets = new WeakMap<object, ReadonlySet<string>>()

/** It replaces an earlier value, and is not merged with it. */
export function asWhole<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null) wholes.add(value)
  return value
}

/** The key is dropped from whatever this is merged over. */
export const markReset = (holder: object, key: string): void =>
  void resets.set(holder, new Set(resets.get(holder)).add(key))

const isFields = (value: unknown): value is Fields => typeof value === "object" && value !== null

/** One driver's options mean nothing to another. */
const changesDriver = (key: string, base: Fields, over: Fields): boolean =>
  key === "logging" && over.driver !== undefined && over.driver !== (base.driver ?? over.driver)

/**
 * An override over its base. Mappings merge, lists are joined, and all else is replaced. The lists whose items have
 * an identity, such as ports and mounts, were read as mappings by it.
 */
export function merged<Value>(base: Value, over: Value, name = ""): Value {
  if (over === undefined) return base
  if (!isFields(base) || !isFields(over) || wholes.has(over) || changesDriver(name, base, over)) return over
  if (Array.isArray(base) && Array.isArray(over))
    return placed([...new Set([...base, ...over])], originOf(over)) as Value
  const result: Fields = placed(Object.create(null), originOf(base))
  const dropped = resets.get(over)
  if (dropped) resets.set(result, dropped)
  for (const key of new Set([...Object.keys(base).filter((one) => !dropped?.has(one)), ...Object.keys(over)])) {
    result[key] = merged(base[key], over[key], key)
    placeKey(result, key, originOf<Fields>(over[key] === undefined ? base : over, key))
  }
  return result as Value
}
