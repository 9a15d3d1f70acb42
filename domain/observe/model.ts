import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Actor } from "../core/actor.ts"
import { parseDuration } from "../core/duration.ts"
import type { Envelope } from "../core/envelope.ts"
import { Name, rule, Text, withDefault } from "../core/fields.ts"
import { Table } from "../core/table.ts"
import { explainQueryError, parseQuery } from "../logql/parse.ts"
import { COMPARISONS, isMetric } from "../logql/syntax.ts"
import type { ChannelSpec } from "./channel-spec.ts"

export const MAX_ALERT_RULES = 1_000
const MAX_CHANNELS_PER_RULE = 16
const YEAR_MS = 365 * 86_400_000

const LogQl = Text.check(
  Schema.makeFilter((text: string) =>
    Result.getOrUndefined(Result.flip(Result.mapError(parseQuery(text), explainQueryError))),
  ),
)

const LinesQl = LogQl.check(
  rule(
    (text: string) => !Result.getOrElse(Result.map(parseQuery(text), isMetric), () => false),
    'must select lines, such as {service="web"} |= "error": the rule counts them itself',
  ),
)

export const millisecondsIn = (duration = ""): number => Math.round(parseDuration(duration) ?? 0)

const Span = (least: "0s" | "1s"): Schema.String =>
  Schema.String.check(
    rule((text: string) => {
      const milliseconds = parseDuration(text) ?? -1
      return milliseconds >= millisecondsIn(least) && milliseconds <= YEAR_MS
    }, `must be a duration from ${least} to 365d, such as 90s or 5m`),
  )

const Description = Schema.optionalKey(
  Text.check(Schema.isMaxLength(1024, { message: "must be at most 1,024 characters" })),
)

export const AlertRuleSpec = Schema.Struct({
  name: Name,
  description: Description,
  logql: LinesQl,
  window: withDefault(Span("1s"), "5m"),
  op: withDefault(Schema.Literals(COMPARISONS), ">"),
  threshold: withDefault(
    Schema.Finite.check(rule((value: number) => value > 0 || Object.is(value, 0), "must be zero or more")),
    0,
  ),
  for: Schema.optionalKey(Span("0s")),
  interval: withDefault(Span("1s"), "60s"),
  channels: withDefault(
    Schema.Array(Name).check(
      Schema.isMaxLength(MAX_CHANNELS_PER_RULE, { message: `must have at most ${MAX_CHANNELS_PER_RULE} items` }),
    ),
    [],
  ),
  disabled: Schema.optionalKey(Schema.Boolean),
})
export type AlertRuleSpec = typeof AlertRuleSpec.Type

export const SavedViewSpec = Schema.Struct({
  name: Name,
  description: Description,
  logql: LogQl,
  range: Schema.optionalKey(Span("1s")),
  pinned: Schema.optionalKey(Schema.Boolean),
})
export type SavedViewSpec = typeof SavedViewSpec.Type

export const AlertState = Schema.Literals(["ok", "pending", "firing"])
export type AlertState = typeof AlertState.Type

/** A transition that one channel has yet to be told of. */
export interface Notice {
  readonly id: string
  readonly channel: string
  readonly state: "firing" | "resolved"
  readonly previous: AlertState
  readonly value: number
  readonly at: number
  /** As it was then. */
  readonly rule: AlertRuleSpec
}

export interface Authored<Spec> extends Envelope {
  readonly spec: Spec
  readonly createdBy: Actor
}

export interface AlertRule extends Authored<AlertRuleSpec> {
  readonly state: AlertState
  readonly since: number
  /** The count that brought it to this state. */
  readonly value?: number
  /** Oldest first. */
  readonly outbox: readonly Notice[]
}

export type Channel = Authored<ChannelSpec>
export type SavedView = Authored<SavedViewSpec>

export type Declaration<Noun extends string, Spec> =
  | { type: `${Noun}Created`; id: string; spec: Spec; createdBy: Actor }
  | { type: `${Noun}Updated`; spec: Spec }
  | { type: `${Noun}Deleted`; name: string }

export type ObserveEvent =
  | Declaration<"AlertRule", AlertRuleSpec>
  | Declaration<"Channel", ChannelSpec>
  | Declaration<"SavedView", SavedViewSpec>
  | { type: "ChannelTested"; name: string }
  | {
      type: "AlertPended" | "AlertFired" | "AlertResolved" | "AlertCleared"
      id: string
      name: string
      value: number
      notices: readonly Pick<Notice, "id" | "channel">[]
    }
  | { type: "AlertDelivered"; id: string; name: string; noticeId: string; channel: string }
  | { type: "AlertDeliveryFailed"; id: string; name: string; noticeId: string; channel: string; message: string }

const byName = { key: ({ name }: Envelope): string => name }

export const alertRules = Table.empty<AlertRule>(byName)
export const channels = Table.empty<Channel>(byName)
export const savedViews = Table.empty<SavedView>(byName)
