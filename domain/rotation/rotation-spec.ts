import * as Schema from "effect/Schema"
import { delayAfter } from "../core/backoff.ts"
import { parseDuration } from "../core/duration.ts"
import { AbsolutePath, between, Choice, isNoMark, Labels, MapOf, Name, RefFields, rule, Text } from "../core/fields.ts"

const optional = Schema.optionalKey

const Setting = Schema.Union([
  Schema.Boolean,
  // The log's encoding would turn -0 into 0.
  Schema.Number.check(rule((value: number) => Number.isFinite(value) && !Object.is(value, -0), "must be finite")),
  Text.check(isNoMark),
])
const settings = <Value extends Schema.Constraint>(value: Value): Schema.$Record<Schema.String, Value> =>
  MapOf(/^[\w.-]{1,256}$/, "is not a key: use letters, digits, '.', '_' and '-'", value)

const EngineConfig = settings(Schema.Union([Setting, Schema.Array(Setting), settings(Setting)]))
export type EngineConfig = typeof EngineConfig.Type

export const SecretsEngineSpec = Schema.Struct({
  ...RefFields,
  labels: optional(Labels),
  type: Choice("builtin", "function", "plugin"),
  function: optional(Name),
  path: optional(AbsolutePath),
  config: optional(EngineConfig),
}).check(
  between((spec, fault) => {
    for (const [type, field] of [
      ["function", "function"],
      ["plugin", "path"],
    ] as const)
      if ((spec.type === type) !== field in spec) fault(`is required when type is ${type}, and only then`, field)
  }),
)
export type SecretsEngineSpec = typeof SecretsEngineSpec.Type

export const SecretEngine = Schema.Struct({ name: Name, role: optional(Text), config: optional(EngineConfig) })
export type SecretEngine = typeof SecretEngine.Type

const RotationAction = Schema.Struct({
  reloadServices: optional(Schema.Array(Name)),
  restartServices: optional(Schema.Array(Name)),
  runJob: optional(Name),
})

export const RotationPolicy = Schema.Struct({
  /** Left out, it is rotated only on request. */
  interval: optional(
    Schema.String.check(
      rule((text: string) => {
        const milliseconds = parseDuration(text) ?? 0
        return milliseconds >= 1_000 && milliseconds <= 36_500 * 86_400_000
      }, "must be a duration of at least 1s, such as 12h or 30d"),
    ),
  ),
  onRotate: optional(Schema.Array(RotationAction)),
})
export type RotationPolicy = typeof RotationPolicy.Type

export interface Actions {
  readonly reload: readonly string[]
  readonly restart: readonly string[]
  readonly jobs: readonly string[]
}

/** Each name once. A service that is restarted needs no reload. */
export function actionsOf({ onRotate = [] }: RotationPolicy = {}): Actions {
  const restart = new Set(onRotate.flatMap(({ restartServices = [] }) => restartServices))
  const reload = new Set(onRotate.flatMap(({ reloadServices = [] }) => reloadServices))
  return {
    reload: [...reload].filter((name) => !restart.has(name)),
    restart: [...restart],
    jobs: [...new Set(onRotate.flatMap(({ runJob }) => runJob ?? []))],
  }
}

/** The right to make the next version. It lasts until a time, or for a function, as long as its run. */
export interface Claim {
  /** The entry that granted it. */
  readonly index: number
  readonly until?: number
  readonly run?: string
}

/** What a dynamic secret has beside its values. */
export interface Dynamic {
  readonly engine: SecretEngine
  readonly rotation?: RotationPolicy
  /** When a rotation was asked for that no claim has taken up yet. */
  readonly requestedAt?: number
  readonly claim?: Claim
  readonly rotatedAt?: number
  /** A certificate is renewed by then, whatever the interval. */
  readonly renewAt?: number
  readonly failure?: { readonly at: number; readonly inARow: number; readonly message: string }
}

const FIRST_RETRY_MS = 30_000
const SLOWEST_RETRY_MS = 3_600_000

/** When the secret is next to be generated. */
export function nextRotationOf({
  requestedAt,
  failure,
  rotation,
  rotatedAt = 0,
  renewAt,
}: Dynamic): number | undefined {
  if (requestedAt !== undefined) return requestedAt
  if (failure) return failure.at + delayAfter({ firstMs: FIRST_RETRY_MS, maxMs: SLOWEST_RETRY_MS }, failure.inARow + 1)
  const interval = parseDuration(rotation?.interval ?? "")
  const time = Math.min(interval ? rotatedAt + Math.ceil(interval) : Infinity, renewAt ?? Infinity)
  return Number.isFinite(time) ? time : undefined
}

/** When the leader next has something to do for it. A function's run is followed from the start. */
export const attentionDueAt = (dynamic: Dynamic): number | undefined =>
  dynamic.claim ? (dynamic.claim.until ?? 0) : nextRotationOf(dynamic)
