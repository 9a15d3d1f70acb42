import * as Result from "effect/Result"
import pLimit from "p-limit"
import { parseQuery } from "../../../domain/logql/parse.ts"
import { JudgeAlert } from "../../../domain/observe/decide.ts"
import { stateAfter } from "../../../domain/observe/judge.ts"
import { type AlertRule, millisecondsIn } from "../../../domain/observe/model.ts"
import { ACTOR, type Office } from "./office.ts"

/** A window ends this long ago, so that its last lines have been stored. */
const SETTLING_MS = 2_000
const RULES_AT_ONCE = 16

interface Schedule {
  dueAt: number
  lastAt: number
  isBusy: boolean
  trouble?: string
}

/** Counts each rule's lines when it is due, and writes to the log only when its state changes. */
export class Evaluator {
  /** By spec, so that a changed rule is due at once. */
  private readonly schedules = new WeakMap<AlertRule["spec"], Schedule>()
  private readonly inTurn = pLimit(RULES_AT_ONCE)

  constructor(
    private readonly office: Office,
    private readonly signal: AbortSignal,
  ) {}

  tend(rule: AlertRule): void {
    const { spec, state, since } = rule
    const now = this.office.time.now()
    const schedule = this.schedules.get(spec) ?? { dueAt: now, lastAt: 0, isBusy: false }
    this.schedules.set(spec, schedule)
    if (spec.disabled || schedule.isBusy) return
    const ripeAt = state === "pending" ? since + millisecondsIn(spec.for) : 0
    const isDue = now >= schedule.dueAt
    if (!isDue && !(schedule.lastAt < ripeAt && ripeAt <= now)) return
    // On the beat, windows as long as the interval leave no line between them.
    const intervalMs = millisecondsIn(spec.interval)
    const at = isDue && now - schedule.dueAt < intervalMs ? schedule.dueAt : now
    Object.assign(schedule, { dueAt: isDue ? at + intervalMs : schedule.dueAt, lastAt: now, isBusy: true })
    void this.inTurn(() => this.evaluate(rule, at)).then((trouble) => {
      if (trouble && trouble !== schedule.trouble && !this.signal.aborted)
        this.office.warn(`The alert rule ${rule.name} ${trouble}`)
      Object.assign(schedule, { isBusy: false, trouble })
    })
  }

  /** Gives what went wrong, as the rest of a sentence. */
  private async evaluate(rule: AlertRule, at: number): Promise<string | undefined> {
    const { replica, search, time } = this.office
    const { name, id, generation, since, spec, revision } = rule
    const parsed = parseQuery(spec.logql)
    if (Result.isFailure(parsed)) return `cannot be read: ${parsed.failure.message}`
    const rangeMs = millisecondsIn(spec.window)
    const counted = await search.series(
      { state: replica.state() },
      { ...parsed.success, measure: "count_over_time", rangeMs, by: [] },
      { first: at - SETTLING_MS, stepMs: rangeMs, points: 1 },
    )
    if (Result.isFailure(counted)) return counted.failure
    const { series, unanswered } = counted.success
    const value = series[0]?.values[0] ?? 0
    const to = stateAfter(rule, { value, isPartial: unanswered.length > 0 }, time.now())
    if (to !== rule.state && !this.signal.aborted) {
      const command = JudgeAlert.make({ name, id, generation, since, to, value })
      await replica.submit({ actor: ACTOR, command, cause: revision })
    }
    return unanswered.length > 0 ? `lacks the lines of ${unanswered.map(({ node }) => node).join(", ")}` : undefined
  }
}
