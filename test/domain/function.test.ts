import { describe, expect, it } from "vitest"
import { RefreshFunction } from "../../domain/function/decide.ts"
import { EndFunctionRun, InvokeFunction } from "../../domain/function/decide-runs.ts"
import { World } from "../../src/testing/world.ts"

const ref = { namespace: "default", name: "f" }
const CODE = { runtime: "shell", code: { inline: "true" } }

function site(spec = {}, world = new World()) {
  const define = (more) => world.submit({ type: "ApplyFunction", spec: { name: "f", spec: { ...CODE, ...more } } })
  expect(define(spec).refusal).toBeUndefined()
  const runs = () => [...world.state.functionRuns.values()].sort((a, b) => a.id.localeCompare(b.id))
  return {
    world,
    define,
    runs,
    statuses: () => runs().map(({ status }) => status),
    invoke: (count = 1) =>
      Array.from({ length: count }, () => world.send("user:admin", InvokeFunction.make(ref))).at(-1),
    finish() {
      for (const { namespace, name, nodeId } of runs().filter(({ status }) => status === "Running"))
        world.send(`node:${nodeId}`, EndFunctionRun.make({ namespace, name, status: "Succeeded" }))
    },
  }
}

it("grows to its maximum, serves in order, shrinks to nothing across a change of leader, and then writes nothing", () => {
  const { world, invoke, statuses, finish } = site({ maxInstances: 2 })
  expect(world.live()).toEqual([])
  invoke(3)
  world.converge()
  expect([world.live().length, ...statuses()]).toEqual([2, "Running", "Running", "Pending"])
  finish()
  finish()
  world.wait(200_000)
  invoke()
  finish()
  world.changeLeader()
  world.wait(101_000)
  world.converge()
  expect(world.live().map(({ ordinal }) => ordinal)).toEqual([0])
  world.wait(200_000)
  world.converge()
  expect(world.state.instances.size + world.state.functionReviews.size).toBe(0)
  const { index } = world.state
  world.wait(86_400_000)
  expect(world.state.index).toBe(index)
})

it("lets a run finish on the old code, and gives the next the new", () => {
  const { world, invoke, define, finish, runs } = site({ maxInstances: 1 })
  invoke(2)
  world.converge()
  define({ maxInstances: 1, code: { inline: "echo new" } })
  expect(world.live().map(({ stopRequested }) => stopRequested)).toEqual([false])
  finish()
  world.converge()
  expect(world.state.instances.get(runs()[1].instanceId).template.program.code).toBe("echo new")
})

it("never repeats a run whose node falls silent, and serves the next elsewhere", () => {
  const { world, invoke, runs } = site()
  invoke()
  world.converge()
  world.join("n2")
  world.silence("n1")
  world.wait(61_000)
  invoke()
  world.converge()
  expect(runs().map(({ nodeId, endedAt }) => [nodeId, endedAt !== undefined])).toEqual([
    ["n1", true],
    ["n2", false],
  ])
  const late = EndFunctionRun.make({ ...ref, name: runs()[1].name, status: "Succeeded" })
  expect(world.send("node:n1", late).refusal.reason).toBe("Conflict")
})

it("fails waiting runs, rather than starting one instance after another that cannot start", () => {
  const { world, invoke, runs } = site({ maxInstances: 1 })
  invoke(3)
  world.end(world.live()[0], { status: "Failed", reason: "ImageUnreachable", message: "No such image." })
  expect(runs().map(({ message }) => message)).toEqual(Array(3).fill("Its instance failed (No such image)."))
  expect(world.live()).toEqual([])
})

it("bounds its queue, and the runs that it keeps", () => {
  const { world, invoke, runs } = site()
  expect(invoke(1_001).refusal.reason).toBe("Overloaded")
  for (const instance of world.live()) world.end(instance, { status: "Failed", reason: "LaunchFailed" })
  expect(runs()).toHaveLength(1_000)
  world.wait(61_000)
  expect(runs()).toHaveLength(100)
  expect(world.live()).toEqual([])
})

it("counts against a quota, and goes with its namespace", () => {
  const world = new World()
  world.submit({ type: "ApplyNamespace", spec: { name: "shop", quota: { instances: 3 } } })
  const apply = (maxInstances) =>
    world.submit({ type: "ApplyFunction", spec: { namespace: "shop", name: "f", spec: { ...CODE, maxInstances } } })
  expect([apply(4).refusal?.reason, apply(3).refusal]).toEqual(["Exhausted", undefined])
  world.send("user:admin", InvokeFunction.make({ namespace: "shop", name: "f" }))
  world.converge()
  world.submit({ type: "DeleteNamespace", name: "shop", force: true })
  world.converge()
  expect([world.state.namespaces.get("shop"), world.state.functionRuns.size]).toEqual([undefined, 0])
})

describe("an allow-list", () => {
  const allow = [
    { host: "192.0.2.7", ports: ["443/tcp"] },
    { host: "db.shop.rune" },
    { host: "api.example", ports: ["80"] },
  ]

  it("becomes the instances' policy, with names pinned to the addresses that it allows", () => {
    const { world } = site({ networkPolicy: { allow } })
    world.send("system:functions", RefreshFunction.make({ ...ref, addresses: { "api.example": ["192.0.2.9"] } }))
    const { networkPolicy, pinnedHosts } = world.state.functions.get("default/f").template
    expect(networkPolicy.egress).toEqual([
      { to: [{ cidr: "192.0.2.7/32" }], ports: ["443/tcp"] },
      { to: [{ service: "db", namespace: "shop" }] },
      { to: [{ cidr: "192.0.2.9/32" }], ports: ["80"] },
    ])
    expect(pinnedHosts).toEqual(["api.example:192.0.2.9"])
  })

  it("keeps the function off a node that cannot enforce it", () => {
    const { world, invoke, runs } = site({ networkPolicy: { allow: [] } })
    world.describe("n1", { unavailable: { networkPolicy: "it has no kernel network" } })
    invoke()
    world.wait(16_000)
    expect(runs()[0]).toMatchObject({ status: "Failed", message: expect.stringContaining("no kernel network") })
    expect(world.live()).toEqual([])
  })
})

it.each([
  [{ runtime: "go1.18" }, "runtime must be node"],
  [{ timeout: "1h" }, "timeout must be a duration of at most 15m"],
  [{ memoryLimit: "128" }, "memoryLimit must be a size"],
  [{ networkPolicy: { allow: [{ host: "*.example" }] } }, "allow[0].host must be"],
  [{ networkPolicy: { allow: [{ host: "10.0.0.300" }] } }, "allow[0].host must be"],
  [{ networkPolicy: { allow: [{ host: "db", ports: ["https"] }] } }, "ports[0] must be"],
])("refuses %j", (spec, message) => expect(() => site(spec)).toThrow(message))
