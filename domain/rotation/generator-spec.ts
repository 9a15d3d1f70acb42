import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { KEY_PATTERN, KEY_RULE } from "../config/reference-spec.ts"
import { decoder, explain, suggest } from "../core/decode.ts"
import { parseDuration } from "../core/duration.ts"
import { Choice, Name, rule, Whole, withDefault } from "../core/fields.ts"
import type { EngineConfig, SecretEngine } from "./rotation-spec.ts"

const Key = Schema.String.check(
  Schema.isPattern(KEY_PATTERN, { message: KEY_RULE }),
  rule((key: string) => key !== "__proto__" && key !== "toJSON", KEY_RULE),
)
const commonName = Schema.optionalKey(
  Schema.String.check(Schema.isPattern(/^[\w*][\w .*@-]{0,63}$/, { message: "must be a name of up to 64 characters" })),
)
const Host = Schema.String.check(
  Schema.isPattern(/^[\w*:][\w.:-]{0,252}$/, { message: "must be a host name or an address" }),
)

/** The built-in engine's roles, and what each can be told. */
const GENERATORS = {
  password: Schema.Struct({
    key: withDefault(Key, "password"),
    length: withDefault(Whole(12, 1_024), 32),
    symbols: withDefault(Schema.Boolean, false),
  }),
  key: Schema.Struct({
    key: withDefault(Key, "key"),
    bytes: withDefault(Whole(16, 4_096), 32),
    encoding: withDefault(Choice("base64", "hex", "raw"), "base64"),
  }),
  keypair: Schema.Struct({ algorithm: withDefault(Choice("ed25519", "ecdsa", "rsa"), "ed25519") }),
  ca: Schema.Struct({ commonName }),
  certificate: Schema.Struct({
    commonName,
    hosts: withDefault(Schema.Array(Host).check(Schema.isMaxLength(100, { message: "must have at most 100" })), []),
    validFor: withDefault(
      Schema.String.check(
        rule((text: string) => {
          const minutes = (parseDuration(text) ?? 0) / 60_000
          return minutes >= 1 && minutes <= 3_650 * 24 * 60
        }, "must be a duration from 1m to 3650d"),
      ),
      "90d",
    ),
    /** A secret in the same namespace, of the role `ca`. */
    issuer: Schema.optionalKey(Name),
  }),
}

type Role = keyof typeof GENERATORS
export type Recipe = { [One in Role]: { readonly role: One } & (typeof GENERATORS)[One]["Type"] }[Role]

const ROLES = Object.keys(GENERATORS) as readonly Role[]

const defaultsFor = (role: Role, config: EngineConfig): EngineConfig =>
  Object.fromEntries(Object.entries(config).filter(([key]) => Object.hasOwn(GENERATORS[role].fields, key)))

function decoded(role: Role, config: EngineConfig, path: readonly string[]): Result.Result<Recipe, string> {
  return Result.mapBoth(decoder(GENERATORS[role] as Schema.ConstraintDecoder<object>)(config), {
    onSuccess: (fields) => ({ role, ...fields }) as Recipe,
    onFailure: (problems) => problems.map((one) => explain({ ...one, path: [...path, ...one.path] })).join("; "),
  })
}

/** What a secret asks of a built-in engine, whose own config gives defaults. */
export function recipeOf(
  { role = "password", config }: SecretEngine,
  defaults: EngineConfig = {},
): Result.Result<Recipe, string> {
  const known = ROLES.find((one) => one === role)
  if (!known) return Result.fail(`engine.role is not a role of a built-in engine; ${suggest(role, ROLES)}`)
  return decoded(known, { ...defaultsFor(known, defaults), ...config }, ["engine", "config"])
}

/** Why a config cannot be a built-in engine's, if it cannot. */
export function faultInDefaults(config: EngineConfig = {}): string | undefined {
  const known = [...new Set(ROLES.flatMap((role) => Object.keys(GENERATORS[role].fields)))]
  const stray = Object.keys(config).find((key) => !known.includes(key))
  if (stray) return `config.${stray} is not a setting of a built-in engine; ${suggest(stray, known)}`
  return ROLES.map((role) => decoded(role, defaultsFor(role, config), ["config"])).find(Result.isFailure)?.failure
}
