import { expect, it } from "vitest"
import { fold } from "../../../projections/fold.ts"
import { Mirror } from "../../../src/cluster/mirror.ts"
import { Subscriber, spread } from "../../../src/cluster/subscriber.ts"
import { whileLeading } from "../../../src/ports/leading.ts"
import { World } from "../../../src/testing/world.ts"
import { FakeTime } from "../runners/fakes.ts"

const scales = {
  name: "scales",
  watches: ["services"],
  reaches: (node) => node.facts?.labels.curious === "yes",
  touchedBy: (change) => [{ key: change.id }],
  keys: (state) => [...state.services.values()].map((service) => state.services.keyOf(service)),
  item: (state, key) => state.services.get(key)?.scale,
}

it("keeps a node's mirror equal to a topic, for as long as the topic reaches the node", () => {
  const world = new World()
  const subscriber = new Subscriber("n1", { ring: () => {} })
  const mirror = new Mirror()
  const updates = []
  let seen = []
  mirror.follow((update, all) => {
    updates.push(update)
    seen = [...all.values()]
  })
  let before = world.state
  world.onEntry = (state, entry) => {
    spread(fold(before, [entry]).changes, state, [scales], new Map([["n1", subscriber]]))
    before = state
    for (const update of subscriber.take(state)?.topics ?? []) mirror.receive(update)
  }
  const put = (name, scale) => world.submit({ type: "ApplyService", spec: { name, image: "app", scale } })

  put("a", 1)
  expect(updates).toEqual([])
  world.describe("n1", { labels: { curious: "yes" } })
  expect(seen).toEqual([1])
  put("b", 0)
  expect(seen).toEqual([1, 0])
  expect(updates.at(-1)).toMatchObject({ whole: false, items: [[expect.any(String), 0]] })
  world.submit({ type: "DeleteService", name: "b" })
  expect(seen).toEqual([1])
  world.describe("n1", { labels: {} })
  expect(seen).toEqual([])
})

it("runs a cluster runner once for each term that the server leads", async () => {
  const time = new FakeTime()
  const signals = []
  let status = { leading: false, term: 1 }
  const stop = whileLeading({ raft: { status: () => status } }, time, (signal) => signals.push(signal))
  const abortedAfter = async (next) => {
    status = next
    await time.pass(1_000)
    return signals.map(({ aborted }) => aborted)
  }
  expect(await abortedAfter({ leading: false, term: 1 })).toEqual([])
  expect(await abortedAfter({ leading: true, term: 2 })).toEqual([false])
  expect(await abortedAfter({ leading: true, term: 4 })).toEqual([true, false])
  expect(await abortedAfter({ leading: false, term: 5 })).toEqual([true, true])
  await abortedAfter({ leading: true, term: 6 })
  stop()
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true])
})
