import * as Result from "effect/Result"
import { RE2JS } from "re2js"
import type { Matcher } from "./syntax.ts"

const MAX_PATTERN_CHARS = 256
const MAX_PATTERN_STEPS = 500

/** Why a user's regular expression is refused, as the rest of a sentence. */
export function flawInPattern(pattern: string): string | undefined {
  if (pattern.length > MAX_PATTERN_CHARS) return `is over the limit of ${MAX_PATTERN_CHARS} characters`
  const compiled = Result.try(() => RE2JS.compile(pattern))
  if (Result.isFailure(compiled)) return `is not an RE2 expression (${(compiled.failure as Error).message})`
  return compiled.success.programSize() > MAX_PATTERN_STEPS ? "repeats too much to be matched quickly" : undefined
}

export function testOf({ op, value }: Matcher): (text: string) => boolean {
  if (op === "=" || op === "!=") return (text) => (text === value) === (op === "=")
  const expression = RE2JS.compile(value)
  return (text) => expression.testExact(text) === (op === "=~")
}
