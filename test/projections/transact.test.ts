import { describe, expect, it } from "vitest"
import { MAX_RECEIPTS } from "../../domain/receipt/model.ts"
import { World } from "../../src/testing/index.ts"

const actor = "user:admin"
const restart = { type: "RestartService", namespace: "default", name: "web" }

function cluster() {
  const world = new World()
  world.submit({ type: "ApplyService", spec: { name: "web", image: "app", scale: 0 } })
  return { world, generation: () => world.state.services.get("default/web").generation }
}

describe("a key", () => {
  const once = { key: "k", digest: "d" }

  it("gives the first outcome for ten minutes, and writes nothing", () => {
    const { world, generation } = cluster()
    const first = world.decide({ actor, command: restart, once })
    world.now += 599_999
    expect([world.decide({ actor, command: restart, once }), world.state.index]).toEqual([first, first.index])
    world.now += 1
    world.decide({ actor, command: restart, once })
    expect(generation()).toBe(3)
  })

  it("repeats a refusal too, even when the command would now succeed", () => {
    const world = new World()
    const first = world.decide({ actor, command: restart, once })
    world.submit({ type: "ApplyService", spec: { name: "web", image: "app" } })
    expect([first.refusal.reason, world.decide({ actor, command: restart, once })]).toEqual(["NotFound", first])
  })

  it("conflicts with another body, and belongs to one actor", () => {
    const { world } = cluster()
    world.decide({ actor, command: restart, once })
    expect(world.decide({ actor, command: restart, once: { ...once, digest: "other" } }).refusal.reason).toBe(
      "Conflict",
    )
    expect(world.decide({ actor: "user:other", command: restart, once }).refusal.reason).toBe("Forbidden")
  })

  it("is never forgotten early: a full table refuses new ones until the oldest expires", () => {
    const { world } = cluster()
    const send = (key) => world.decide({ actor, command: { type: "ConfirmEpoch" }, once: { key, digest: "" } })
    const first = send("0")
    for (let key = 1; key < MAX_RECEIPTS; key++) send(String(key))
    expect([send("more").refusal.reason, send("0")]).toEqual(["Overloaded", first])
    world.now += 600_000
    expect(send("more").refusal).toBeUndefined()
    expect(world.state.receipts.size).toBeLessThan(MAX_RECEIPTS)
  })
})

it("a session keeps only unacknowledged outcomes, and refuses a late copy of an acknowledged command", () => {
  const { world, generation } = cluster()
  const send = (sequence, acknowledged) =>
    world.decide({ actor, command: restart, once: { session: "s", sequence, acknowledged } })
  for (let sequence = 1; sequence <= 100; sequence++) send(sequence, Math.max(0, sequence - 3))
  expect([world.state.receipts.count("all", ""), send(99, 0).index]).toEqual([3, world.state.index - 1])
  expect([send(5, 2).refusal.reason, generation()]).toEqual(["Conflict", 101])
})

it("a session's commands may come in any order, and each is decided once", () => {
  const { world, generation } = cluster()
  const send = (sequence, acknowledged = 0) =>
    world.decide({ actor, command: restart, once: { session: "s", sequence, acknowledged } })
  const order = Array.from({ length: 100 }, (_, at) => 1 + ((at * 37) % 100))
  const firsts = order.map((sequence) => send(sequence))
  expect([order.map((sequence) => send(sequence)), generation()]).toEqual([firsts, 101])
  send(101, 40)
  expect([send(40).refusal.reason, send(41), generation()]).toEqual(["Conflict", firsts[order.indexOf(41)], 102])
})

it("a dry run answers as the real run does, and keeps nothing", () => {
  const { world } = cluster()
  const { state } = world
  const dry = world.decide({ actor, command: restart, dryRun: true })
  expect(world.state).toBe(state)
  expect(dry.impacts).toEqual(world.decide({ actor, command: restart }).impacts)
})

it("a refusal keeps only its type, target and reason", () => {
  const { world } = cluster()
  world.submit({
    type: "ApplyService",
    spec: { name: "web", image: "app", env: { PLANTED: "hunter2" } },
    ifGeneration: 9,
  })
  expect(world.entries.at(-1)).toMatchObject({
    outcome: "error",
    events: [],
    command: { type: "ApplyService", name: "web" },
  })
  expect(JSON.stringify(world.entries)).not.toContain("hunter2")
})

it("a decider that throws refuses its own command only", () => {
  const { world } = cluster()
  const broken = { type: "Cast", services: [{ namespace: "default", name: "ok", scale: 0 }, null] }
  expect(world.decide({ actor, command: broken }).refusal.reason).toBe("Internal")
  expect([world.state.services.size, world.decide({ actor, command: restart }).refusal]).toEqual([1, undefined])
})

it("log time never runs backwards", () => {
  const { world } = cluster()
  const { time } = world.state
  world.now -= 3_600_000
  world.decide({ actor, command: restart })
  expect(world.entries.at(-1).time).toBe(time)
})
