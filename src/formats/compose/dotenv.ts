import { placeFinder } from "../fault.ts"
import type { Source } from "../sources.ts"
import type { Findings } from "./findings.ts"
import { interpolated, type Lookup } from "./variables.ts"

const GAP = /(?:\s+|#.*)/y
const NAME = /(?:export[ \t]+)?([\p{L}\p{N}_.[\]-]+)[^\S\n]*(?:([=:])[^\S\n]*|\n|$)/uy
const REST_OF_LINE = /[^\n]*/y

const ESCAPES: Readonly<Record<string, string>> = {
  a: "\u0007",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  $: "$$",
}

const unescaped = (text: string): string =>
  text.replace(/\\(?:0([0-3][0-7]{2})|([abfnrtv$"\\]))/g, (_, octal, letter) =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[letter] ?? letter),
  )

function closingQuoteOf(text: string, opening: number): number {
  for (let at = opening + 1; at < text.length; at += text[at] === "\\" ? 2 : 1)
    if (text[at] === text[opening]) return at
  return -1
}

/**
 * Compose's own dialect, which no library has. A bare name takes its value from `lookup`, and so do references, before
 * the file's earlier lines. With `isRaw`, a value is the rest of its line as it stands.
 */
export function parseDotenv(source: Source, lookup: Lookup, findings: Findings, isRaw = false): Map<string, string> {
  const text = source.text.replace(/\r\n?/g, "\n")
  const placeAt = placeFinder({ ...source, text })
  const values = new Map<string, string>()
  let offset = 0
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = offset
    const found = pattern.exec(text)
    if (found) offset = pattern.lastIndex
    return found
  }

  function takeValue(name: string): string {
    const origin = { place: placeAt(offset), name }
    const expand = (written: string): string =>
      interpolated(written, (other) => lookup(other) ?? values.get(other), findings.listenerAt(origin))
    const quote = isRaw ? undefined : /["']/.exec(text.charAt(offset))?.[0]
    const end = quote ? closingQuoteOf(text, offset) : -1
    if (end < 0) {
      if (quote) findings.refuse(origin, "has a quote that is never closed")
      const line = take(REST_OF_LINE)?.[0] ?? ""
      return isRaw ? line : expand((line.split(" #")[0] ?? "").trimEnd())
    }
    const inner = text.slice(offset + 1, end)
    offset = end + 1
    return quote === '"'
      ? expand(unescaped(inner))
      : inner.replace(/\\[\s\S]/g, (pair) => (pair === "\\'" ? "'" : pair))
  }

  while (offset < text.length) {
    if (take(GAP)) continue
    const [, name, separator] = take(NAME) ?? []
    if (name === undefined) {
      findings.refuse({ place: placeAt(offset), name: "this line" }, "must be NAME=value, or a comment")
      take(REST_OF_LINE)
      continue
    }
    const value = separator ? takeValue(name) : lookup(name)
    if (value !== undefined) values.set(name, value)
  }
  return values
}
