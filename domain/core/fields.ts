import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"
import * as SchemaIssue from "effect/SchemaIssue"
import { parseDuration } from "./duration.ts"

export const rule = <Value>(
  holds: (value: Value) => boolean,
  message: string,
): ReturnType<typeof Schema.makeFilter<Value>> => Schema.makeFilter<Value>((value) => holds(value) || message)

export const withDefault = <S extends Schema.Constraint>(
  schema: S,
  value: S["Encoded"],
): Schema.withDecodingDefaultKey<S> => Schema.withDecodingDefaultKey<S>(Effect.succeed(value))(schema)

/** The log's encoding would alter a lone surrogate, and no process can be given a NUL. */
const isStorable = (text: string): boolean => text.isWellFormed() && !text.includes("\u0000")

export const Text = Schema.String.check(rule(isStorable, "must be valid Unicode text without NUL characters"))

export const NonEmptyText = Text.check(Schema.isNonEmpty({ message: "must not be empty" }))

export const Name = Schema.String.check(
  Schema.isPattern(/^(?=.{1,63}$)[a-z0-9]+(-[a-z0-9]+)*$/, {
    message: "must be 1 to 63 lower-case letters, digits and single hyphens, with no hyphen at either end",
  }),
)

export const Whole = (minimum: number, maximum: number): Schema.Number => {
  const message = `must be a whole number from ${minimum} to ${maximum.toLocaleString("en-US")}`
  // The log's encoding would turn -0 into 0.
  const inRange = (value: number): boolean =>
    Number.isInteger(value) && value >= minimum && value <= maximum && !Object.is(value, -0)
  return Schema.Number.check(
    Schema.makeFilter((value: number) => inRange(value) || message, {
      toJsonSchema: () => ({ type: "integer", minimum, maximum }),
    }),
  )
}

export const Natural = Whole(0, Number.MAX_SAFE_INTEGER)
export const Port = Whole(1, 65_535)

/** One of a few words, in any letter case. */
export const Choice = <const Words extends readonly string[]>(
  ...words: Words
): Schema.decodeTo<Schema.Literals<Words>, Schema.String> => {
  const canonical = new Map(words.map((word) => [word.toLowerCase(), word]))
  return Schema.String.annotate({ description: `One of: ${words.join(", ")}` }).pipe(
    Schema.decodeTo(Schema.Literals(words), {
      decode: SchemaGetter.transform((text: string): Words[number] => canonical.get(text.toLowerCase()) ?? text),
      encode: SchemaGetter.passthrough({ strict: false }),
    }),
  )
}

/** The log's encoding would rename the first and call the second. */
const RESERVED_KEYS = ["__proto__", "toJSON"]

/** A map whose keys are checked too. */
export const MapOf = <Value extends Schema.Constraint>(
  key: RegExp,
  message: string,
  value: Value,
): Schema.$Record<Schema.String, Value> =>
  Schema.Record(Schema.String, value).check(
    Schema.makeFilter((map: object) =>
      Object.keys(map)
        .filter((name) => RESERVED_KEYS.includes(name) || !key.test(name))
        .map((name) => ({ path: [name], issue: new SchemaIssue.InvalidValue({ message, atKey: true }) })),
    ),
  )

export const Labels = MapOf(
  /^[A-Za-z0-9]([\w./-]{0,251}[A-Za-z0-9])?$/,
  "is not a label name: use letters, digits, '.', '_', '-' and '/'",
  Text,
)
export type Labels = typeof Labels.Type

/** Addresses a namespaced resource in a command. */
export const RefFields = { namespace: withDefault(Name, "default"), name: Name }

/** Refuses a write unless the resource is at this generation. Zero means that it must not exist. */
export const ConditionFields = { ifGeneration: Schema.optionalKey(Natural) }

/** Starts a workload afresh from its tag, even if its spec is unchanged. */
export const ForceFields = { force: Schema.optionalKey(Schema.Boolean) }

export const Seconds = (minimum = 0): Schema.Number => Whole(minimum, 30 * 24 * 3600)

export const Duration = Schema.String.check(
  rule((text: string) => parseDuration(text) !== undefined, "must be a duration, such as 90s, 5m or 1h30m"),
)

export const AbsolutePath = Text.check(rule((path: string) => path.startsWith("/"), "must be an absolute path"))

export const AccountId = Whole(0, 2 ** 31 - 1)

export const Mode = Schema.String.check(
  Schema.isPattern(/^0?[0-3]?[0-7]{3}$/, { message: "must be a mode, such as 0750" }),
)

/** What is shown in place of a sensitive value. */
export const REDACTED = "<redacted>"

export const isNoMark = rule(
  (text: string) => !text.includes(REDACTED),
  `has ${REDACTED}, which is only a mark for a value that was not shown; give the value`,
)

/** Text that admission seals, so that the log holds only an opaque box. Equal text under one name seals equally. */
export const Sensitive = Schema.String.annotate({ sensitive: true }).check(
  rule((text: string) => text.isWellFormed(), "must be valid Unicode text"),
  rule((text: string) => text !== REDACTED, "is only a mark for a value that was not shown; give the value"),
)

/** Collects the faults that lie between the fields of a struct. */
export type Fault = (issue: string, ...path: readonly PropertyKey[]) => void

export const between = <Value>(
  inspect: (value: Value, fault: Fault) => void,
): ReturnType<typeof Schema.makeFilter<Value>> =>
  Schema.makeFilter<Value>((value) => {
    const faults: Schema.FilterIssue[] = []
    inspect(value, (issue, ...path) => void faults.push({ path, issue }))
    return faults
  })

/** Says whether it has been given the same value before. */
export function repeatFinder(): (value: string) => boolean {
  const seen = new Set<string>()
  return (value) => seen.size === seen.add(value).size
}
