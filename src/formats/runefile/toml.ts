import { parse, TomlError } from "smol-toml"
import type { Path } from "../../../domain/core/decode.ts"
import { MAX_NESTING } from "../../../domain/core/limits.ts"
import type { Report } from "../fault.ts"
import { extentOf, scalar, TOO_DEEP, type Tree } from "../tree.ts"

const isTable = (value: unknown): value is object => typeof value === "object" && !(value instanceof Date)

const partsOf = (value: unknown): [string | number, unknown][] =>
  Array.isArray(value) ? [...value.entries()] : isTable(value) ? Object.entries(value) : []

function tryParse(text: string): object | TomlError {
  try {
    return parse(text, { maxDepth: MAX_NESTING })
  } catch (error) {
    if (error instanceof TomlError) return error
    throw error
  }
}

const nestsPast = (value: unknown, levels: number): boolean =>
  isTable(value) && (levels === 0 || partsOf(value).some(([, part]) => nestsPast(part, levels - 1)))

/** The parser gives no positions. But each statement of a valid file parses alone, which shows what it defines. */
function offsetsIn(text: string): Map<string, number> {
  const offsets = new Map<string, number>()
  const lastTables = new Map<string, number>()
  let table: Path = []
  let start = 0
  for (const { index: end } of text.matchAll(/(?<=\n)|$/g)) {
    const statement = text.slice(start, end)
    const value = tryParse(statement)
    if (value instanceof TomlError) continue
    const isHeader = statement.trimStart().startsWith("[")
    let cursor = 0
    const visit = (parent: Path, part: unknown): void => {
      if (isHeader) table = parent
      for (const [step, inner] of partsOf(part)) {
        if (typeof step === "string") cursor = Math.max(cursor, statement.indexOf(step, cursor))
        // `[[a]]` adds a table to its list, and `[a.b]` then means that table's `b`.
        const addsTable = isHeader && step === 0
        if (addsTable) lastTables.set(JSON.stringify(parent), (lastTables.get(JSON.stringify(parent)) ?? -1) + 1)
        const last = isHeader ? lastTables.get(JSON.stringify(parent)) : undefined
        const path = last === undefined ? [...parent, step] : addsTable ? [...parent, last] : [...parent, last, step]
        if (!offsets.has(JSON.stringify(path))) offsets.set(JSON.stringify(path), start + cursor)
        visit(path, inner)
      }
    }
    visit(isHeader ? [] : table, value)
    start = end
  }
  return offsets
}

/** A value has the offset of its key. */
export function parseToml(text: string, report: Report): Tree[] {
  const root = tryParse(text)
  if (root instanceof TomlError) {
    const lineStart = text.split("\n", root.line - 1).reduce((sum, line) => sum + line.length + 1, 0)
    // The rest of the message quotes lines, which may hold a password.
    report(
      lineStart + root.column - 1,
      root.message.split("\n")[0]?.replace(/^Invalid TOML document/, "invalid TOML") ?? "",
    )
    return []
  }
  if (nestsPast(root, MAX_NESTING)) {
    report(0, TOO_DEEP)
    return []
  }
  const offsets = offsetsIn(text)
  function build(value: unknown, path: Path): Tree {
    const offset = offsets.get(JSON.stringify(path)) ?? 0
    if (!isTable(value)) return scalar(offset, String(value), value)
    const pairs = partsOf(value).map(([step, inner]) => {
      const tree = build(inner, [...path, step])
      return { key: scalar(tree.offset, String(step), step), value: tree }
    })
    const items = pairs.map((pair) => pair.value)
    const extent = extentOf(offset, items)
    return Array.isArray(value) ? { shape: "list", items, ...extent } : { shape: "mapping", pairs, ...extent }
  }
  return [build(root, [])]
}
