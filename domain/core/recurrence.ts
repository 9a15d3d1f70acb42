import { Cron } from "croner"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { parseDuration } from "./duration.ts"
import { rule } from "./fields.ts"

/** A fixed interval, or a cron expression in an IANA time zone, which is UTC unless one is given. */
export type Recurrence = { readonly everyMs: number } | { readonly cron: string; readonly timeZone?: string }

const MAX_SCHEDULE_CHARS = 256
const EVERY = /^@every\s+(\S+)$/

/** Without a wildcard or a step in its time of day, a schedule names times that come once a day, whatever the clocks do. */
const cronOf = (pattern: string, timezone = "UTC"): Cron =>
  new Cron(pattern, { timezone, mode: "5-or-6-parts", fixedTimeRule: "no-wildcard" })

/** What a `Schedule` means. */
export function recurrenceOf(schedule: string, timeZone?: string): Recurrence {
  const everyMs = parseDuration(EVERY.exec(schedule)?.[1] ?? "")
  return everyMs === undefined ? { cron: schedule, timeZone } : { everyMs: Math.round(everyMs) }
}

/** The first instant after `after`. An interval counts from `after`, so that is the last instant, or the beginning. */
export function nextInstant(recurrence: Recurrence, after: number): number | undefined {
  if ("everyMs" in recurrence) return after + recurrence.everyMs
  return cronOf(recurrence.cron, recurrence.timeZone).nextRun(new Date(after))?.getTime()
}

/** The latest instant after `after` that has come by `now`. Keeping it as the next `after` gives each instant once. */
export function dueInstant(recurrence: Recurrence, after: number, now: number): number | undefined {
  const first = nextInstant(recurrence, after)
  if (first === undefined || first > now) return undefined
  if ("everyMs" in recurrence) return now - ((now - after) % recurrence.everyMs)
  const nextSecond = new Date(now - (now % 1000) + 1000)
  return cronOf(recurrence.cron, recurrence.timeZone).previousRuns(1, nextSecond)[0]?.getTime() ?? first
}

function flawIn(schedule: string): string | undefined {
  if (schedule.length > MAX_SCHEDULE_CHARS) return `must be at most ${MAX_SCHEDULE_CHARS} characters`
  const recurrence = recurrenceOf(schedule)
  if ("everyMs" in recurrence)
    return recurrence.everyMs >= 1000 && Number.isSafeInteger(recurrence.everyMs)
      ? undefined
      : "must have an interval of at least 1s"
  const expected = 'must be a cron expression, such as "30 2 * * *", @daily or "@every 10m"'
  // Croner would read a colon as a date.
  if (!/^[\w\s@*?#+,/-]+$/.test(schedule) || schedule.startsWith("@every")) return expected
  const verdict = Cron.validate(schedule, { mode: "5-or-6-parts" })
  if (!verdict.valid) return `${expected}${verdict.field ? `; its ${verdict.field} field is wrong` : ""}`
  return nextInstant(recurrence, 0) === undefined ? "names a day that never comes" : undefined
}

/** Five cron fields, or six with the seconds first; a name such as `@daily`; or `@every DURATION`. */
export const Schedule = Schema.String.check(Schema.makeFilter(flawIn))

const isTimeZone = (timeZone: string): boolean =>
  /^[A-Za-z]/.test(timeZone) && Result.isSuccess(Result.try(() => new Intl.DateTimeFormat("en", { timeZone })))

export const TimeZone = Schema.String.check(rule(isTimeZone, "must be an IANA time zone, such as Europe/Berlin"))
