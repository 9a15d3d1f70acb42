import { describe, expect, it } from "vitest"
import { KINDS } from "../../domain/index.ts"
import { movesToRebalance } from "../../domain/instance/rebalance.ts"
import { World } from "../../src/testing/index.ts"

/** n1 and n2 are in zone a, and n3 in zone b. Each has four cores and 8 GiB. */
function cluster() {
  const world = new World()
  world.describe("n1", { labels: { "rune.io/zone": "a" } })
  world.join("n2", "agent", { labels: { "rune.io/zone": "a", disk: "nvme" } })
  world.join("n3", "agent", { labels: { "rune.io/zone": "b" } })
  const nodesOf = (name) => world.live(name).map(({ nodeId }) => nodeId)
  const cast = (name, spec) => {
    const { refusal } = world.submit({ type: "ApplyService", spec: { name, image: "app", ...spec } })
    world.converge()
    return refusal ?? nodesOf(name)
  }
  const why = (name) => KINDS.services.view(world.state, world.state.services.get(`default/${name}`)).statusMessage
  const set = (name, availability) => world.submit({ type: "SetNodeAvailability", name, availability })
  return { world, cast, nodesOf, why, set }
}

describe("affinity", () => {
  it.each([
    [{ required: ["disk=nvme"] }, ["n2", "n2", "n2", "n2"]],
    [{ required: ["disk!=nvme", "rune.io/zone"] }, ["n1", "n3", "n1", "n3"]],
    [{ preferred: ["rune.io/zone=b"] }, ["n3", "n3", "n3", "n3"]],
    [{ preferred: ["gpu"] }, ["n1", "n2", "n3", "n1"]],
    [{ spread: "zone" }, ["n1", "n3", "n2", "n3"]],
  ])("%j places four replicas on %j", (affinity, nodes) =>
    expect(cluster().cast("web", { scale: 4, affinity })).toEqual(nodes),
  )

  it("with waits for its company, and avoid keeps away from it", () => {
    const { cast, nodesOf, why } = cluster()
    cast("cache", { affinity: { with: ["app=db"] } })
    expect(why("cache")).toBe("No node can take it: 3 nodes are not running a service labelled app=db.")
    cast("db", { labels: { app: "db" }, affinity: { required: ["disk=nvme"] } })
    expect([nodesOf("cache"), cast("batch", { scale: 4, affinity: { avoid: ["app=db"] } })]).toEqual([
      ["n2"],
      ["n1", "n3", "n1", "n3"],
    ])
  })

  it("a service that avoids itself gets one a node, and can still roll", () => {
    const { world, cast } = cluster()
    const spec = { labels: { app: "web" }, affinity: { avoid: ["app=web"] } }
    expect(cast("web", { ...spec, scale: 4 })).toEqual(["n1", "n2", "n3", undefined])
    expect(cast("web", { ...spec, scale: 3, image: "app:2" })).toEqual(["n1", "n2", "n3"])
    expect(world.live().map(({ template }) => template.image)).toEqual(["app:2", "app:2", "app:2"])
  })
})

it("counts how many nodes failed which check, and places the instance when room appears", () => {
  const { world, cast, nodesOf, why, set } = cluster()
  cast("big", { resources: { memory: { request: "6Gi" } }, affinity: { required: ["disk=nvme"] } })
  set("n1", "Cordoned")
  world.describe("n3", { diskPressure: "/data is 95% full." })
  cast("web", { resources: { cpu: { request: "500m" }, memory: { request: "3Gi" } } })
  expect(why("web")).toBe(
    "No node can take it: 1 node is cordoned; 1 node is short of memory; 1 node is short of disk space.",
  )
  world.submit({ type: "DeleteService", name: "big" })
  world.converge()
  expect(nodesOf("web")).toEqual(["n2"])
})

it("does not place a process where its limits cannot be enforced", () => {
  const world = new World()
  world.describe("n1", { unavailable: { processLimits: "it needs root" } })
  world.submit({
    type: "ApplyService",
    spec: { name: "p", process: { command: "x" }, resources: { memory: { limit: "1Gi" } } },
  })
  expect(world.live()[0].unplaceable).toBe("No node can take it: 1 node is unable to run it (it needs root).")
})

it("a drain starts the replacement of a lone replica before it stops the old", () => {
  const { world, cast, nodesOf, set } = cluster()
  cast("web")
  world.onEntry = () => expect(world.live().some(({ ready, stopRequested }) => ready && !stopRequested)).toBe(true)
  set("n1", "Draining")
  world.converge()
  expect(nodesOf("web")).toEqual(["n2"])
})

it("a global service follows the nodes that match it", () => {
  const { world, cast, nodesOf, set } = cluster()
  const after = (change) => {
    change()
    world.converge()
    return nodesOf("agent").sort()
  }
  const spec = { mode: "global", affinity: { required: ["rune.io/zone=a"] } }
  expect(cast("agent", spec)).toEqual(["n1", "n2"])
  expect(after(() => world.submit({ type: "LabelNode", name: "n3", set: { "rune.io/zone": "a" } }))).toEqual([
    "n1",
    "n2",
    "n3",
  ])
  expect(after(() => world.submit({ type: "LabelNode", name: "n1", unset: ["rune.io/zone"] }))).toEqual(["n2", "n3"])
  expect(after(() => world.end(world.live("agent")[0]))).toEqual(["n2", "n3"])
  expect(after(() => cast("agent", { ...spec, image: "app:2" }))).toEqual(["n2", "n3"])
  expect(after(() => set("n2", "Cordoned"))).toEqual(["n2", "n3"])
  expect(after(() => world.end(world.live("agent").find(({ nodeId }) => nodeId === "n2")))).toEqual(["n2", "n3"])
  expect(after(() => set("n2", "Draining"))).toEqual(["n3"])
  expect(after(() => set("n2", "Open"))).toEqual(["n2", "n3"])
})

it("a rebalance fills a new node as previewed, at a bounded rate, and then has nothing to do", () => {
  const { world, cast, nodesOf } = cluster()
  cast("web", { scale: 12 })
  world.join("n4")
  expect(
    movesToRebalance(world.state, 10)
      .map(({ from, to }) => `${from} ${to}`)
      .sort(),
  ).toEqual(["n1 n4", "n2 n4", "n3 n4"])
  expect(world.submit({ type: "Rebalance", maxMoves: 2 }).impacts).toHaveLength(2)
  world.converge()
  world.submit({ type: "Rebalance" })
  world.converge()
  expect([nodesOf("web").filter((node) => node === "n4").length, movesToRebalance(world.state, 10)]).toEqual([3, []])
})

describe("a quota", () => {
  function limited(quota) {
    const { world, cast } = cluster()
    world.submit({ type: "ApplyNamespace", spec: { name: "default", quota } })
    return { world, cast }
  }

  it("bounds casts, scales and gradual scalings, and always lets a service shrink", () => {
    const { world, cast } = limited({ instances: 4, services: 2 })
    cast("a", { scale: 1 })
    world.submit({ type: "ScaleService", name: "a", scale: 3, gradual: {} })
    expect(cast("b", { scale: 2 }).message).toBe(
      'Namespace "default" has a quota of 4 instances, and this would make 5.',
    )
    cast("b", { scale: 1 })
    expect([
      world.submit({ type: "ScaleService", name: "b", scale: 2 }).refusal.reason,
      cast("c", { scale: 0 }).reason,
    ]).toEqual(["Exhausted", "Exhausted"])
    world.submit({ type: "ApplyNamespace", spec: { name: "default", quota: { instances: 1 } } })
    expect(world.submit({ type: "ScaleService", name: "a", scale: 2 }).refusal).toBeUndefined()
  })

  it("on CPU needs every service to say what it takes", () => {
    const { cast } = limited({ cpu: 1_000 })
    expect(cast("a", {}).field).toBe("resources.cpu")
    expect(cast("a", { scale: 2, resources: { cpu: { limit: "0.5" } } })).toHaveLength(2)
    expect(cast("b", { resources: { cpu: { request: "1m" } } }).message).toMatch(/would make 1001/)
  })
})
