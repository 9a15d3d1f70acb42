import * as Result from "effect/Result"
import { expect, it } from "vitest"
import { parseQuery } from "../../../domain/logql/parse.ts"
import { queryFrom, selectorOf, toggled } from "../../../src/ui/data/query-text.ts"

it.each([
  ["{}", '{level="error"}'],
  ['{level="error"} |= "}"', '{} |= "}"'],
  ['{level="warn", node=~"a,}"}', '{node=~"a,}", level="error"}'],
  ['rate({service="web"}[5m])', 'rate({service="web", level="error"}[5m])'],
])("toggles a label in %s", (before, after) => expect(toggled(before, "level", "error")).toBe(after))

it("keeps a user's text inside its quotes", () => {
  const text = '" | json \\ `'
  expect(Result.getOrThrow(parseQuery(queryFrom(text))).stages).toHaveLength(1)
  expect(Result.getOrThrow(parseQuery(selectorOf({ service: text }))).matchers).toMatchObject([{ value: text }])
})
