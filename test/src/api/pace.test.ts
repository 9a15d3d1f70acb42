import { expect, it } from "vitest"
import { Pace } from "../../../src/api/packages/pace.ts"

it("bulk work rests only while others write", async () => {
  let [now, index] = [0, 100]
  const time = {
    monotonic: () => now,
    soon: (task) => task(),
    after(delayMs, task) {
      now += delayMs
      task()
    },
  }
  const pace = new Pace(time, () => index)
  async function chunkTakes(othersEntries) {
    const startedAt = now
    index += othersEntries
    await pace.run(() => new Promise((resolve) => time.after(100, resolve)))
    pace.expectEntry()
    index += 1
    return now - startedAt
  }
  expect([await chunkTakes(0), await chunkTakes(0)]).toEqual([100, 100])
  expect([await chunkTakes(1), await chunkTakes(7)]).toEqual([500, 500])
  now += 1_000
  expect(await chunkTakes(0)).toBe(100)
  now += 60_000
  expect(await chunkTakes(50)).toBe(100)
})
