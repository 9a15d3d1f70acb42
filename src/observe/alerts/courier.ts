import * as Result from "effect/Result"
import { Counter } from "prom-client"
import { type Backoff, delayAfter } from "../../../domain/core/backoff.ts"
import { repeatFinder } from "../../../domain/core/fields.ts"
import { SettleNotice } from "../../../domain/observe/decide.ts"
import type { AlertRule, Notice } from "../../../domain/observe/model.ts"
import { type Attempt, deliver } from "./deliver.ts"
import { ACTOR, type Office } from "./office.ts"

const BACKOFF: Backoff = { firstMs: 1_000, maxMs: 60_000 }
const GIVE_UP_AFTER_MS = 24 * 3_600_000
const MAX_UNDER_WAY = 64

const CHANNEL_HAS_GONE: Attempt = { isDelivered: false, isFinal: true, message: "the channel was deleted" }

const attempts = new Counter({
  name: "runelog_alert_deliveries_total",
  help: "Tries at telling a channel of an alert, by outcome.",
  labelNames: ["outcome"],
})

interface Errand {
  failures: number
  dueAt: number
  /** It is kept until the log has it, so that a failure to say so does not send the notice again. */
  outcome?: Attempt
}

/** Sends each rule's notices to each channel, one at a time and in order, and then takes them out of the log's outbox. */
export class Courier {
  private readonly errands = new WeakMap<Notice, Errand>()
  private underWay = 0

  constructor(private readonly office: Office) {}

  tend(rule: AlertRule): void {
    const { time } = this.office
    const repeats = repeatFinder()
    for (const notice of rule.outbox.filter(({ channel }) => !repeats(channel))) {
      const errand = this.errands.get(notice) ?? { failures: 0, dueAt: 0 }
      this.errands.set(notice, errand)
      if (errand.dueAt > time.monotonic() || this.underWay === MAX_UNDER_WAY) continue
      errand.dueAt = Number.POSITIVE_INFINITY
      this.underWay += 1
      void this.run(rule, notice, errand).then(() => {
        this.underWay -= 1
        errand.dueAt = time.monotonic() + delayAfter(BACKOFF, ++errand.failures)
      })
    }
  }

  private async run({ name, revision }: AlertRule, notice: Notice, errand: Errand): Promise<void> {
    const { replica, time, openerFor, warn } = this.office
    // A leader that has been deposed would not know that its successor has sent the notice.
    const state = Result.getOrUndefined(await replica.current())
    if (!replica.raft.status().leading || !state?.alertRules.get(name)?.outbox.some(({ id }) => id === notice.id))
      return
    if (!errand.outcome) {
      const channel = state.channels.get(notice.channel)
      const attempt = channel ? await deliver(channel.spec, notice, openerFor(state)) : CHANNEL_HAS_GONE
      attempts.inc({ outcome: attempt.isDelivered ? "delivered" : "failed" })
      if (!attempt.isDelivered && errand.failures === 0)
        warn(`The channel ${notice.channel} was not told of the alert ${name}: ${attempt.message}`)
      if (!attempt.isFinal && time.now() - notice.at < GIVE_UP_AFTER_MS) return
      errand.outcome = attempt
    }
    const { isDelivered, message } = errand.outcome
    const command = SettleNotice.make({ name, noticeId: notice.id, ...(!isDelivered && { failure: message }) })
    await replica.submit({ actor: ACTOR, command, cause: revision })
  }
}
