import * as Schema from "effect/Schema"
import { type Envelope, keyOf, type Ref } from "../core/envelope.ts"
import { between, Choice, Labels, MapOf, RefFields, rule, Sensitive, Text, withDefault } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"
import { attentionDueAt, type Dynamic, RotationPolicy, SecretEngine } from "../rotation/rotation-spec.ts"
import { type ConfigKind, hasSoundReferences, KEY_PATTERN, KEY_RULE } from "./reference-spec.ts"

/** Versions kept for `versions` and `rollback`. */
export const VERSIONS_KEPT = 10

/** Each is sealed and opened on its own, which must not hold up a server. */
export const MAX_SECRET_KEYS = 500

const fewKeys = Schema.isMaxProperties(MAX_SECRET_KEYS, { message: `must have at most ${MAX_SECRET_KEYS} keys` })

export const SecretData = MapOf(KEY_PATTERN, KEY_RULE, Sensitive.check(hasSoundReferences)).check(fewKeys)
export const ConfigmapData = MapOf(KEY_PATTERN, KEY_RULE, Text)

function isBase64(text: string): boolean {
  const digits = text.replace(/\s+/g, "").replace(/==?$/, "")
  return digits.length % 4 !== 1 && !/[^A-Za-z0-9+/]/.test(digits)
}

const Base64 = Sensitive.check(rule(isBase64, "must be base64"))

const isEmpty = (data: object | undefined): boolean => Object.keys(data ?? {}).length === 0

/** Admission folds `value`, `valueBase64` and `dataBase64` into `data`, and seals that. */
export const SecretSpec = Schema.Struct({
  ...RefFields,
  labels: Schema.optionalKey(Labels),
  type: withDefault(Choice("static", "dynamic"), "static"),
  data: Schema.optionalKey(SecretData),
  dataBase64: Schema.optionalKey(MapOf(KEY_PATTERN, KEY_RULE, Base64).check(fewKeys)),
  value: Schema.optionalKey(Sensitive.check(hasSoundReferences)),
  valueBase64: Schema.optionalKey(Base64),
  engine: Schema.optionalKey(SecretEngine),
  rotation: Schema.optionalKey(RotationPolicy),
}).check(
  between(({ type, data, dataBase64, value, valueBase64, engine, rotation }, fault) => {
    const keys = [...Object.keys(data ?? {}), ...Object.keys(dataBase64 ?? {})]
    for (const single of [value, valueBase64]) if (single !== undefined) keys.push("value")
    if (type === "dynamic") {
      if (!engine) fault("is required when type is dynamic", "engine")
      if (keys.length > 0) fault("cannot be dynamic when values are given: its engine makes them", "type")
    } else if (engine || rotation) fault("must be dynamic for an engine or a rotation", "type")
    else if (keys.length === 0) fault("must have at least one key, unless value or valueBase64 is given", "data")
    if (new Set(keys).size < keys.length) fault("sets a key that value, valueBase64 or dataBase64 sets too", "data")
  }),
)
export type SecretSpec = typeof SecretSpec.Type

export const ConfigmapSpec = Schema.Struct({
  ...RefFields,
  labels: Schema.optionalKey(Labels),
  data: ConfigmapData,
}).check(between(({ data }, fault) => isEmpty(data) && fault("must have at least one key", "data")))
export type ConfigmapSpec = typeof ConfigmapSpec.Type

export type Data = Readonly<Record<string, string>>

/** A secret or a configmap: they differ only in that a secret's values are sealed. Its generation is its version. */
export interface Config extends Envelope {
  readonly labels: Labels
  readonly data: Data
  readonly dynamic?: Dynamic
}

export interface ConfigVersion {
  readonly configId: string
  readonly version: number
  readonly index: number
  readonly createdAt: number
  readonly data: Data
}

export type ConfigEvent = ConfigChange | (Ref & { type: "SecretRevealed"; version: number })

type ConfigChange = Ref & { kind: ConfigKind } & (
    | { type: "ConfigCreated"; id: string; labels: Labels; data: Data }
    | { type: "ConfigRelabelled"; labels: Labels }
    /** A new version, with these keys put and those taken out. */
    | { type: "ConfigChanged"; set: Data; unset: readonly string[] }
    | { type: "ConfigRolledBack"; version: number }
    | { type: "ConfigDeleted" }
  )

export const TABLE_OF = { secret: "secrets", configmap: "configmaps" } as const

const shape = { key: (config: Config) => keyOf(config), indexes: { id: (config: Config) => config.id } }

export const secrets = Table.empty({
  ...shape,
  indexes: {
    ...shape.indexes,
    engine: ({ namespace, dynamic }: Config) => dynamic && keyOf({ namespace, name: dynamic.engine.name }),
    due({ dynamic }: Config) {
      const time = dynamic && attentionDueAt(dynamic)
      return time === undefined ? undefined : sortable(time)
    },
  },
})
export const configmaps = Table.empty(shape)

export const versionKey = (configId: string, version: number): string =>
  `${configId} ${String(version).padStart(10, "0")}`

export const configVersions = Table.empty<ConfigVersion>({
  key: ({ configId, version }) => versionKey(configId, version),
})
