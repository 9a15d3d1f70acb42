import { expect, it } from "vitest"
import { RenewNode } from "../../domain/node/decide.ts"
import { Clients } from "./clients.ts"
import { Cluster } from "./cluster.ts"
import { Operator } from "./operator.ts"
import { simulate } from "./simulate.ts"
import { World } from "./world.ts"

const SEEDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 32]

it.each(SEEDS)("passes every check (seed %i)", async (seed) => {
  expect((await simulate(seed)).failure).toBeUndefined()
})

it("replays a seed exactly, whatever ran in between", async () => {
  const [first, other, again] = [await simulate(3), await simulate(4), await simulate(3)]
  expect(again).toEqual(first)
  expect(other.trace).not.toBe(first.trace)
})

/** Plays a script on three settled servers, with every check watching. */
async function play(script) {
  const world = new World(1)
  const cluster = new Cluster(world)
  const operator = new Operator(cluster, new Clients(cluster))
  await world.run(async () => {
    await operator.found(3, 0)
    await world.sleep(2_100)
    await script(cluster, operator)
    await world.sleep(4_000)
  })
  expect(world.failure).toBeUndefined()
  return cluster
}

it("replaces a leader whose own rejoin has committed", async () => {
  const { raft } = await play(({ leader }, operator) => {
    const { id, address, ports } = leader.identity
    return operator.send(RenewNode.make({ id, location: { address, ports }, rejoin: true }), "system:joining")
  })
  expect(raft.members).toEqual(["server2-1", "server3-1", "server1-2"].map((id) => ({ id, role: "voter" })))
})

it.each([
  ["keeps its leader when every clock is set at once", ({ hosts }) => hosts, 1],
  ["changes its leader once when that alone has the wrong time", ({ leader }) => [leader], 2],
])("%s", async (_, affected, leaders) => {
  const { raft } = await play((cluster) => {
    for (const host of affected(cluster)) host.clockErrorMs = 60_000
  })
  expect(raft.leaders.size).toBe(leaders)
})
