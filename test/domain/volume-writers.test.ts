import fc from "fast-check"
import { expect, it } from "vitest"
import { volumeKeysOf } from "../../domain/volume/mount-spec.ts"
import { violationsIn } from "../../src/testing/invariants.ts"
import { claiming, StorageWorld, templated } from "./volume-support.ts"

const NODES = ["n2", "n3", "n4"]
const pick = (items, at) => items[at % Math.max(1, items.length)]
const volumeAt = (world, at) => pick([...world.state.volumes.values()], at)?.name ?? "none"
const mountsAt = (at) =>
  pick(
    [
      [templated()],
      [claiming("solo")],
      [claiming("remote")],
      [claiming("data-a-0")],
      [templated({ storageClassName: "nfs" })],
    ],
    at,
  )

/** Each takes a number that picks what it acts on. */
const ACTS = {
  castA: (world, at) => world.cast("a", mountsAt(at), { image: `db:${at}` }),
  castB: (world, at) => world.cast("b", mountsAt(at), { image: `db:${at}` }),
  scale: (world, at) => world.submit({ type: "ScaleService", name: "a", scale: at % 3 }),
  restart: (world, at) => world.submit({ type: "RestartService", name: pick(["a", "b"], at) }),
  remove: (world, at) => world.submit({ type: "DeleteService", name: pick(["a", "b"], at) }),
  crash(world, at) {
    const victim = pick(
      world.live().filter(({ nodeId }) => nodeId && !world.silent.has(nodeId)),
      at,
    )
    if (victim) world.end(victim)
  },
  work(world, at) {
    for (let steps = 0; steps <= at % 8; steps++) world.step()
  },
  settle: (world) => world.converge(),
  cut: (world, at) => world.lose(pick(NODES, at)),
  heal: (world, at) => [world.hear(pick(NODES, at)), world.wait(1_000)],
  drain: (world, at) =>
    world.submit({ type: "SetNodeAvailability", name: pick(NODES, at), availability: pick(["Draining", "Open"], at) }),
  evacuate: (world, at) => world.submit({ type: "EvacuateVolumes", name: pick(NODES, at) }),
  move: (world, at) => world.submit({ type: "MoveVolume", name: volumeAt(world, at) }),
  cancel: (world, at) => world.submit({ type: "CancelVolumeMove", name: volumeAt(world, at) }),
  detach: (world, at) => world.submit({ type: "DetachVolume", name: volumeAt(world, at) }),
  snapshot: (world, at) => world.submit({ type: "CreateSnapshot", name: "snap", sourceVolume: volumeAt(world, at) }),
  restore: (world, at) => world.submit({ type: "RestoreVolume", name: volumeAt(world, at), snapshot: "snap" }),
  elect: (world) => world.changeLeader(),
}

/**
 * What the nodes may truly be running: an instance writes from its placement until its own node says that it has
 * ended. The cluster's opinion of it does not count, since a node that is cut off runs on.
 */
function watchWriters(world, seen) {
  const writers = new Map()
  world.onEntry = (state, { actor, events }) => {
    for (const event of events) {
      if (event.type === "InstanceEnded" && actor.startsWith("node:")) writers.delete(event.id)
      if (event.type !== "InstancePlaced") continue
      const volumes = volumeKeysOf(state.instances.get(event.id)).map((key) => state.volumes.get(key))
      for (const { driver, nodeId } of volumes) if (driver === "local") expect(event.nodeId).toBe(nodeId)
      writers.set(
        event.id,
        volumes.map(({ name }) => name),
      )
    }
    const held = [...writers.values()].flat()
    expect(held).toEqual([...new Set(held)])
    for (const { name, move, handle } of state.volumes.values()) {
      if (move?.stage === "copy" || move?.stage === "verify") expect(held).not.toContain(name)
      expect(state.discards.get(handle)).toBeUndefined()
      if (move) seen.add(move.stage)
    }
    for (const { unplaceable = "" } of state.instances.values())
      if (unplaceable.includes("has it")) seen.add("contended")
    if (state.nodes.count("condition", "Lost") > 0 && held.length > 0) seen.add("partitioned")
    expect(violationsIn(state)).toEqual([])
  }
}

it("a ReadWriteOnce volume never has two writers, nor one while it is copied", () => {
  const seen = new Set()
  const act = fc.tuple(fc.constantFrom(...Object.keys(ACTS), "work", "work", "settle", "move"), fc.nat(59))
  const property = fc.property(fc.array(act, { minLength: 20, maxLength: 50 }), (acts) => {
    const world = new StorageWorld(...NODES)
    world.submit({ type: "SetNodeAvailability", name: "n1", availability: "Cordoned" })
    world.submit({ type: "ApplyStorageClass", spec: { name: "nfs", driver: "docker", parameters: { shared: "true" } } })
    world.submit({ type: "ApplyVolume", spec: { name: "solo", size: "1Gi" } })
    world.submit({ type: "ApplyVolume", spec: { name: "remote", size: "1Gi", storageClassName: "nfs" } })
    watchWriters(world, seen)
    world.cast("a", [templated()])
    for (const [name, at] of acts) ACTS[name](world, at)
    for (const node of NODES) world.hear(node)
    world.wait(1_000)
    world.converge()
  })
  fc.assert(property, { numRuns: 120 })
  expect([...seen]).toEqual(expect.arrayContaining(["contended", "partitioned", "copy", "remove"]))
})
