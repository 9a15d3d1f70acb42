import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"
import { type Decoder, decoder, explain, type Problem as Fault, fieldName } from "../../domain/core/decode.ts"
import { MAX_NESTING } from "../../domain/core/limits.ts"
import { type Problem, problem } from "../contract/problem.ts"

const MAX_LISTED_FAULTS = 100
const MAX_FAULT_LENGTH = 500

const utf8 = new TextDecoder("utf-8", { fatal: true })

export const invalidField = (field: string, message: string): Problem =>
  problem("Invalid", `${field} ${message}`, { field })

export const tooLarge = (what: string, limit: string): Problem =>
  problem("TooLarge", `${what} is over the limit of ${limit}.`)

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value)

const nestsPast = (value: unknown, levels: number): boolean =>
  typeof value === "object" &&
  value !== null &&
  (levels === 0 || Object.values(value).some((inner) => nestsPast(inner, levels - 1)))

function invalid(input: unknown, faults: readonly Fault[]): Problem {
  // No schema is as deep as the limit, so only an input that failed can be past it.
  if (nestsPast(input, MAX_NESTING))
    return problem("Invalid", `The input is over the limit of ${MAX_NESTING} levels of nesting.`)
  const errors = faults.slice(0, MAX_LISTED_FAULTS).map((fault) => ({
    field: fieldName(fault.path).slice(0, MAX_FAULT_LENGTH),
    detail: explain(fault).slice(0, MAX_FAULT_LENGTH),
  }))
  return problem("Invalid", errors.map(({ detail }) => detail).join("\n"), { field: errors[0]?.field, errors })
}

export const decodeWith = <Value>(decode: Decoder<Value>, input: unknown): Result.Result<Value, Problem> =>
  Result.mapError(decode(input), (faults) => invalid(input, faults))

/** Any content type is read as JSON, and no body as an empty object. The parser's message could quote a secret. */
export const parseJson = (body: Uint8Array | undefined): Effect.Effect<unknown, Problem> =>
  Effect.try({
    try: (): unknown => (body?.length ? JSON.parse(utf8.decode(body)) : {}),
    catch: () => problem("Invalid", "The body is not valid JSON in UTF-8."),
  })

export function reader<Value>(
  schema: Schema.ConstraintDecoder<Value>,
): (input: unknown) => Effect.Effect<Value, Problem> {
  const decode = decoder(schema)
  return (input) => Effect.fromResult(decodeWith(decode, input))
}

export function bodyReader<Value>(
  schema: Schema.ConstraintDecoder<Value>,
): (body: Uint8Array | undefined) => Effect.Effect<Value, Problem> {
  const read = reader(schema)
  return (body) => Effect.flatMap(parseJson(body), read)
}

/** `?stale`, `?stale=true` or `?stale=1`. */
export const Flag = Schema.optionalKey(
  Schema.Literals(["", "true", "1", "false", "0"]).pipe(
    Schema.decodeTo(Schema.Boolean, {
      decode: SchemaGetter.transform((text) => text !== "false" && text !== "0"),
      encode: SchemaGetter.transform((flag) => (flag ? "true" : "false")),
    }),
  ),
)

export const Count = (range: Schema.Number): Schema.optionalKey<Schema.decodeTo<Schema.Number, Schema.String>> =>
  Schema.optionalKey(
    Schema.String.pipe(Schema.decodeTo(range, { decode: SchemaGetter.Number(), encode: SchemaGetter.String() })),
  )
