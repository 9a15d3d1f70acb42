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

it("replaces a leader whose own rejoin has committed", async () => {
  const world = new World(1)
  const cluster = new Cluster(world)
  const operator = new Operator(cluster, new Clients(cluster))
  await world.run(async () => {
    await operator.found(3, 0)
    await world.sleep(1_000)
    const { id, address, ports } = cluster.leader.identity
    await operator.send(RenewNode.make({ id, location: { address, ports }, rejoin: true }), "system:joining")
    await world.sleep(3_000)
  })
  expect(world.failure).toBeUndefined()
  expect(cluster.raft.members).toEqual(["server2-1", "server3-1", "server1-2"].map((id) => ({ id, role: "voter" })))
})
