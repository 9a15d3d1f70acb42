import { describe, expect, it } from "vitest"
import { violations } from "./checker.ts"

const call =
  (kind) =>
  (value, generation, start, end, more = {}) => ({
    register: "r",
    kind,
    fate: "ok",
    value,
    generation,
    start,
    end,
    ...more,
  })
const [read, write] = [call("read"), call("write")]
const failed = (fate, value, start, end, ifGeneration) => write(value, undefined, start, end, { fate, ifGeneration })

/** Every history begins with `a`, which is written from 0 to 1. The letters are the values in the log. */
const check = (log, history) => violations([write("a", 1, 0, 1), ...history], { r: [...log] })

describe("the linearizability checker", () => {
  it.each([
    [
      "reads on either side of a write in progress",
      "ab",
      [write("b", 2, 2, 9), read("a", 1, 3, 4), read("b", 2, 5, 6)],
    ],
    ["a slow read of the older value", "ab", [read("a", 1, 2, 9), write("b", 2, 3, 4)]],
    ["overlapping writes in either order", "acb", [write("b", 3, 2, 5), write("c", 2, 3, 4)]],
    ["an unanswered write that never happens", "a", [failed("unknown", "b", 2, 3), read("a", 1, 4, 5)]],
    ["an unanswered write that happens late", "acb", [failed("unknown", "b", 2, 3), write("c", 2, 4, 5)]],
    [
      "one winner of two conditional writes",
      "ab",
      [write("b", 2, 2, 5, { ifGeneration: 1 }), failed("conflict", "c", 3, 4, 1)],
    ],
  ])("accepts %s", (_, log, history) => expect(check(log, history)).toEqual([]))

  it.each([
    ["a stale read", "ab", [write("b", 2, 2, 3), read("a", 1, 4, 5)], "went back"],
    ["reads that go back", "ab", [write("b", 2, 2, 9), read("b", 2, 3, 4), read("a", 1, 5, 6)], "went back"],
    ["a read from the future", "ab", [read("b", 2, 2, 3), write("b", 2, 4, 5)], "went back"],
    ["writes against real time", "acb", [write("b", 3, 2, 3), write("c", 2, 4, 5)], "went back"],
    [
      "an unanswered write that is seen and then unseen",
      "ab",
      [failed("unknown", "b", 2, 3), read("b", 2, 4, 5), read("a", 1, 6, 7)],
      "went back",
    ],
    ["a conflict before its cause", "ac", [failed("conflict", "b", 2, 3, 1), write("c", 2, 4, 5)], "went back"],
    ["a conflict without a cause", "a", [failed("conflict", "b", 2, 3, 1)], "though its condition held"],
    ["a lost write", "a", [write("b", 2, 2, 3)], "acknowledged and lost"],
    ["a duplicated write", "abb", [failed("unknown", "b", 2, 3)], "applied twice"],
    ["a value from nowhere", "ab", [], "never written"],
    ["a read of what never committed", "a", [failed("unknown", "b", 2, 5), read("b", 2, 3, 4)], "does not have"],
    ["a refused write that happened", "ab", [failed("not-applied", "b", 2, 3)], "refused and applied"],
    ["two writes at one generation", "abc", [write("b", 2, 2, 5), write("c", 2, 3, 4)], "at another generation"],
    [
      "two winners of conditional writes",
      "abc",
      [write("b", 2, 2, 5, { ifGeneration: 1 }), write("c", 3, 3, 4, { ifGeneration: 1 })],
      "against its condition",
    ],
  ])("rejects %s", (_, log, history, finding) =>
    expect(check(log, history)).toEqual([expect.stringContaining(finding)]),
  )
})
