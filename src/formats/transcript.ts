import type * as SchemaAST from "effect/SchemaAST"
import { fieldName, type Path, type Problem } from "../../domain/core/decode.ts"
import type { Report } from "./fault.ts"
import { helmOffset, LOOKS_LIKE_HELM } from "./foreign.ts"
import { referenceIn } from "./placeholders.ts"
import { expanded, isSensitive } from "./secret-values.ts"
import { reshaped } from "./shapes.ts"
import { CASELESS, FOREIGN_WORDS, SPELLINGS } from "./spellings.ts"
import { isEmpty, type Mapping, type Scalar, type Tree } from "./tree.ts"

/** Where a part of the value was written, and under what name. */
interface Origin {
  readonly written: Path
  readonly key?: Scalar
  readonly tree: Tree
  readonly parent?: SchemaAST.AST
  readonly parts: Map<string | number, Origin>
}

const TRUTHS: ReadonlyMap<string, boolean> = new Map([
  ...["true", "yes", "on"].map((word) => [word, true] as const),
  ...["false", "no", "off"].map((word) => [word, false] as const),
])

export const truthOf = (tree: Tree): boolean | undefined =>
  tree.shape === "scalar" ? TRUTHS.get(tree.text.toLowerCase()) : undefined

const alternativesOf = (ast: SchemaAST.AST | undefined): readonly SchemaAST.AST[] => {
  if (ast?._tag === "Union") return ast.types.flatMap(alternativesOf)
  if (ast?._tag === "Suspend") return alternativesOf(ast.thunk())
  return ast ? [ast] : []
}

const fieldOf = (ast: SchemaAST.AST | undefined, name: string): SchemaAST.AST | undefined =>
  ast?._tag === "Objects" ? ast.propertySignatures.find((field) => field.name === name)?.type : undefined

const knows = (ast: SchemaAST.AST | undefined, name: string): boolean => {
  const unsupported = ast?.annotations?.unsupported
  return fieldOf(ast, name) !== undefined || (Array.isArray(unsupported) && unsupported.includes(name))
}

/** The field that a key stands for. */
function meaningOf(key: string, struct: SchemaAST.AST | undefined, isCaseless: boolean): string {
  if (struct?._tag !== "Objects" || knows(struct, key)) return key
  const matches = (word: string): boolean => (isCaseless ? word.toLowerCase() === key.toLowerCase() : word === key)
  const own = struct.propertySignatures.map(({ name }) => String(name)).filter(matches)
  const others = [...SPELLINGS].flatMap(([spelling, fields]) => (matches(spelling) ? fields : []))
  return [...own, ...others].find((field) => knows(struct, field)) ?? key
}

/** YAML's guess at a scalar's type gives way to what the schema expects. */
function scalarAs(scalar: Scalar, expected: readonly SchemaAST.AST[]): unknown {
  const wanted = expected.map((ast) => (ast._tag === "Literal" ? typeof ast.literal : ast._tag.toLowerCase()))
  if (typeof scalar.value !== "string" && wanted.includes(typeof scalar.value)) return scalar.value
  if (wanted.includes("string")) return scalar.text
  if (wanted.includes("number") && /^-?\d+(_\d+)*$/.test(scalar.text)) return Number(scalar.text.replaceAll("_", ""))
  return (wanted.includes("boolean") ? truthOf(scalar) : undefined) ?? scalar.value
}

const takesReferences = (written: Path, ast: SchemaAST.AST | undefined): boolean =>
  isSensitive(ast)
    ? written[0] === "data" || written[0] === "value"
    : ["env", "envFrom", "variables"].includes(String(written.at(-2)))

/** The plain value that a tree stands for under a schema, which remembers where each part came from. */
export class Transcript {
  readonly value: unknown
  readonly #root: Origin
  readonly #report: Report

  /** `ast` is the encoded side of the schema. */
  constructor(tree: Tree, ast: SchemaAST.AST, report: Report) {
    this.#report = report
    this.#root = { written: [], tree, parts: new Map() }
    this.value = this.#transcribe(this.#root, ast)
  }

  /** Reports a problem with the value at the place, and in the words, that the user wrote. */
  blame({ path, message, atKey }: Problem): void {
    const { written, key, tree, parent } = this.#nearest(path)
    const missing = path.slice(written.length)
    const isAboutKey = atKey || missing.length > 0 || isEmpty(tree) || tree.shape !== "scalar"
    const ours = atKey && FOREIGN_WORDS.get(key?.text ?? "")
    const complaint = ours && fieldOf(parent, ours) ? `is not a known field; did you mean "${ours}"?` : message
    const aside = tree.shape === "scalar" && helmOffset(tree.text) >= 0 ? `; ${LOOKS_LIKE_HELM}` : ""
    const mayBeValue = atKey && parent?._tag === "Objects" && isSensitive(parent.indexSignatures[0]?.type)
    const subject = mayBeValue
      ? `${fieldName(written.slice(0, -1))} has one that`
      : fieldName([...written, ...missing]) || "it"
    this.#report(isAboutKey && key ? key.offset : tree.offset, `${subject} ${complaint}${aside}`)
  }

  offsetOf(path: Path): number {
    const { key, tree } = this.#nearest(path)
    return (key ?? tree).offset
  }

  #nearest(path: Path): Origin {
    let origin = this.#root
    for (const step of path) {
      const part = origin.parts.get(step)
      if (!part) break
      origin = part
    }
    return origin
  }

  #transcribe(origin: Origin, ast: SchemaAST.AST | undefined): unknown {
    const { tree, written } = origin
    const expected = alternativesOf(ast)
    if (tree.shape === "mapping") {
      const struct = expected.find(({ _tag }) => _tag === "Objects")
      return this.#transcribeMapping(origin, tree, struct)
    }
    if (tree.shape === "list") {
      const list = expected.find((one) => one._tag === "Arrays")
      return tree.items.map((item, at) => {
        const part: Origin = { written: [...written, at], tree: item, parts: new Map() }
        origin.parts.set(at, part)
        return this.#transcribe(part, list?.elements[at] ?? list?.rest[0])
      })
    }
    if (tree.collection && ast && !expected.some(({ _tag }) => _tag === "String"))
      return this.#transcribe({ ...origin, tree: tree.collection }, ast)
    const source = ast && referenceIn(tree.text)
    if (source && !takesReferences(written, ast))
      this.#report(
        tree.offset,
        `${fieldName(written)} refers to a ${source}, which only env, envFrom and a secret's values can`,
      )
    if (!isSensitive(ast)) return scalarAs(tree, expected)
    // A value that starts with "#" or "&" is gone, and a key without a value may be a misplaced one.
    const isLost = isEmpty(tree) && tree.text === ""
    if (isLost)
      this.#report(tree.offset, `${fieldName(written.slice(0, -1))} has a key without a value; quote the value`)
    return expanded(tree.text, (message) => this.#report(tree.offset, `${fieldName(written)} ${message}`))
  }

  #transcribeMapping(origin: Origin, mapping: Mapping, struct: SchemaAST.AST | undefined): unknown {
    const anyKey = struct?._tag === "Objects" ? struct.indexSignatures[0]?.type : undefined
    const entries: [string, unknown][] = []
    for (const { key, value } of mapping.pairs) {
      const name = anyKey ? key.text : meaningOf(key.text, struct, CASELESS.has(origin.written.at(-2)))
      const written = [...origin.written, key.text]
      const earlier = origin.parts.get(name)?.key?.text
      if (earlier !== undefined) {
        this.#report(
          key.offset,
          `${fieldName(written)} is set twice${earlier === key.text ? "" : `, once as ${earlier}`}`,
        )
        continue
      }
      const field = fieldOf(struct, name)
      const tree = field && !isEmpty(value) ? reshaped(name, value) : value
      const part: Origin = { written, key, tree, parent: struct, parts: new Map() }
      origin.parts.set(name, part)
      if (!field || !isEmpty(value)) entries.push([name, this.#transcribe(part, field ?? anyKey)])
    }
    return Object.fromEntries(entries)
  }
}
