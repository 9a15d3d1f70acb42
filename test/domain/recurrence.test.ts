import * as Schema from "effect/Schema"
import { describe, expect, it } from "vitest"
import { dueInstant, nextInstant, recurrenceOf, Schedule, TimeZone } from "../../domain/core/recurrence.ts"

function instants(schedule, zone, from, count) {
  let after = Date.parse(from)
  return Array.from({ length: count }, () => {
    after = nextInstant(recurrenceOf(schedule, zone), after)
    return new Date(after).toISOString().slice(5, 16)
  })
}

describe("a recurrence", () => {
  it("gives a time that the clocks skip once, at the end of the gap", () => {
    expect(instants("30 2,14 * * *", "America/New_York", "2030-03-10T00:00Z", 3)).toEqual([
      "03-10T07:00",
      "03-10T18:30",
      "03-11T06:30",
    ])
  })

  it("gives a time that the clocks repeat once, and keeps a wildcard's pace", () => {
    expect(instants("30 1 * * *", "America/New_York", "2030-11-03T00:00Z", 2)).toEqual(["11-03T05:30", "11-04T06:30"])
    expect(instants("30 * * * *", "America/New_York", "2030-11-03T05:00Z", 3)).toEqual([
      "11-03T05:30",
      "11-03T06:30",
      "11-03T07:30",
    ])
  })

  it.each([
    ["*/10 * * * *", 599_999, undefined],
    ["*/10 * * * *", 600_000, 600_000],
    ["*/10 * * * *", 1_799_999, 1_200_000],
    ["* * * * * *", 86_400_000_500, 86_400_000_000],
    ["@every 1m", 59_999, undefined],
    ["@every 1m", 200_000, 180_000],
  ])("%s has, by %i, only its latest instant due", (schedule, now, due) => {
    expect(dueInstant(recurrenceOf(schedule), 0, now)).toBe(due)
  })

  it.each(["", "* * * *", "61 * * * *", "0 0 30 2 *", "2030-01-01T00:00:00", "@reboot", "@every 1ms", "@every often"])(
    "is not %j",
    (text) => expect(Schema.is(Schedule)(text)).toBe(false),
  )

  it("knows its zones", () => {
    expect(["Europe/Berlin", "UTC", "Mars/Olympus", "+01:00", ""].map(Schema.is(TimeZone))).toEqual([
      true,
      true,
      false,
      false,
      false,
    ])
  })
})
