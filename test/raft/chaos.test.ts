import * as Result from "effect/Result"
import { expect, it } from "vitest"
import { Cluster } from "./cluster.ts"
import { bytes, text } from "./machine.ts"

const SEEDS = Array.from({ length: 12 }, (_, seed) => seed + 1)

it.each(SEEDS)("loses nothing and reads nothing stale under mixed faults (seed %i)", async (seed) => {
  const cluster = await Cluster.of("ABCDE", seed)
  const { random } = cluster
  const pick = (items) => items[Math.floor(random() * items.length)]
  const nodes = Object.values(cluster.nodes)
  const stale = []
  let longest = []
  let count = 0
  const faults = [
    () => cluster.heal(),
    () => cluster.heal(),
    (node) => cluster.isolate(node.id + pick(nodes).id),
    (node) => cluster.drop(({ to }) => to === node.id),
    (node) => node.restart(),
    (node) => Object.assign(node, { syncMs: pick([1, 1, 20, 200]) }),
    (node) => void node.snapshot(),
    (node) => void cluster.leader?.raft.transfer(node.id),
    ({ id }) => void cluster.leader?.raft.change({ type: pick(["add", "promote", "promote", "demote"]), id }),
  ]
  cluster.delays = () => [random() * 10, random() * 300].filter((_, copy) => random() < (copy ? 0.05 : 0.9))

  for (let step = 0; step < 300; step++) {
    if (step % 3 === 0) await pick(faults)(pick(nodes))
    for (const { raft, machine } of nodes) {
      raft.propose(bytes(`${count++}`.padEnd(random() < 0.01 ? 800_000 : 0)))
      if (machine.items.length > longest.length) longest = [...machine.items]
    }
    const { raft, machine } = pick(nodes)
    const known = longest.length
    raft.read().then((outcome) => Result.isSuccess(outcome) && machine.items.length < known && stale.push(step))
    await cluster.run(random() * 80)
  }

  cluster.heal()
  cluster.delays = () => [1]
  for (const node of nodes) node.syncMs = 1
  await cluster.run(2000)
  await cluster.converge()
  expect(stale).toEqual([])
  const names = (items) => items.map((item) => text(item.subarray(0, 8)))
  expect(names(cluster.leader.machine.items.slice(0, longest.length))).toEqual(names(longest))
})
