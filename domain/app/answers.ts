import { type Path, type Problem, suggest } from "../core/decode.ts"
import { repeatFinder } from "../core/fields.ts"
import { defaultOf, type Field, formatOf, type Generator, generatorOf, MAX_VALUE_CHARS } from "./field-spec.ts"
import type { Given } from "./order-spec.ts"
import { readOverlay } from "./overlay.ts"

export type Row = Readonly<Record<string, string>>

/** A value for each field: text, a group's texts, or an array group's rows. */
export type Answers = Readonly<Record<string, string | Row | readonly Row[]>>

export const MISSING = "is required"

const MAX_ROWS = 128

const isMapping = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const under = (value: unknown, name = ""): unknown =>
  isMapping(value) && Object.hasOwn(value, name) ? value[name] : undefined

/** What is wrong with a field's value, as the rest of a sentence. It never repeats the value. */
export function complaintOf(field: Field, text: string): string | undefined {
  if (text.length > MAX_VALUE_CHARS) return "is over the limit of 64 KiB"
  if (!text.isWellFormed() || /[^\P{Cc}\t\n\r]/u.test(text)) return "must be text without control characters"
  if (text.trim() === "") return undefined
  if (field.type === "number" && !/^-?\d+(\.\d+)?$/.test(text)) return "must be a number"
  if (field.type === "bool" && text !== "true" && text !== "false") return "must be true or false"
  const format = formatOf(field)
  return format && readOverlay(text, format).complaint
}

type RowSource = readonly [given: unknown, kept: unknown]

class Resolver {
  readonly problems: Problem[] = []
  /** By name, for `unique = "app"`. */
  private readonly pools = new Map<string, { field: Field; path: Path; text: string }[]>()

  constructor(private readonly generate: (generator: Generator) => string) {}

  mapping(fields: readonly Field[], given: unknown, kept: unknown, path: Path): Answers {
    const names = fields.map(({ name }) => name)
    if (!isMapping(given ?? {})) this.fault(path, `is a group, so set its items: ${names.join(", ")}`)
    for (const name of Object.keys(isMapping(given) ? given : {}).filter((one) => !names.includes(one)))
      this.fault([...path, name], `is not a field${names.length > 0 ? `; ${suggest(name, names)}` : ""}`)
    const answers = fields.map((field) => {
      const own = under(given, field.name)
      return [field.name, this.field(field, own, own === null ? undefined : under(kept, field.name), path)]
    })
    return Object.fromEntries(answers)
  }

  checkPools(): void {
    for (const pool of this.pools.values()) {
      const repeats = repeatFinder()
      for (const { path, text } of pool.some(({ field }) => field.unique === "app") ? pool : [])
        if (text.trim() !== "" && repeats(text)) this.fault(path, "must differ from every other field of its name")
    }
  }

  private fault(path: Path, message: string): void {
    this.problems.push({ path, message })
  }

  private field(field: Field, given: unknown, kept: unknown, parent: Path): Answers[string] {
    const path = [...parent, field.name]
    if (field.type === "array_group") return this.rows(field, given, Array.isArray(kept) ? kept : undefined, path)
    if (field.items?.length) return this.mapping(field.items, given, kept, path) as Row
    const generator = generatorOf(field)
    const text = given ?? (typeof kept === "string" ? kept : generator ? this.generate(generator) : defaultOf(field))
    const complaint =
      text === undefined ? MISSING : typeof text === "object" ? "must be text" : complaintOf(field, String(text))
    if (complaint) {
      this.fault(path, complaint)
      return ""
    }
    const pool = this.pools.get(field.name) ?? []
    this.pools.set(field.name, pool)
    pool.push({ field, path, text: String(text) })
    return String(text)
  }

  private rows(field: Field, given: unknown, kept: readonly unknown[] | undefined, path: Path): Row[] {
    const { items = [], key_item: key = "" } = field
    if (typeof (given ?? {}) !== "object")
      this.fault(path, `has rows, so set one's items, as in ${field.name}.0.${key}`)
    const sources = typeof (given ?? {}) === "object" ? sourcesOf(key, given, kept) : []
    if (sources.length > MAX_ROWS) this.fault(path, `must have at most ${MAX_ROWS} rows`)
    const rows = sources.slice(0, MAX_ROWS).map((source, at) => this.mapping(items, ...source, [...path, at]) as Row)
    const faulty = new Set(this.problems.map((problem) => String(problem.path)))
    for (const { name } of items.filter((item) => item.name === key || item.unique === "array_group")) {
      const repeats = repeatFinder()
      for (const [at, { [name]: text = "" }] of rows.entries()) {
        const place = [...path, at, name]
        if (text.trim() !== "" && repeats(text)) this.fault(place, "must differ from that of every other row")
        if (text.trim() === "" && name === key && !faulty.has(String(place))) this.fault(place, "must not be blank")
      }
    }
    return rows
  }
}

/** A list is all the rows. A mapping changes some, by position or by key, and adds those that it does not find. */
function sourcesOf(key: string, given: unknown, kept: readonly unknown[] | undefined): RowSource[] {
  const positionOf = (name: unknown): number => kept?.findIndex((row) => under(row, key) === String(name)) ?? -1
  if (Array.isArray(given)) return given.map((row) => [row, kept?.[positionOf(under(row, key))]])
  if (!isMapping(given)) return kept?.map((row) => [undefined, row]) ?? [[undefined, undefined]]
  const sources = new Map<number | string, RowSource>(kept?.map((row, at) => [at, [undefined, row]]))
  for (const [name, row] of Object.entries(given)) {
    const isPosition = /^\d+$/.test(name)
    const at = isPosition ? Number(name) : positionOf(name)
    if (row === null) sources.delete(at)
    else sources.set(at < 0 ? name : at, [isPosition || !isMapping(row) ? row : { [key]: name, ...row }, kept?.[at]])
  }
  return [...sources.values()]
}

/** Each field takes what is given, else what it had, else a generated value, else its default. Null forgets what it had. */
export function resolveAnswers(
  fields: readonly Field[] = [],
  sources: { readonly given?: Given; readonly kept?: Answers; readonly generate: (generator: Generator) => string },
): { readonly answers: Answers; readonly problems: readonly Problem[] } {
  const resolver = new Resolver(sources.generate)
  const answers = resolver.mapping(fields, sources.given, sources.kept, [])
  resolver.checkPools()
  return { answers, problems: resolver.problems }
}

/** What a destroyed app leaves to the next of its name: generated values, and the keys of their rows. */
export function generatedIn(fields: readonly Field[], answers: unknown, key?: string): Answers {
  const parts = fields.flatMap((field) => {
    const [value, items] = [under(answers, field.name), field.items]
    if (!items) return generatorOf(field) || field.name === key ? [[field.name, value]] : []
    if (!items.some(generatorOf)) return []
    const inRow = (row: unknown): Answers => generatedIn(items, row, field.key_item)
    return [[field.name, Array.isArray(value) ? value.map(inRow) : inRow(value)]]
  })
  return Object.fromEntries(parts)
}

/** Each text that a variable can name, by its dotted path. The rows of an array group have no variables. */
export const leavesOf = (fields: readonly Field[] = [], answers: unknown, prefix = ""): [string, Field, string][] =>
  fields.flatMap((field): [string, Field, string][] => {
    const value = under(answers, field.name)
    if (field.type === "group") return leavesOf(field.items, value, `${prefix}${field.name}.`)
    return typeof value === "string" ? [[prefix + field.name, field, value]] : []
  })
