import { afterEach, beforeEach, expect, it, vi } from "vitest"
import { Collection } from "../../../src/ui/data/collection.ts"

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

const row = (name, note = "") => ({ id: name, namespace: "shop", name, note })

/** A collection whose calls wait until the test answers them. */
function setUp() {
  const calls = []
  let rows: object[] = []
  const carrier = { json: ({ path }) => new Promise((resolve) => calls.push({ path, resolve })) }
  const collection = new Collection(carrier, "services", {}, ({ value }) => (rows = value))
  const settle = () => vi.advanceTimersByTimeAsync(500).then(() => rows)
  const answer = (value, index) => {
    calls.shift().resolve({ value, index })
    return settle()
  }
  void collection.list()
  return { collection, calls, answer, settle }
}

it("keeps the later of a change and a page, whichever arrives first", async () => {
  const { collection, answer, settle } = setUp()
  collection.put(row("b", "changed"), 11)
  collection.put(row("a"), 12, true)
  expect(await answer({ items: [row("a"), row("b"), row("c", "listed")] }, 10)).toEqual([
    row("b", "changed"),
    row("c", "listed"),
  ])
  collection.put(row("c", "older"), 9)
  expect(await settle()).toEqual([row("b", "changed"), row("c", "listed")])
})

it("drops what a later list lacks", async () => {
  const { collection, answer } = setUp()
  await answer({ items: [row("a"), row("b")] }, 10)
  void collection.list()
  expect(await answer({ items: [row("b")] }, 20)).toEqual([row("b")])
})

it("reads a stale row once, and does not bring back one that went meanwhile", async () => {
  const { collection, calls, answer, settle } = setUp()
  await answer({ items: [row("a"), row("b")] }, 10)
  for (const id of ["a", "a", "unknown"]) collection.refresh(id)
  await settle()
  expect(calls.map(({ path }) => path)).toEqual(["/v1/namespaces/shop/services/a"])
  collection.put(row("a"), 12, true)
  expect(await answer(row("a"), 11)).toEqual([row("b")])
})

it("lists once in place of reading very many", async () => {
  const { collection, calls, answer, settle } = setUp()
  await answer({ items: Array.from({ length: 100 }, (_, at) => row(`s${at}`)) }, 10)
  collection.refresh(() => true)
  await settle()
  expect(calls.map(({ path }) => path)).toEqual(["/v1/services"])
})
