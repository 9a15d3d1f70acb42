import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import type * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import { closest, distance } from "fastest-levenshtein"

export type Path = readonly (string | number)[]

/** One fault in an input. The message continues a sentence that starts with the field's name. */
export interface Problem {
  readonly path: Path
  readonly message: string
  /** The fault is in the key at `path`, not in its value. */
  readonly atKey?: true
}

export type Decoder<Value> = (input: unknown) => Result.Result<Value, readonly Problem[]>

/** Decodes strictly and reports every fault. A struct's `unsupported` annotation lists keys to refuse by name. */
export const decoder = <Value>(schema: Schema.ConstraintDecoder<Value>): Decoder<Value> => {
  const strictly = SchemaParser.decodeUnknownResult(schema, { errors: "all", onExcessProperty: "error" })
  // Schema compiles only the lenient decoder, which drops unknown keys. If it dropped none, its answer stands.
  const leniently = SchemaParser.decodeUnknownResult(schema)
  return (input) => {
    const quick = leniently(input)
    if (Result.isSuccess(quick) && keepsKeys(input, quick.success)) return Result.succeed(quick.success)
    return Result.mapError(strictly(input), (issue) => problemsOf(issue, []))
  }
}

function keepsKeys(input: unknown, output: unknown): boolean {
  if (input === output || typeof input !== "object" || input === null) return true
  if (typeof output !== "object" || output === null) return false
  const [given, kept] = [input, output] as [Record<string, unknown>, Record<string, unknown>]
  return Object.keys(given).every((key) => Object.hasOwn(kept, key) && keepsKeys(given[key], kept[key]))
}

export const fieldName = (path: Path): string =>
  path.map((step, depth) => (typeof step === "number" ? `[${step}]` : depth === 0 ? step : `.${step}`)).join("")

export const explain = ({ path, message }: Problem): string =>
  `${path.length === 0 ? "The input" : fieldName(path)} ${message}`

const MAX_LISTED_WORDS = 50

/** Finishes a message about an unknown word with the nearest known one, and with all of them if they are few. */
export const suggest = (word: string, known: readonly string[]): string => {
  const start = word.slice(0, 64)
  const nearest = closest(start, known)
  const isNear = distance(start.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, start.length / 3)
  if (isNear) return `did you mean "${nearest}"?`
  return `the nearest is "${nearest}"${known.length > MAX_LISTED_WORDS ? "" : ` (valid: ${known.join(", ")})`}`
}

function problemsOf(issue: SchemaIssue.Issue, path: Path): Problem[] {
  switch (issue._tag) {
    case "Pointer":
      return problemsOf(issue.issue, [...path, ...(issue.path as Path)])
    case "Composite":
      return issue.issues.flatMap((inner) => problemsOf(inner, path))
    case "AnyOf":
      return issue.issues[0] ? problemsOf(issue.issues[0], path) : [{ path, message: `must be ${shapeOf(issue.ast)}` }]
    case "Encoding":
      return problemsOf(issue.issue, path)
    case "Filter": {
      const message = issue.filter.annotations?.message
      return typeof message === "string" ? [{ path, message }] : problemsOf(issue.issue, path)
    }
    case "InvalidType":
      return [{ path, message: `must be ${shapeOf(issue.ast)}` }]
    case "InvalidValue": {
      const { message = "is not valid", atKey } = issue.annotations ?? {}
      return [atKey ? { path, message, atKey: true } : { path, message }]
    }
    case "MissingKey":
      return [{ path, message: "is required" }]
    case "UnexpectedKey":
      return [{ path, message: aboutUnknownKey(String(path.at(-1)), issue.ast), atKey: true }]
    default:
      return [{ path, message: "is not valid" }]
  }
}

function aboutUnknownKey(key: string, struct: SchemaAST.AST): string {
  const unsupported = struct.annotations?.unsupported
  if (Array.isArray(unsupported) && unsupported.includes(key)) return "is not supported by this version of Runelog"
  const known = struct._tag === "Objects" ? struct.propertySignatures.map(({ name }) => String(name)) : []
  return known.length === 0 ? "is not a known field" : `is not a known field; ${suggest(key, known)}`
}

function shapeOf(ast: SchemaAST.AST): string {
  switch (ast._tag) {
    case "String":
      return "text"
    case "Number":
      return "a number"
    case "Boolean":
      return "true or false"
    case "Arrays":
      return "a list"
    case "Literal":
      return JSON.stringify(ast.literal)
    case "Union":
      return [...new Set(ast.types.map(shapeOf))].join(" or ")
    default:
      return "a mapping"
  }
}
