import { onTestFinished } from "vitest"
import { until } from "./until.ts"

const MAX_CALLS = 1_000_000

/** Makes each call over and over, and gathers what each gave or threw. */
export function keepCalling(calls) {
  const tallies = Object.entries(calls).map(([name, call]) => ({ name, call, count: 0, outcomes: new Set() }))
  let isOver = false
  onTestFinished(() => {
    isOver = true
  })
  const running = tallies.map(async (tally) => {
    for (; !isOver && tally.count < MAX_CALLS; tally.count++) tally.outcomes.add(await tally.call().catch(String))
  })
  return {
    progress(count = 20) {
      const goals = tallies.map((tally) => tally.count + count)
      return until("every caller has gone on", () => tallies.every((tally, at) => tally.count >= goals[at]))
    },

    /** Each different outcome, as `NAME: OUTCOME`, but for the expected one. */
    async surprises(expected) {
      isOver = true
      await Promise.all(running)
      return tallies.flatMap(({ name, outcomes }) =>
        [...outcomes].filter((one) => one !== expected).map((one) => `${name}: ${one}`),
      )
    },
  }
}
