import * as Result from "effect/Result"
import { parseDuration } from "../core/duration.ts"
import { flawInPattern } from "./pattern.ts"
import { QueryFault, Scanner } from "./scanner.ts"
import {
  COMPARISONS,
  hasParser,
  isLineLabel,
  type LineQuery,
  type Matcher,
  MEASURES,
  type MetricQuery,
  type Query,
  type Stage,
} from "./syntax.ts"

const MAX_QUERY_CHARS = 4_096
/** Matchers and stages each. They are tried on every line without a pause. */
const MAX_TERMS = 16

const MATCH_OPS = ["=", "!=", "=~", "!~"] as const
const OTHER_STAGES = "unwrap label_format line_format pattern regexp unpack drop keep decolorize".split(" ")
const OTHER_FUNCTIONS = /^(avg|min|max|count|topk|bottomk|stddev|stdvar|sort\w*|bytes_rate|\w+_over_time)$/
const BINARY_OPS = ["+", "-", "*", "/", "%", "^", "and", "or", "unless", "!=", ...COMPARISONS]

function refuse({ next }: Scanner, what = next.text): never {
  throw new QueryFault(`${what} is not supported`, next.offset)
}

function operand(scanner: Scanner, op: string): string {
  const { text, offset } = scanner.expectKind("string", "a string in double quotes")
  const flaw = text.isWellFormed() ? op.endsWith("~") && flawInPattern(text) : "is not valid Unicode"
  if (flaw) throw new QueryFault(`this ${flaw}`, offset)
  return text
}

function checkRoom({ next }: Scanner, terms: readonly unknown[], what: string): void {
  if (terms.length === MAX_TERMS) throw new QueryFault(`this is over the limit of ${MAX_TERMS} ${what}`, next.offset)
}

/** Items with commas between them, up to and including the closing sign. */
function listOf<Item>(scanner: Scanner, closing: string, item: (label: string) => Item): Item[] {
  const items: Item[] = []
  if (scanner.accept(closing)) return items
  do {
    checkRoom(scanner, items, "labels")
    items.push(item(scanner.expectKind("word", "a label's name").text))
  } while (scanner.expect(",", closing) === ",")
  return items
}

function fieldFilter(scanner: Scanner, earlier: readonly Stage[]): Stage {
  const { text: label, offset } = scanner.expectKind("word", "json, logfmt or a field's name")
  const op = scanner.expect(...MATCH_OPS, ...COMPARISONS)
  if (!isLineLabel(label) && !hasParser({ stages: earlier }))
    throw new QueryFault(`the field ${label} needs | json or | logfmt before it`, offset)
  if (op === "=~" || op === "!~" || (scanner.next.kind === "string" && (op === "=" || op === "!=")))
    return { type: "text", label, op, value: operand(scanner, op) }
  const value = Number(scanner.next.text)
  if (scanner.next.kind !== "number" || !Number.isFinite(value)) scanner.lack("a plain number")
  scanner.take()
  return { type: "number", label, op: op === "=" ? "==" : op, value }
}

function stage(scanner: Scanner, earlier: readonly Stage[]): Stage {
  const op = scanner.accept("|=", "!=", "|~", "!~")
  if (op) return { type: "line", op, value: operand(scanner, op) }
  const isChained = scanner.expect("|", "and", ",") !== "|"
  if (scanner.sees(...OTHER_STAGES)) refuse(scanner)
  const format = isChained ? undefined : scanner.accept("json", "logfmt")
  return format ? { type: "parser", format } : fieldFilter(scanner, earlier)
}

function lineQuery(scanner: Scanner): LineQuery {
  scanner.expect("{")
  const matchers = listOf(scanner, "}", (label): Matcher => {
    const op = scanner.expect(...MATCH_OPS)
    return { label, op, value: operand(scanner, op) }
  })
  const stages: Stage[] = []
  const mayChain = (): boolean => stages.at(-1)?.type === "text" || stages.at(-1)?.type === "number"
  while (scanner.sees("|=", "!=", "|~", "!~", "|") || (mayChain() && scanner.sees("and", ","))) {
    checkRoom(scanner, stages, "filters")
    stages.push(stage(scanner, stages))
  }
  if (scanner.sees("or")) refuse(scanner)
  return { matchers, stages }
}

function measurement(scanner: Scanner): MetricQuery {
  const measure = scanner.accept(...MEASURES)
  if (!measure && scanner.next.kind === "word" && OTHER_FUNCTIONS.test(scanner.next.text)) refuse(scanner)
  if (!measure) return scanner.lack(`a selector such as {service="web"}, or one of ${MEASURES.join(", ")}`)
  scanner.expect("(")
  const lines = lineQuery(scanner)
  if (!scanner.accept("[")) scanner.lack("a filter, or a range such as [5m]")
  const rangeMs = scanner.next.kind === "number" && Math.round(parseDuration(scanner.next.text) ?? 0)
  if (!rangeMs || !Number.isSafeInteger(rangeMs)) return scanner.lack("a duration such as 5m")
  scanner.take()
  scanner.expect("]")
  scanner.expect(")")
  return { ...lines, measure, rangeMs }
}

function grouping(scanner: Scanner): string[] | undefined {
  if (scanner.sees("without")) refuse(scanner)
  if (!scanner.accept("by")) return undefined
  scanner.expect("(")
  return [...new Set(listOf(scanner, ")", String))]
}

function metricQuery(scanner: Scanner): MetricQuery {
  if (!scanner.accept("sum")) return measurement(scanner)
  const before = grouping(scanner)
  scanner.expect("(")
  const inner = measurement(scanner)
  scanner.expect(")")
  return { ...inner, by: before ?? grouping(scanner) ?? [] }
}

function whole(text: string): Query {
  if (text.length > MAX_QUERY_CHARS)
    throw new QueryFault(`the query is over the limit of ${MAX_QUERY_CHARS} characters`, MAX_QUERY_CHARS)
  const scanner = new Scanner(text)
  const isLines = scanner.sees("{")
  const query = isLines ? lineQuery(scanner) : metricQuery(scanner)
  if (scanner.sees(...BINARY_OPS)) refuse(scanner, "a binary operation")
  scanner.expectKind("end", isLines ? 'a filter such as |= "text"' : "the end")
  return query
}

export interface QueryError {
  /** Both count from one, and the column counts characters. */
  readonly line: number
  readonly column: number
  readonly message: string
}

export function parseQuery(text: string): Result.Result<Query, QueryError> {
  try {
    return Result.succeed(whole(text))
  } catch (error) {
    if (!(error instanceof QueryFault)) throw error
    const lines = text.slice(0, error.offset).split("\n")
    return Result.fail({ line: lines.length, column: [...(lines.at(-1) ?? "")].length + 1, message: error.message })
  }
}

/** The rest of a sentence whose subject is the field that holds the query. */
export const explainQueryError = ({ line, column, message }: QueryError): string =>
  `is wrong at ${line > 1 ? `line ${line}, ` : ""}column ${column}: ${message}`
