import { describe, expect, it } from "vitest"
import { sentenceFor } from "../../domain/index.ts"
import { Samples } from "../../src/engine/samples.ts"
import { World } from "../../src/testing/index.ts"

function cluster(autoscale = {}, more = {}) {
  const world = new World()
  const spec = {
    name: "web",
    image: "app:1",
    resources: { cpu: { request: "200m" }, memory: { request: "100Mi" } },
    ...more,
  }
  const cast = (changes = {}) =>
    world.submit({
      type: "ApplyService",
      spec: { ...spec, autoscale: { max: 10, target: "50%", cooldown: "30s", ...autoscale }, ...changes },
    })
  const scale = () => world.state.services.get("default/web").scale
  /** The scales that the service goes through while its replicas share this load. */
  const under = (total, seconds, isHeard = (_) => true) => {
    const scales = [scale()]
    world.usageOf = (one) => (isHeard(one) ? { cpu: total / scale(), memory: (total / scale()) * 2 ** 20 } : undefined)
    for (let second = 0; second < seconds; second++) {
      world.wait(1000)
      world.converge()
      if (scale() !== scales.at(-1)) scales.push(scale())
    }
    return scales
  }
  cast()
  world.converge()
  return { world, cast, scale, under }
}

describe("the autoscaler", () => {
  it("goes out at once to what the load needs, and back in by halves", () => {
    const { under } = cluster()
    expect(under(750, 120)).toEqual([1, 8])
    expect(under(5000, 120)).toEqual([8, 10])
    expect(under(0, 200)).toEqual([10, 5, 2, 1])
  })

  it("keeps to its step, and to its cooldown across leaders", () => {
    const { world, under } = cluster({ min: 2, step: 2, metric: "memory" })
    expect(under(1000, 20)).toEqual([2, 4])
    world.changeLeader()
    expect(under(1000, 8)).toEqual([4])
    expect(under(1000, 10)).toEqual([4, 6])
    expect(under(0, 200)).toEqual([6, 4, 2])
  })

  it("writes nothing near its target", () => {
    const { world, under } = cluster({ target: "100m" })
    under(300, 10)
    const { index } = world.state
    for (const load of [325, 210, 300]) under(load, 60)
    expect(world.state.index).toBe(index)
  })

  it("never scales in while a sample is missing, but does scale out", () => {
    const { under } = cluster({}, { scale: 4 })
    expect(under(0, 120, () => false)).toEqual([4])
    expect(under(0, 120, ({ ordinal }) => ordinal > 0)).toEqual([4])
    expect(under(800, 10, ({ ordinal }) => ordinal > 0)).toEqual([4, 6])
  })

  it("keeps its count through a cast, within the new bounds, and leaves a stopped service alone", () => {
    const { world, cast, scale, under } = cluster()
    under(600, 10)
    expect([cast().impacts[0].action, scale()]).toEqual(["unchanged", 6])
    cast({ image: "app:2", autoscale: { max: 4 } })
    expect(scale()).toBe(4)
    expect(world.submit({ type: "ScaleService", name: "web", scale: 5 }).refusal.message).toContain("from 1 to 4")
    world.submit({ type: "ScaleService", name: "web", scale: 0 })
    expect(under(600, 120)).toEqual([0])
    cast({ scale: 2, autoscale: { max: 4, enabled: false } })
    expect(under(600, 120)).toEqual([2])
  })

  it("stops at the namespace's quota, and says what it saw", () => {
    const { world, under } = cluster()
    world.submit({ type: "ApplyNamespace", spec: { name: "default", quota: { instances: 3 } } })
    expect(under(900, 120)).toEqual([1, 3])
    const entries = world.entries.filter(({ actor }) => actor === "system:autoscaler")
    const touches = [{ kind: "service", namespace: "default", name: "web", id: "", action: "updated", generation: 2 }]
    expect(entries.map((entry) => sentenceFor({ entry, touches, nodeNames: new Map() }))).toEqual([
      expect.stringContaining("to 3 (Its instances used 900m of CPU on average, and the target is 100m of CPU)"),
    ])
  })

  it.each([
    [{ min: 3, max: 2 }, {}, "autoscale.max"],
    [{ target: "lots" }, {}, "autoscale.target"],
    [{ target: "0%" }, {}, "autoscale.target"],
    [{ metric: "memory" }, { resources: {} }, "autoscale.target"],
    [{}, { mode: "global" }, "autoscale"],
  ])("refuses %j with %j", (autoscale, more, field) => expect(() => cluster(autoscale, more)).toThrow(field))
})

it("samples give a rate only while they are fresh, span a while and are of one run", () => {
  let now = 0
  const samples = new Samples({ monotonic: () => now })
  const hear = (at, cpuMs) => {
    now = at
    samples.record({ takenAt: at + 500, instances: { a: { cpuMs, memUsedBytes: 10 } } })
    return samples.usageOf("a", 15_000)?.cpu
  }
  expect([hear(0, 100), hear(2000, 600), hear(4000, 1100), hear(6000, 3100)]).toEqual([undefined, undefined, 250, 500])
  expect(samples.usageOf("a", 3000)).toBeUndefined()
  now = 13_000
  expect(samples.usageOf("a", 15_000)).toBeUndefined()
  expect(hear(14_000, 5)).toBeUndefined()
})
