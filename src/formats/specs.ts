import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { CASTABLE_KINDS } from "../../domain/commands.ts"
import type { SecretView } from "../../domain/config/kind.ts"
import { type Decoder, decoder, type Problem } from "../../domain/core/decode.ts"
import { REDACTED } from "../../domain/core/fields.ts"
import { withoutVip } from "../../domain/network/discovery-spec.ts"
import type { RegistryAuth } from "../../domain/registry/auth-spec.ts"
import { redacted } from "./secret-values.ts"

export interface Spec {
  readonly name: string
  readonly namespace?: string
}

/** A castable kind, as files see it. */
export interface SpecKind {
  readonly name: string
  readonly plural: string
  readonly namespaced: boolean
  readonly fields: readonly string[]
  /** The shape of a spec as it is written. */
  readonly ast: SchemaAST.AST
  readonly decode: Decoder<Spec>
}

type SpecSchema = Schema.Struct<Schema.Struct.Fields>

const decoderOf = (schema: Schema.Constraint): Decoder<Spec> => decoder(schema as Schema.ConstraintDecoder<Spec>)

/**
 * A schema checks between fields only once each field is right. To list those faults in the same run, the sound fields
 * are checked again on their own, and what is then said about the others is dropped.
 */
function thoroughDecoder(schema: SpecSchema): Decoder<Spec> {
  const decode = decoderOf(schema)
  const decodePart = decoderOf(
    schema.mapFields((fields) => Record.map(fields, (field) => Schema.optionalKey(field)), {
      unsafePreserveChecks: true,
    }),
  )
  return (input) =>
    Result.mapError(decode(input), (problems) => {
      const faulty = new Set(problems.map(({ path }) => path[0]))
      const sound = Object.entries(input as object).filter(([key]) => !faulty.has(key))
      const absent = Object.keys(schema.fields).filter((key) => faulty.has(key) && key in (input as object))
      const isNews = ({ path, message }: Problem): boolean =>
        !faulty.has(path[0]) && !absent.some((key) => message.split(/\W/).includes(key))
      const rest = decodePart(Object.fromEntries(sound))
      return [...problems, ...(Result.isFailure(rest) ? rest.failure.filter(isNews) : [])]
    })
}

export const SPEC_KINDS: readonly SpecKind[] = CASTABLE_KINDS.map(({ name, plural, namespaced, cast }) => ({
  name,
  plural,
  namespaced,
  fields: Object.keys(cast.spec.fields),
  ast: SchemaAST.toEncoded(cast.spec.ast),
  decode: thoroughDecoder(cast.spec),
}))

/** Marks the password or token that a view leaves out. */
function marked(auth: RegistryAuth): RegistryAuth {
  if (auth.fromSecret !== undefined || auth.helper !== undefined || auth.type === "ecr") return auth
  return { ...auth, [auth.username === undefined ? "token" : "password"]: REDACTED }
}

interface Authenticating {
  readonly auth?: RegistryAuth
  readonly registry?: Authenticating
  readonly template?: Authenticating
}

function withMarks(spec: Authenticating): Authenticating {
  const { auth, registry, template } = spec
  if (auth) return { ...spec, auth: marked(auth) }
  if (registry?.auth) return { ...spec, registry: withMarks(registry) }
  return template ? { ...spec, template: withMarks(template) } : spec
}

/** The part of an object from the API that can be cast again. A cast refuses each mark until its value is filled in. */
export function specIn(kind: SpecKind, view: object): object {
  const spec = withoutVip(Object.fromEntries(Object.entries(view).filter(([key]) => kind.fields.includes(key))))
  if (kind.name !== "secret" || "engine" in spec) return withMarks(spec)
  return { ...spec, data: Object.fromEntries((view as SecretView).dataKeys.map((key) => [key, REDACTED])) }
}

/** A spec to print. */
export function withoutValues(plural: string, spec: Spec): Spec {
  const marked = CASTABLE_KINDS.find((kind) => kind.plural === plural)?.seal?.(spec, () => REDACTED) ?? spec
  return redacted(marked, SPEC_KINDS.find((kind) => kind.plural === plural)?.ast) as Spec
}
