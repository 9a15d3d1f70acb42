import { Composer, type CST, isAlias, isScalar, isSeq, Lexer, type ParsedNode, Parser, type YAMLError } from "yaml"
import { MAX_NESTING, MAX_REQUEST_BYTES } from "../../domain/core/limits.ts"
import { mebibytes, type Report } from "./fault.ts"
import { mask, unmask } from "./placeholders.ts"

export interface Extent {
  readonly offset: number
  /** About its size as JSON, with aliases expanded. */
  readonly bytes: number
  readonly depth: number
  /** One of the format's own, such as Compose's `!reset`. */
  readonly tag?: string
}

export interface Scalar extends Extent {
  readonly shape: "scalar"
  /** As it was typed: `1.10`, not 1.1. */
  readonly text: string
  /** What YAML takes it for. */
  readonly value: unknown
  /** What a template's value reads as where text is not allowed. */
  readonly collection?: Tree
}

export interface List extends Extent {
  readonly shape: "list"
  readonly items: readonly Tree[]
}

export interface Pair {
  readonly key: Scalar
  readonly value: Tree
}

export interface Mapping extends Extent {
  readonly shape: "mapping"
  /** Keys may repeat. */
  readonly pairs: readonly Pair[]
}

/** A YAML value with its aliases and merge keys resolved, and the offset of each part. */
export type Tree = Scalar | List | Mapping

export const isEmpty = (tree: Tree): boolean => tree.shape === "scalar" && tree.value === null

export const pairNamed = (mapping: Mapping, name: string): Pair | undefined =>
  mapping.pairs.find(({ key }) => key.text === name)

export const TOO_DEEP = `this is nested deeper than the limit of ${MAX_NESTING} levels`
const JSON_PUNCTUATION_BYTES = 3

/** Ends the reading of a file. */
class Halt extends Error {
  readonly offset: number

  constructor(offset: number, message: string) {
    super(message)
    this.offset = offset
  }
}

/** Gives what takes a scalar's place. */
export type Fill = (written: Scalar, isPlain: boolean) => Tree

/** The documents that are not empty and parse. */
export function parseTrees(
  text: string,
  report: Report,
  fill: Fill = (written) => written,
  tags: readonly string[] = [],
): Tree[] {
  const isUnknownTag = ({ code, pos }: YAMLError): boolean =>
    code === "TAG_RESOLVE_FAILED" && !tags.includes(text.slice(...pos))
  // The library's own check of unique keys takes quadratic time, and top-level keys may repeat.
  const composer = new Composer({ uniqueKeys: false, merge: false, schema: "core" })
  const builder = new TreeBuilder(fill)
  const trees: Tree[] = []
  try {
    for (const document of composer.compose(tokensOf(mask(text)))) {
      // What follows a syntax error is mostly its echo.
      const errors = [...document.errors.slice(0, 1), ...document.warnings.filter(isUnknownTag)]
      for (const error of errors) report(error.pos[0], explainSyntax(error))
      if (errors.length === 0 && document.contents) trees.push(builder.buildDocument(document.contents))
    }
    for (const error of composer.streamInfo().errors.slice(0, 1)) report(error.pos[0], explainSyntax(error))
  } catch (error) {
    if (!(error instanceof Halt)) throw error
    report(error.offset, error.message)
  }
  return trees.filter((tree) => !isEmpty(tree))
}

const SYNTAX_ADVICE: Partial<Record<YAMLError["code"], string>> = {
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote a value that contains ": "',
  MULTILINE_IMPLICIT_KEY: 'check the indentation, and that each key ends with ": "',
  TAG_RESOLVE_FAILED: 'quote a value that starts with "!"',
  TAB_AS_INDENT: "indent with spaces",
}

/** The library quotes the text at fault, which may be a secret. */
const QUOTATION = /(: |(?<=escape sequence) ).*/s

const explainSyntax = ({ code, message }: YAMLError): string =>
  [`invalid YAML: ${message.replace(QUOTATION, "")}`, SYNTAX_ADVICE[code] ?? []].flat().join("; ")

/** Stops at runaway nesting, before the parser's recursion meets it. */
function* tokensOf(text: string): Generator<CST.Token> {
  const parser = new Parser()
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme)
    // The stack also holds the document and the scalar that is being read.
    if (parser.stack.length > MAX_NESTING + 2) throw new Halt(parser.offset - lexeme.length, TOO_DEEP)
  }
  yield* parser.end()
}

export const scalar = (offset: number, text: string, value: unknown): Scalar => ({
  shape: "scalar",
  offset,
  text,
  value,
  bytes: Buffer.byteLength(text) + JSON_PUNCTUATION_BYTES,
  depth: 0,
})

export function extentOf(offset: number, parts: readonly Tree[]): Extent {
  const depth = 1 + parts.reduce((deepest, part) => Math.max(deepest, part.depth), 0)
  if (depth > MAX_NESTING) throw new Halt(offset, TOO_DEEP)
  return { offset, depth, bytes: parts.reduce((sum, part) => sum + part.bytes, JSON_PUNCTUATION_BYTES) }
}

/** An alias shares its anchor's tree, so building takes time in proportion to the text. */
class TreeBuilder {
  readonly #anchors = new Map<string, Tree>()
  readonly #fill: Fill
  #aliasedBytes = 0

  constructor(fill: Fill) {
    this.#fill = fill
  }

  buildDocument(root: ParsedNode): Tree {
    this.#anchors.clear()
    return this.#build(root)
  }

  #build(node: ParsedNode): Tree {
    const [offset] = node.range
    if (isAlias(node)) return this.#follow(node.source, offset)
    let tree: Tree
    if (isScalar(node)) tree = this.#fill(scalar(offset, unmask(node.source), node.value), node.type === "PLAIN")
    else if (isSeq(node)) {
      const items = node.items.map((item) => this.#build(item as ParsedNode))
      tree = { shape: "list", items, ...extentOf(offset, items) }
    } else {
      const pairs = this.#pairsOf(node.items)
      const parts = pairs.flatMap(({ key, value }) => [key, value])
      tree = { shape: "mapping", pairs, ...extentOf(offset, parts) }
    }
    if (node.tag?.startsWith("!")) tree = { ...tree, tag: node.tag }
    if (node.anchor) this.#anchors.set(node.anchor, tree)
    return tree
  }

  #follow(anchor: string, offset: number): Tree {
    const tree = this.#anchors.get(anchor)
    if (!tree)
      throw new Halt(offset, 'no anchor of this name comes before this alias; quote a value that starts with "*"')
    this.#aliasedBytes += tree.bytes
    if (this.#aliasedBytes > MAX_REQUEST_BYTES)
      throw new Halt(offset, `aliases expand this file past the limit of ${mebibytes(MAX_REQUEST_BYTES)} per cast file`)
    return tree
  }

  /** A mapping's own keys win over merged ones, and an earlier merged mapping over a later one. */
  #pairsOf(items: readonly { key: ParsedNode; value: ParsedNode | null }[]): Pair[] {
    const pairs: Pair[] = []
    const merged: Tree[] = []
    for (const item of items) {
      const key = this.#build(item.key)
      if (key.shape !== "scalar") throw new Halt(key.offset, 'a key must be text; quote a value that starts with "{{"')
      const value = item.value ? this.#build(item.value) : scalar(key.offset, "", null)
      if (key.text === "<<" && isScalar(item.key) && item.key.type === "PLAIN") merged.push(value)
      else pairs.push({ key, value })
    }
    const taken = new Set(pairs.map(({ key }) => key.text))
    for (const source of merged.flatMap((one) => (one.shape === "list" ? one.items : [one]))) {
      if (source.shape !== "mapping") throw new Halt(source.offset, '"<<" takes a mapping, or a list of mappings')
      const inherited = source.pairs.filter(({ key }) => !taken.has(key.text))
      for (const pair of inherited) {
        taken.add(pair.key.text)
        pairs.push(pair)
      }
    }
    return pairs
  }
}
