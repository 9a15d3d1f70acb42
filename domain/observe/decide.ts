import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Name, Natural, Text } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, type Decision, decider, type Rules } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { State } from "../state.ts"
import { ChannelSpec, secretsOfChannel } from "./channel-spec.ts"
import {
  type AlertRule,
  AlertRuleSpec,
  AlertState,
  type Authored,
  MAX_ALERT_RULES,
  type Notice,
  type ObserveEvent,
  SavedViewSpec,
} from "./model.ts"

/** A channel that is this far behind with one rule misses the oldest. */
const MAX_WAITING_NOTICES = 20

const TABLES = { AlertRule: "alertRules", Channel: "channels", SavedView: "savedViews" } as const
type Noun = keyof typeof TABLES

interface Named {
  readonly name: string
}

const pluralOf = (noun: Noun): string => TABLES[noun].toLowerCase()
const targetOf = (noun: Noun, { name }: Named): Target => ({ kind: noun.toLowerCase(), namespace: "", name })
const rowOf = (state: State, noun: Noun, { name }: Named): Authored<Named> | undefined => state[TABLES[noun]].get(name)

const applying = <Spec extends Named>(
  noun: Noun,
  moreRights: (spec: Spec) => readonly Right[] = () => [],
  objection: (state: State, spec: Spec) => Decision | undefined = () => undefined,
): Rules<{ readonly spec: Spec; readonly ifGeneration?: number }> => ({
  from: (state, { spec }) => [
    right(rowOf(state, noun, spec) ? "update" : "create", pluralOf(noun)),
    ...moreRights(spec),
  ],
  target: ({ spec }) => targetOf(noun, spec),
  decide: (state, { spec, ifGeneration }, { newId, actor }) =>
    Result.flatMap(writable(rowOf(state, noun, spec), targetOf(noun, spec), ifGeneration), (current) => {
      if (same(current?.spec, spec)) return accept()
      const change = current ? { type: `${noun}Updated` } : { type: `${noun}Created`, id: newId(), createdBy: actor }
      return objection(state, spec) ?? accept({ ...change, spec } as unknown as Event)
    }),
})

const deleting = (
  noun: Noun,
  objection: (state: State, name: string) => Decision | undefined = () => undefined,
): Rules<Named & { readonly ifGeneration?: number }> => ({
  from: () => [right("delete", pluralOf(noun))],
  target: (command) => targetOf(noun, command),
  decide: (state, { name, ifGeneration }) =>
    Result.flatMap(
      existing(rowOf(state, noun, { name }), targetOf(noun, { name }), ifGeneration),
      () => objection(state, name) ?? accept({ type: `${noun}Deleted`, name }),
    ),
})

const NamedFields = { name: Name, ...ConditionFields }

function objectionToRule(state: State, { name, channels }: AlertRuleSpec): Decision | undefined {
  const missing = channels.findIndex((channel) => !state.channels.get(channel))
  if (missing >= 0) return refuse("Invalid", `There is no channel "${channels[missing]}".`, `channels[${missing}]`)
  const isFull = state.alertRules.size >= MAX_ALERT_RULES && !state.alertRules.get(name)
  return isFull ? refuse("Exhausted", `The cluster is at its limit of ${MAX_ALERT_RULES} alert rules.`) : undefined
}

function objectionToLosing(state: State, channel: string): Decision | undefined {
  const user = [...state.alertRules.values()].find(({ spec }) => spec.channels.includes(channel))
  return user && refuse("Conflict", `The alert rule "${user.name}" uses the channel "${channel}".`)
}

export const ApplyAlertRule = decider(
  "ApplyAlertRule",
  { spec: AlertRuleSpec, ...ConditionFields },
  // Its count tells what the lines of any namespace say.
  applying("AlertRule", () => [right("get", "logs")], objectionToRule),
)

export const ApplyChannel = decider(
  "ApplyChannel",
  { spec: ChannelSpec, ...ConditionFields },
  // A channel makes a server call any address, and to send a secret there is to see it.
  applying<ChannelSpec>("Channel", (spec) => [
    right("privileged", "channels"),
    ...secretsOfChannel(spec).map(({ namespace }) => right("reveal", "secrets", namespace)),
  ]),
)

export const ApplySavedView = decider(
  "ApplySavedView",
  { spec: SavedViewSpec, ...ConditionFields },
  applying("SavedView"),
)

export const DeleteAlertRule = decider("DeleteAlertRule", NamedFields, deleting("AlertRule"))
export const DeleteChannel = decider("DeleteChannel", NamedFields, deleting("Channel", objectionToLosing))
export const DeleteSavedView = decider("DeleteSavedView", NamedFields, deleting("SavedView"))

/** Records that somebody asked for a test. The server that was asked then sends it. */
export const TestChannel = decider(
  "TestChannel",
  { name: Name },
  {
    from: () => [right("update", "channels")],
    target: (command) => targetOf("Channel", command),
    decide: (state, { name }) =>
      Result.flatMap(existing(state.channels.get(name), targetOf("Channel", { name })), () =>
        accept({ type: "ChannelTested", name }),
      ),
  },
)

const settled = ({ id, name }: AlertRule, { id: noticeId, channel }: Notice, message?: string): ObserveEvent =>
  message === undefined
    ? { type: "AlertDelivered", id, name, noticeId, channel }
    : { type: "AlertDeliveryFailed", id, name, noticeId, channel, message }

function overflowOf(rule: AlertRule, channel: string): ObserveEvent[] {
  const waiting = rule.outbox.filter((notice) => notice.channel === channel)
  return waiting
    .slice(0, Math.max(0, waiting.length + 1 - MAX_WAITING_NOTICES))
    .map((oldest) => settled(rule, oldest, `${MAX_WAITING_NOTICES} later notices were waiting.`))
}

const EVENT_ON = { pending: "AlertPended", firing: "AlertFired" } as const

/** It names the rule and the state that were judged, so a late or repeated judgement changes nothing. */
export const JudgeAlert = decider(
  "JudgeAlert",
  { name: Name, id: Text, generation: Natural, since: Natural, to: AlertState, value: Natural },
  {
    from: "system",
    target: (command) => targetOf("AlertRule", command),
    decide: (state, { name, id, generation, since, to, value }, { newId }) => {
      const rule = state.alertRules.get(name)
      if (rule?.id !== id || rule.generation !== generation || rule.since !== since || rule.state === to)
        return accept()
      const wasFiring = rule.state === "firing"
      const told = wasFiring || to === "firing" ? [...new Set(rule.spec.channels)] : []
      const type = to === "ok" ? (wasFiring ? "AlertResolved" : "AlertCleared") : EVENT_ON[to]
      const notices = told.map((channel) => ({ id: newId(), channel }))
      return accept({ type, id, name, value, notices }, ...told.flatMap((channel) => overflowOf(rule, channel)))
    },
  },
)

/** With a `failure`, the notice is given up. */
export const SettleNotice = decider(
  "SettleNotice",
  { name: Name, noticeId: Text, failure: Schema.optionalKey(Text) },
  {
    from: "system",
    target: (command) => targetOf("AlertRule", command),
    decide: (state, { name, noticeId, failure }) => {
      const rule = state.alertRules.get(name)
      const notice = rule?.outbox.find(({ id }) => id === noticeId)
      return rule && notice ? accept(settled(rule, notice, failure)) : accept()
    },
  },
)

export const observeDeciders = [
  ApplyAlertRule,
  DeleteAlertRule,
  JudgeAlert,
  SettleNotice,
  ApplyChannel,
  DeleteChannel,
  TestChannel,
  ApplySavedView,
  DeleteSavedView,
]
