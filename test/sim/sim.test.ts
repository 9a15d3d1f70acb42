import { expect, it } from "vitest"
import { simulate } from "./simulate.ts"

const SEEDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 32]

it.each(SEEDS)("passes every check (seed %i)", async (seed) => {
  expect((await simulate(seed)).failure).toBeUndefined()
})

it("replays a seed exactly, whatever ran in between", async () => {
  const [first, other, again] = [await simulate(3), await simulate(4), await simulate(3)]
  expect(again).toEqual(first)
  expect(other.trace).not.toBe(first.trace)
})
