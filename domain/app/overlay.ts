import { parse as parseToml } from "smol-toml"
import { isAlias, isMap, isScalar, isSeq, type Node, parseDocument, type Scalar } from "yaml"
import { MAX_NESTING } from "../core/limits.ts"
import type { TextFormat } from "./field-spec.ts"
import { quoted, spliced, VARIABLE } from "./shell.ts"

/** One key of a text that is laid over a config file. Each part is a word for `sh`. */
export interface Branch {
  readonly key: string
  /** The key as the format writes it. */
  readonly written: string
  /** Its keys, or its value on one line. */
  readonly content: readonly Branch[] | string
}

/** A variable is read as this number, which every format takes both inside a string and alone. */
const STAND_IN = /7(\d{4})0918273645/
const standInFor = (position: number): string => `7${String(position).padStart(4, "0")}0918273645`

/** Spells what has been parsed for `sh`, with the variables back in it. The functions are those of merge.sh. */
class Speller {
  readonly #names: string[] = []

  mask(text: string): string {
    return text.replace(new RegExp(VARIABLE, "g"), (_, name: string) => {
      if (!this.#names.includes(name)) this.#names.push(name)
      return standInFor(this.#names.indexOf(name))
    })
  }

  word(text: string, filter: "raw" | "in_string" | "in_line" = "raw"): string {
    return spliced(text, STAND_IN, (digits) => {
      const name = this.#names[Number(digits)]
      return name ? `"$(${filter} ${name})"` : standInFor(Number(digits))
    })
  }

  string(text: string): string {
    return this.word(JSON.stringify(text), "in_string")
  }

  /** A number, a truth or a date. If a variable stood for it, the value decides what it is. */
  bare(text: string): string {
    return STAND_IN.test(text) ? `"$(alone ${this.word(text)})"` : quoted(text)
  }
}

const enclosed = (opening: string, words: readonly string[], closing: string): string =>
  `'${opening}'${words.join("', '")}'${closing}'`

const inline = (content: Branch["content"], equals: string): string =>
  typeof content === "string"
    ? content
    : enclosed(
        "{",
        content.map((branch) => `${branch.written}'${equals}'${inline(branch.content, equals)}`),
        "}",
      )

function fromYaml(text: string, speller: Speller, isJson: boolean): Branch["content"] {
  if (isJson) JSON.parse(text)
  const document = parseDocument(text, { uniqueKeys: false, merge: true })
  if (document.errors[0]) throw document.errors[0]
  // It refuses aliases that expand too far.
  document.toJS()
  const scalar = ({ type, source = "", value }: Scalar): string => {
    const isBare = typeof value !== "string" || (/^[\w/][\w./+-]*$/.test(source) && !STAND_IN.test(source))
    return type === "PLAIN" && isBare ? speller.bare(source || "null") : speller.string(source)
  }
  function contentOf(node: unknown, depth: number): Branch["content"] {
    if (depth > MAX_NESTING) throw new Error("too deep")
    if (isAlias(node)) return contentOf(node.resolve(document), depth + 1)
    if (isScalar(node)) return scalar(node)
    if (isSeq(node))
      return enclosed(
        "[",
        node.items.map((item) => inline(contentOf(item, depth + 1), ": ")),
        "]",
      )
    if (!isMap<Node>(node)) return quoted("null")
    const [inherited, own]: [Branch[], Branch[]] = [[], []]
    for (const { key, value } of node.items) {
      if (!isScalar(key)) throw new Error("a key must be text")
      if (key.source === "<<" && key.type === "PLAIN")
        for (const source of isSeq(value) ? value.items : [value]) inherited.unshift(...branchesIn(source, depth))
      else own.push({ key: speller.word(key.source ?? ""), written: scalar(key), content: contentOf(value, depth + 1) })
    }
    return lastOfEach([...inherited, ...own])
  }
  const branchesIn = (node: unknown, depth: number): Branch[] =>
    [contentOf(node, depth + 1)].flat().filter((one) => typeof one !== "string")
  return document.contents ? contentOf(document.contents, 0) : []
}

const lastOfEach = (branches: readonly Branch[]): Branch[] => [
  ...new Map(branches.map((branch) => [branch.key, branch])).values(),
]

function floatText(value: number): string {
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "inf").toLowerCase()
  return String(value).replace(/^-?\d+$/, "$&.0")
}

function fromToml(value: unknown, speller: Speller): Branch["content"] {
  if (typeof value === "string") return speller.string(value)
  if (typeof value !== "object") return speller.bare(typeof value === "number" ? floatText(value) : String(value))
  if (value instanceof Date) return quoted(value.toISOString())
  if (Array.isArray(value))
    return enclosed(
      "[",
      value.map((item) => inline(fromToml(item, speller), " = ")),
      "]",
    )
  return Object.entries(value ?? {}).map(([key, inner]) => ({
    key: speller.word(key),
    written: /^[\w-]+$/.test(key) && !STAND_IN.test(key) ? quoted(key) : speller.string(key),
    content: fromToml(inner, speller),
  }))
}

const lineBranch = (key: string, line: string, speller: Speller): Branch => ({
  key: speller.word(key),
  written: "''",
  content: speller.word(line, "in_line"),
})

function fromIni(text: string, speller: Speller): Branch[] {
  const sections = new Map<string, Branch[]>([["", []]])
  let section = ""
  for (const [at, line] of text.split("\n").entries()) {
    const trimmed = line.trim()
    if (/^([#;]|$)/.test(trimmed)) continue
    const [, title, key] = /^(?:\[([^\]]+)\]\s*(?:[#;]|$)|([^[=:][^=:]*)[=:])/.exec(trimmed) ?? []
    if (key) sections.get(section)?.push(lineBranch(key.trim(), trimmed, speller))
    else if (!title) throw Object.assign(new Error("not a section or a key"), { line: at + 1 })
    else {
      section = `[${title.trim()}]`
      sections.set(section, sections.get(section) ?? [])
    }
  }
  return [...sections].flatMap(([title, lines]) => {
    const [key, content] = [speller.word(title, "in_line"), lastOfEach(lines)]
    return title ? [{ key, written: key, content }] : content
  })
}

function fromProperties(text: string, speller: Speller): Branch[] {
  const branches: Branch[] = []
  for (const [line] of text.matchAll(/[#!].*|(?=\S)(?:\\[\s\S]|[^\\\n])+/g)) {
    if (/^[#!]/.test(line)) continue
    if (/\\u(?![\da-fA-F]{4})/.test(line.replaceAll("\\\\", ""))) throw new Error("a malformed escape")
    branches.push(lineBranch(/^(?:\\.|[^\s=:\\])*/.exec(line)?.[0] ?? "", line, speller))
  }
  return lastOfEach(branches)
}

const READERS: Readonly<Record<TextFormat, (text: string, speller: Speller) => Branch["content"]>> = {
  json: (text, speller) => fromYaml(text, speller, true),
  yaml: (text, speller) => fromYaml(text, speller, false),
  toml: (text, speller) => fromToml(parseToml(text, { integersAsBigInt: true, maxDepth: MAX_NESTING }), speller),
  ini: fromIni,
  properties: fromProperties,
}

export const TEXT_FORMATS = Object.keys(READERS) as readonly TextFormat[]

export interface Reading {
  /** Absent unless the text is a mapping. */
  readonly branches?: readonly Branch[]
  /** A parser's own message is left out, since it quotes the text. */
  readonly complaint?: string
}

export function readOverlay(text: string, format: TextFormat): Reading {
  const speller = new Speller()
  try {
    const content = READERS[format](speller.mask(text.replace(/^\uFEFF/, "").replace(/\r\n/g, "\n")), speller)
    return typeof content === "string" ? {} : { branches: content }
  } catch (error) {
    const { linePos, line = linePos?.[0]?.line } = error as { line?: number; linePos?: { line: number }[] }
    const name = format === "properties" ? "Java properties" : format.toUpperCase()
    return { complaint: `must be valid ${name}${line ? `, which line ${line} is not` : ""}` }
  }
}

/** The calls that tell merge.sh the overlay. Each names its parent by the count of calls up to that one. */
export function callsFor(root: readonly Branch[]): string[] {
  const calls: string[] = []
  function tell(branches: readonly Branch[], parent: number): void {
    for (const { key, written, content } of branches) {
      const own = calls.push(`branch ${parent} ${key} ${written} ${typeof content === "string" ? content : "''"}`)
      if (typeof content !== "string") tell(content, own)
    }
  }
  tell(root, 0)
  return calls
}
