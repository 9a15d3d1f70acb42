import fc from "fast-check"
import { expect, it } from "vitest"
import { everyRow, initialState, isLive, KINDS } from "../../domain/index.ts"
import { hasFallenBack } from "../../domain/service/rollout.ts"
import { fold } from "../../projections/index.ts"
import { happen, happenings, violationsIn, World } from "../../src/testing/index.ts"

const histories = fc.array(happenings, { maxLength: 80, size: "max" })

/** Five addresses, so that histories run out of them and reuse them. */
const smallWorld = () => new World("10.0.0.0/29")

const forEveryHistory = (check) => fc.assert(fc.property(histories, check), { numRuns: 300 })

it("no VIP is held twice and no instance outlives its service, after any entry", () => {
  const reached = new Set()
  forEveryHistory((history) => {
    const world = smallWorld()
    world.onEntry = (state, { events, refusal }) => {
      expect(violationsIn(state)).toEqual([])
      for (const event of events) reached.add(event.reused ? "reuse" : event.type)
      reached.add(refusal?.reason)
    }
    for (const happening of history) happen(world, happening)
  })
  expect([...reached]).toEqual(
    expect.arrayContaining(["reuse", "Exhausted", "ServiceDeleted", "NodeRemoved", "NamespaceDeleted"]),
  )
})

it("folding the log gives the live state", () =>
  forEveryHistory((history) => {
    const world = smallWorld()
    for (const happening of history) happen(world, happening)
    const { state } = fold(initialState, structuredClone(world.entries))
    expect([...everyRow(state)]).toEqual([...everyRow(world.state)])
  }))

it("no planner's command is ever refused", () =>
  forEveryHistory((history) => {
    const world = smallWorld()
    for (const happening of history) happen(world, happening)
    expect(world.entries.filter(({ actor, refusal }) => refusal && /^system:(?!joining)/.test(actor))).toEqual([])
  }))

it("once the faults end, every service runs, has fallen back or fits nowhere, and a new leader finds nothing to do", () =>
  forEveryHistory((history) => {
    const world = smallWorld()
    for (const happening of history) happen(world, happening)
    for (const { id } of world.state.nodes.values()) world.hear(id)
    for (let round = 0; round < 3; round++) {
      world.wait(60_000)
      world.converge()
    }
    for (const service of world.state.services.values()) {
      const live = world.state.instances.within("owner", service.id).filter(isLive)
      if (live.some(({ unplaceable }) => unplaceable)) continue
      // A rollout that had to stop the old version waits for a new cast once it has failed.
      const [status, revision] = hasFallenBack(world.state, service)
        ? ["Failed", service.fallback]
        : ["Running", service]
      expect(KINDS.services.view(world.state, service).status).toBe(status)
      expect(live.map(({ generation, ready }) => [generation, ready])).toEqual(
        Array(service.scale).fill([revision.templateGeneration, true]),
      )
    }
    const { index } = world.state
    world.changeLeader()
    expect(
      world.entries
        .slice(index)
        .flatMap(({ events }) => events)
        .filter(({ type }) => type !== "InstanceUnplaceable"),
    ).toEqual([])
  }))

it("the invariants notice a broken state", () => {
  const world = smallWorld()
  world.submit({ type: "Cast", services: ["a", "b"].map((name) => ({ name, image: "app" })) })
  const broken = (event) => violationsIn(fold(world.state, [{ ...world.entries.at(-1), events: [event] }]).state).join()
  const serviceId = world.state.services.get("default/b").id
  expect(broken({ type: "VipAllocated", serviceId, address: "10.0.0.2", reused: false })).toMatch(/held twice/)
  expect(broken({ type: "ServiceDeleted", namespace: "default", name: "a" })).toMatch(
    /instance a-0.* has outlived its service/,
  )
})
