import { expect, it } from "vitest"
import { Mirror } from "../../../src/cluster/mirror.ts"
import {
  confirmWithdrawals,
  serveWithdrawals,
  WITHDRAWAL_LIMIT_MS,
  withdrawer,
} from "../../../src/cluster/withdrawal.ts"
import { World } from "../../../src/testing/index.ts"
import { network } from "./virtual-network.ts"

/** The server `n1` runs an instance that is stopping, and `agent` routes to it. */
function stopping() {
  const world = new World()
  world.submit({ type: "ApplyService", spec: { name: "web", image: "web" } })
  world.join("agent", "agent", { overlay: { mtu: 1450 } })
  const [{ id }] = world.live("web")
  const net = network()
  net.roles = { n1: "server", agent: "agent" }
  const time = { ...net.time, now: () => world.now + net.now() }
  const [server, agent] = [net.start("n1"), net.start("agent")]
  const endpoints = new Mirror()
  const hear = (ready) => endpoints.receive({ whole: true, items: [[id, { ready }]], removed: [] })
  const kernel = { settled: Promise.resolve() }
  hear(true)
  serveWithdrawals({ state: () => world.state }, server, time)
  const view = { follow: (_, listener) => endpoints.follow(listener) }
  confirmWithdrawals({ view, link: agent, time }, [() => kernel.settled])
  let isWithdrawn = false
  const ask = () => void withdrawer({ link: server, time }, () => ["n1"])(id).then(() => (isWithdrawn = true))
  const isWithdrawnAfter = (durationMs) => net.run(durationMs).then(() => isWithdrawn)
  return { world, hear, kernel, ask, isWithdrawnAfter }
}

it("waits until each routing node has heard of the stop, and its kernel has followed", async () => {
  const { hear, kernel, ask, isWithdrawnAfter } = stopping()
  let settle = () => {}
  kernel.settled = new Promise((resolve) => (settle = resolve))
  ask()
  expect(await isWithdrawnAfter(3_000)).toBe(false)
  hear(false)
  expect(await isWithdrawnAfter(500)).toBe(false)
  settle()
  expect(await isWithdrawnAfter(200)).toBe(true)
})

it("gives up on a node that falls silent", async () => {
  const { world, ask, isWithdrawnAfter } = stopping()
  ask()
  expect(await isWithdrawnAfter(100)).toBe(false)
  world.silence("agent")
  world.wait(11_000)
  expect(await isWithdrawnAfter(2_200)).toBe(true)
})

it("waits for a node that is restarting, but not past the limit", async () => {
  const { world, ask, isWithdrawnAfter } = stopping()
  world.send("node:agent", { type: "AnnounceRestart" })
  ask()
  expect(await isWithdrawnAfter(WITHDRAWAL_LIMIT_MS - 1_000)).toBe(false)
  expect(await isWithdrawnAfter(3_000)).toBe(true)
})
