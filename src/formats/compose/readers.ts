import { suggest } from "../../../domain/core/decode.ts"
import { parseDuration } from "../../../domain/core/duration.ts"
import type { Place } from "../fault.ts"
import { isEmpty, type Tree } from "../tree.ts"
import { type Findings, type Origin, placed, placeKey } from "./findings.ts"
import { asWhole, markReset } from "./merge.ts"
import { interpolated, type Variables } from "./variables.ts"

export const TAGS = ["!reset", "!override"]

/** What holds for a whole file. */
export interface Setting {
  /** Relative paths start here. */
  readonly directory: string
  readonly variables: Variables
  readonly findings: Findings
  placeAt(offset: number): Place
}

export interface Spot extends Origin {
  readonly tree: Tree
  readonly setting: Setting
}

/** It gives nothing for what it has found fault with. */
export type Reader<Value> = (spot: Spot) => Value | undefined
export type Read<Given> = Given extends Reader<infer Value> ? Value : never
export type Entries<Value> = Readonly<Record<string, Value>>

export const refuse = (spot: Spot, message: string): undefined => spot.setting.findings.refuse(spot, message)

const within = ({ setting }: Spot, name: string, tree: Tree, { offset }: Tree = tree): Spot => ({
  setting,
  name,
  tree,
  place: setting.placeAt(offset),
})

export function read<Value>(reader: Reader<Value>, spot: Spot): Value | undefined {
  const value = placed(reader(spot), { place: spot.place, name: spot.name })
  return spot.tree.tag === "!override" ? asWhole(value) : value
}

export const whole =
  <Value>(reader: Reader<Value>): Reader<Value> =>
  (spot) =>
    asWhole(reader(spot))

export const converted =
  <From, To>(reader: Reader<From>, convert: (value: From, spot: Spot) => To | undefined): Reader<To> =>
  (spot) => {
    const value = reader(spot)
    return value === undefined ? undefined : convert(value, spot)
  }

const SHAPE_NAMES = { scalar: "text", list: "a list", mapping: "a mapping" }

export const byShape =
  <Value>(readers: Partial<Record<Tree["shape"], Reader<Value>>>): Reader<Value> =>
  (spot) => {
    const reader = readers[spot.tree.shape]
    const shapes = Object.keys(readers).map((shape) => SHAPE_NAMES[shape as Tree["shape"]])
    return reader ? reader(spot) : refuse(spot, `must be ${shapes.join(" or ")}`)
  }

export const text: Reader<string> = (spot) => {
  const { tree, setting } = spot
  if (tree.shape !== "scalar") return refuse(spot, "must be text")
  if (isEmpty(tree)) return ""
  return tree.text.includes("$")
    ? interpolated(tree.text, setting.variables.get, setting.findings.listenerAt(spot))
    : tree.text
}

export const parsed = <Value>(parse: (written: string) => Value | undefined, expected: string): Reader<Value> =>
  converted(text, (written, spot) => parse(written) ?? refuse(spot, `must be ${expected}`))

export const oneOf = <const Words extends readonly string[]>(...words: Words): Reader<Words[number]> =>
  parsed((written) => words.find((word) => word === written.toLowerCase()), `one of ${words.join(", ")}`)

export const flag = parsed(
  (written) => (/^(true|y|yes|on)$/i.test(written) ? true : /^(false|n|no|off)$/i.test(written) ? false : undefined),
  "true or false",
)

export const number = parsed(
  (written) => (/^[-+]?(\d[\d_]*\.?\d*|\.\d+)$/.test(written) ? Number(written.replaceAll("_", "")) : undefined),
  "a number",
)

export const seconds = parsed((written) => {
  const milliseconds = written === "0" ? 0 : parseDuration(written.replace(/[\d.]+[uµn]s$/, "1ms"))
  return milliseconds === undefined ? undefined : Math.ceil(milliseconds / 1000)
}, "a duration, such as 30s or 1m30s")

/** Docker's units are all powers of two. */
export function bytesIn(written: string): number | undefined {
  const [, amount, unit = ""] = /^(-1|\d+(?:\.\d+)?) ?([kmgt]?)i?b?$/.exec(written.toLowerCase()) ?? []
  return amount === undefined ? undefined : Math.trunc(Number(amount) * 1024 ** (unit ? "kmgt".indexOf(unit) + 1 : 0))
}

export const bytes = parsed(bytesIn, "a size, such as 512m or 2g")

const itemsOf = (spot: Spot): Spot[] => {
  if (spot.tree.shape !== "list") return refuse(spot, "must be a list") ?? []
  return spot.tree.items.flatMap((item, at) => (item.tag === "!reset" ? [] : within(spot, `${spot.name}[${at}]`, item)))
}

export const listOf =
  <Value>(reader: Reader<Value>): Reader<readonly Value[]> =>
  (spot) =>
    itemsOf(spot).flatMap((item) => {
      const value = read(reader, item)
      return value === undefined ? [] : [value]
    })

export const oneOrListOf = <Value>(reader: Reader<Value>): Reader<readonly Value[]> =>
  byShape({ scalar: converted(reader, (value, spot) => [placed(value, spot)]), list: listOf(reader) })

export const texts = listOf(text)

/** A list whose items have an identity, by which a later one replaces an earlier. An item may stand for several. */
export const keyedList =
  <Value>(reader: Reader<readonly (readonly [key: string, value: Value])[]>): Reader<Entries<Value>> =>
  (spot) => {
    const entries: Record<string, Value> = Object.create(null)
    for (const item of spot.tree.shape === "list" ? itemsOf(spot) : [refuse(spot, "must be a list")])
      for (const [key, value] of (item && reader(item)) ?? []) {
        entries[key] = placed(value, item as Spot)
        placeKey(entries, key, item as Spot)
      }
    return entries
  }

export const listBy = <Value>(reader: Reader<Value>, keyOf: (value: Value) => string): Reader<Entries<Value>> =>
  keyedList(converted(reader, (value) => [[keyOf(value), asWhole(value)]]))

function mapping(spot: Spot, readerFor: (key: string, spot: Spot) => Reader<unknown> | undefined): object | undefined {
  const { tree, name } = spot
  const fields: Record<string, unknown> = Object.create(null)
  if (tree.shape !== "mapping") return isEmpty(tree) ? fields : refuse(spot, "must be a mapping")
  const seen = new Set<string>()
  for (const { key, value } of tree.pairs) {
    const part = within(spot, name ? `${name}.${key.text}` : key.text, value, key)
    if (seen.size === seen.add(key.text).size) refuse(part, "is set twice")
    if (value.tag === "!reset") markReset(fields, key.text)
    const reader = value.tag === "!reset" ? undefined : readerFor(key.text, part)
    const found = reader && read(reader, part)
    if (found === undefined) continue
    fields[key.text] = found
    placeKey(fields, key.text, part)
  }
  return fields
}

export const mapOf =
  <Value>(reader: Reader<Value>): Reader<Entries<Value>> =>
  (spot) =>
    mapping(spot, () => reader) as Entries<Value> | undefined

/** Keys that start with `x-` are the author's own. */
export const struct =
  <Fields extends Record<string, Reader<unknown>>>(
    fields: Fields,
  ): Reader<{ readonly [Key in keyof Fields]?: Read<Fields[Key]> }> =>
  (spot) =>
    mapping(spot, (key, part) => {
      if (key.startsWith("x-")) return undefined
      if (Object.hasOwn(fields, key)) return isEmpty(part.tree) ? undefined : fields[key]
      return refuse(part, `is not a known key; ${suggest(key, Object.keys(fields))}`)
    })

/** What there is to say of a key. It is said only if the key outlasts the merging, in a service that is cast. */
export class Remark {
  constructor(
    readonly message: string,
    readonly isFatal: boolean,
  ) {}
}

const isBlank = (tree: Tree): boolean =>
  tree.shape === "scalar"
    ? tree.value === false || tree.text === ""
    : (tree.shape === "list" ? tree.items : tree.pairs).length === 0

const remark =
  (message: string, isFatal: boolean): Reader<Remark> =>
  ({ tree }) =>
    isBlank(tree) ? undefined : asWhole(new Remark(message, isFatal))

export const unsupported = (why?: string): Reader<Remark> => remark(`is not supported${why ? `: ${why}` : ""}`, true)

export const swarmOnly = remark("has no effect, here or under docker compose: it is for Swarm", false)

/** It concerns another of Compose's commands, or asks for what is so anyway. */
export const moot: Reader<never> = () => undefined
