import * as Result from "effect/Result"
import { expect, it } from "vitest"
import { parseQuery } from "../../domain/logql/parse.ts"
import { stateAfter } from "../../domain/observe/judge.ts"

it("reads selectors, filters, parsers and sums", () => {
  const query = 'sum(rate({a="x\\n", b!~`\\d`} |= "y" | json | ms >= 1.5 and c="d" [1h30m])) by (a) # why'
  expect(Result.getOrThrow(parseQuery(query))).toEqual({
    measure: "rate",
    rangeMs: 5_400_000,
    by: ["a"],
    matchers: [
      { label: "a", op: "=", value: "x\n" },
      { label: "b", op: "!~", value: "\\d" },
    ],
    stages: [
      { type: "line", op: "|=", value: "y" },
      { type: "parser", format: "json" },
      { type: "number", label: "ms", op: ">=", value: 1.5 },
      { type: "text", label: "c", op: "=", value: "d" },
    ],
  })
})

it.each([
  ["", 1, "expected a selector"],
  ["{service=web}", 10, "expected a string"],
  ['{a="😀" b="c"}', 8, "expected , or }"],
  ['{a="b', 4, "no closing quote"],
  ['{} |~ "a\\d"', 9, "not an escape"],
  ['{} |~ "(?=a)"', 7, "not an RE2 expression"],
  ["{} | status > 1", 6, "needs | json"],
  ["{} | json | unwrap ms", 13, "unwrap is not supported"],
  ["topk(3, rate({}[1m]))", 1, "topk is not supported"],
  ["rate({}[1m]) * 2", 14, "binary operation"],
  ["rate({}[5])", 9, "a duration"],
])("points at the fault in %s", (query, column, words) => {
  expect(Result.merge(parseQuery(query))).toEqual({ line: 1, column, message: expect.stringContaining(words) })
})

it.each([
  [">", "ok", 6, false, 0, "pending"],
  [">", "pending", 6, false, 59_999, "pending"],
  [">", "pending", 6, false, 60_000, "firing"],
  [">", "pending", 5, false, 60_000, "ok"],
  [">", "firing", 5, false, 0, "ok"],
  [">", "firing", 0, true, 0, "firing"],
  [">", "ok", 0, true, 0, "ok"],
  ["<", "ok", 0, true, 0, "pending"],
  ["<", "firing", 5, true, 0, "ok"],
  ["==", "firing", 4, true, 0, "firing"],
])(
  "an alert on %s 5 that is %s, at %i lines (partial: %s) after %i ms, is %s",
  (op, state, value, isPartial, now, next) => {
    expect(stateAfter({ spec: { op, threshold: 5, for: "1m" }, state, since: 0 }, { value, isPartial }, now)).toBe(next)
  },
)
