import { MAX_NESTING } from "../../domain/core/limits.ts"
import { Faulty, placedFaults, placeFinder, type Report } from "./fault.ts"
import { type Source, sourceAt } from "./sources.ts"
import { parseTrees, type Tree } from "./tree.ts"

export type Value = string | number | boolean | null | readonly Value[] | Values

export interface Values {
  readonly [key: string]: Value
}

const VARIABLE_PREFIX = "RUNE_VALUES_"

export const isValues = (value: Value | undefined): value is Values =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const valueUnder = (value: Value | undefined, key: string): Value | undefined =>
  isValues(value) && Object.hasOwn(value, key) ? value[key] : undefined

/** A number or a truth if that prints as the same text again, so `1.10` and `0755` stay as they were typed. */
function typed(text: string): Value {
  if (text === "true" || text === "false") return text === "true"
  return /^-?\d/.test(text) && String(Number(text)) === text ? Number(text) : text
}

export function valueIn(tree: Tree, report: Report): Value {
  if (tree.shape === "list") return tree.items.map((item) => valueIn(item, report))
  if (tree.shape === "scalar") {
    if (tree.value === null) return null
    return typeof tree.value === "string" ? tree.text : typed(tree.text)
  }
  const entries = new Map<string, Value>()
  for (const { key, value } of tree.pairs) {
    if (entries.has(key.text)) report(key.offset, `${key.text} is set twice`)
    entries.set(key.text, valueIn(value, report))
  }
  return Object.fromEntries(entries)
}

/** Later ones win. Mappings merge, and all else is replaced. */
export function merged(layers: readonly Values[]): Values {
  const stacks = new Map<string, Value[]>()
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const stack = stacks.get(key)
    if (stack && isValues(value) && isValues(stack[0])) stack.push(value)
    else stacks.set(key, [value])
  }
  const flattened = (stack: Value[]): Value => (stack.length > 1 ? merged(stack as Values[]) : (stack[0] ?? null))
  return Object.fromEntries(Array.from(stacks, ([key, stack]) => [key, flattened(stack)]))
}

export type Leaf = readonly [path: readonly string[], value: Value]

export const leavesOf = (values: Values, path: readonly string[] = []): Leaf[] =>
  Object.entries(values).flatMap(([key, value]): Leaf[] =>
    isValues(value) ? leavesOf(value, [...path, key]) : [[[...path, key], value]],
  )

export const namesIn = (values: Values): string[] => leavesOf(values).map(([path]) => path.join("."))

export const nested = ([path, value]: Leaf): Values =>
  path.reduceRight<Value>((inner, key) => ({ [key]: inner }), value) as Values

type Parse = (text: string, report: Report) => readonly Tree[]

/** Reads a file's documents, and throws all that `read` or the parser reports. */
export function readTrees<Result>(
  source: Source,
  read: (trees: readonly Tree[], report: Report) => Result,
  parse: Parse = parseTrees,
): Result {
  const text = source.text.replace(/\r(?!\n)/g, "\n")
  const faults: { offset: number; message: string }[] = []
  const report: Report = (offset, message) => void faults.push({ offset, message })
  const trees = parse(text, report)
  const result = faults.length === 0 ? read(trees, report) : undefined
  if (faults.length > 0) throw new Faulty(...placedFaults(text, faults.slice(0, 100), placeFinder({ ...source, text })))
  return result as Result
}

export const parseValues = (source: Source, parse?: Parse): Values =>
  readTrees(
    source,
    (trees, report) =>
      merged(
        trees.flatMap((tree) => {
          if (tree.shape === "mapping") return [valueIn(tree, report) as Values]
          report(tree.offset, "values are a mapping of names to values")
          return []
        }),
      ),
    parse,
  )

/** A complaint leaves the text out, since it may be a password. */
function assigned(origin: string, path: readonly string[], text: string | undefined): Values {
  if (text === undefined || path.length > MAX_NESTING || path.some((step) => !/^[^[\]]+$/.test(step)))
    throw new Faulty({ file: origin, message: "must set one name, as in a.b=text; a list goes in a file, with -f" })
  return nested([path, typed(text)])
}

/** What the caster gave, weakest first: `RUNE_VALUES_a__b`, each file, and each `a.b=text`. */
export async function givenValues(files: readonly string[], assignments: readonly string[]): Promise<Values> {
  const layers = Object.entries(process.env)
    .filter(([name]) => name.startsWith(VARIABLE_PREFIX))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, text]) => assigned(name, name.slice(VARIABLE_PREFIX.length).split("__"), text))
  for (const file of files) {
    const source = await sourceAt(file)
    if (!("text" in source)) throw new Faulty(source)
    layers.push(parseValues(source))
  }
  for (const assignment of assignments) {
    const [name = "", text] = assignment.split(/=(.*)/s)
    layers.push(assigned("--set", name.trim().split("."), text))
  }
  return merged(layers)
}
