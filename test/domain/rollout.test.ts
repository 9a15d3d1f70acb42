import fc from "fast-check"
import { describe, expect, it } from "vitest"
import { isWanted, KINDS } from "../../domain/index.ts"
import { ReportInstance } from "../../domain/instance/decide.ts"
import { violationsIn, World } from "../../src/testing/index.ts"

const CRASH = { status: "Failed", reason: "Exited", exitCode: 1, message: "It exited with code 1." }
const hostPort = [{ name: "http", port: 80, hostPort: 8080 }]

function cluster(spec = {}, nodes = 3) {
  const world = new World()
  for (let n = 2; n <= nodes; n++) world.join(`n${n}`)
  const cast = (changes = {}) =>
    world.submit({ type: "ApplyService", spec: { name: "web", image: "app:1", scale: 3, ...spec, ...changes } })
  const view = (name = "web") => KINDS.services.view(world.state, world.state.services.get(`default/${name}`))
  const serving = () => world.live("web").filter((one) => one.ready && isWanted(one))
  const images = () => serving().map(({ template }) => template.image)
  /** Nodes do all that they are asked, but `app:bad` crashes at its start. */
  const run = (durationMs = 0) => {
    for (const end = world.now + durationMs; ; world.wait(500)) {
      for (let [next] = world.chores(); next; [next] = world.chores())
        if (next.template.image === "app:bad" && !next.stopRequested) world.end(next, CRASH)
        else world.obey(next)
      if (world.now >= end) return
    }
  }
  cast()
  run()
  return { world, cast, view, serving, images, run }
}

describe("a rolling update", () => {
  const moves = fc.array(
    fc.record({
      is: fc.constantFrom("obey", "obey", "obey", "crash", "wait", "elect", "cast", "drain"),
      pick: fc.nat(99),
    }),
    { maxLength: 120, size: "max" },
  )

  it("never drops below its ready count, whatever the new instances do, and always converges", () =>
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 9 }), moves, (scale, history) => {
        const { world, cast, view, serving, images, run } = cluster({ scale })
        world.onEntry = (state) => {
          expect(new Set(serving().map(({ ordinal }) => ordinal)).size).toBe(scale)
          expect(violationsIn(state)).toEqual([])
        }
        cast({ image: "app:2" })
        for (const { is, pick } of history) {
          const chores = world.chores()
          const chore = chores[pick % chores.length]
          if (is === "wait") world.wait(pick * 100)
          else if (is === "elect") world.changeLeader()
          else if (is === "cast") cast({ image: `app:${pick % 3}` })
          else if (is === "drain")
            world.submit({
              type: "SetNodeAvailability",
              name: `n${2 + (pick % 2)}`,
              availability: pick < 50 ? "Draining" : "Open",
            })
          else if (chore && is === "crash") world.end(chore, CRASH)
          else if (chore) world.obey(chore)
        }
        cast({ image: "app:last" })
        run()
        expect([view().status, images(), world.live().length]).toEqual([
          "Running",
          Array(scale).fill("app:last"),
          scale,
        ])
      }),
      { numRuns: 300 },
    ))

  it("converges by itself once the new instances stop crashing", () =>
    fc.assert(
      fc.property(
        fc.integer({ min: 1, max: 9 }),
        fc.array(fc.nat(), { maxLength: 30, size: "max" }),
        (scale, crashes) => {
          const { world, cast, view, images, run } = cluster({ scale })
          cast({ image: "app:2" })
          for (const pick of crashes) {
            const placed = world.live().filter(({ nodeId }) => nodeId)
            if (placed.length > 0) world.end(placed[pick % placed.length], CRASH)
            if (pick % 3 === 0) world.wait(4_000)
          }
          run(125_000)
          expect([view().status, images(), world.live().length]).toEqual(["Running", Array(scale).fill("app:2"), scale])
        },
      ),
      { numRuns: 200 },
    ))

  it("replaces a quarter at a time", () => {
    const { world, cast } = cluster({ scale: 8 })
    cast({ image: "app:2" })
    expect(world.chores().map(({ ordinal, replaces }) => [ordinal, replaces])).toEqual([
      [0, true],
      [1, true],
    ])
  })

  it("that fails keeps the old version running, even through its own crashes and a scale-up", () => {
    const { world, cast, view, serving, images, run } = cluster()
    cast({ image: "app:bad" })
    run(5_000)
    for (const old of serving()) world.end(old, CRASH)
    world.submit({ type: "ScaleService", name: "web", scale: 4 })
    run(5_000)
    expect(images()).toEqual(Array(4).fill("app:1"))
    expect(view()).toMatchObject({
      status: "Failed",
      statusMessage: "It exited with code 1. The previous version is kept running.",
    })
  })

  it("that is taken back keeps the old instances", () => {
    const { world, cast, view, serving, run } = cluster()
    const old = serving()
    cast({ image: "app:bad" })
    run(5_000)
    cast()
    run()
    expect([view().status, world.live()]).toEqual(["Running", old])
  })

  it("fails when an instance never becomes ready, and says what the probe saw", () => {
    const { world, cast, view, images } = cluster()
    cast({ image: "app:2" })
    const [{ id, generation, nodeId }] = world.chores()
    const unreadiness = { message: "GET /ready answered 503.", overdue: true }
    world.send(
      `node:${nodeId}`,
      ReportInstance.make({ id, generation, whereabouts: { ip: "", endpoints: [] }, ready: false, unreadiness }),
    )
    expect([view().status, view().statusReason, images()]).toEqual(["Failed", "Unhealthy", Array(3).fill("app:1")])
  })

  it("fits on full nodes, since a successor takes its predecessor's share", () => {
    const { cast, images, run } = cluster({ resources: { memory: { request: "7Gi" } } })
    cast({ image: "app:2" })
    run()
    expect(images()).toEqual(Array(3).fill("app:2"))
  })

  it("gives every replica the digest that the first node saw", () => {
    const { world, cast, run } = cluster({ scale: 8 })
    cast({ image: "app:2" })
    for (const [at, { id, generation, nodeId }] of world.chores().entries())
      world.send(
        `node:${nodeId}`,
        ReportInstance.make({ id, generation, imageDigest: `sha256:${String(at).repeat(64)}` }),
      )
    run()
    expect(new Set(world.live().map(({ imageDigest }) => imageDigest))).toEqual(new Set([`sha256:${"0".repeat(64)}`]))
  })
})

it("stages that are reported together follow each other on the timeline", () => {
  const { world, cast } = cluster({ scale: 1 })
  cast({ image: "app:2" })
  const [{ id, generation, nodeId }] = world.chores()
  world.wait(900)
  const step = (stage, durationMs) => ({ stage, status: "Succeeded", attempt: 1, durationMs })
  const steps = [step("pull", 300), step("create", 100), step("start", 500)]
  world.send(`node:${nodeId}`, ReportInstance.make({ id, generation, steps }))
  const { timeline } = KINDS.instances.view(world.state, world.state.instances.get(id))
  const starts = timeline.map(({ startedAt }) => Date.parse(startedAt) - Date.parse(timeline[0].startedAt))
  expect(starts).toEqual([0, 0, 300, 400])
})

describe.each([
  ["recreate", { updateStrategy: "recreate" }],
  ["a host port", { ports: hostPort }],
  ["at-most-one", { atMostOne: true }],
])("with %s", (_, spec) => {
  it("a slot never holds two versions", () => {
    const { world, cast, images, run } = cluster(spec)
    world.onEntry = () => expect(new Set(world.live().map(({ ordinal }) => ordinal)).size).toBe(world.live().length)
    cast({ image: "app:2" })
    run()
    expect(images()).toEqual(Array(3).fill("app:2"))
  })

  it("a failed update brings the old version back and rests, until it is cast again", () => {
    const { world, cast, view, images, run } = cluster(spec)
    cast({ image: "app:bad" })
    run(10_000)
    const { index } = world.state
    run(120_000)
    expect([view().status, images(), world.state.index]).toEqual(["Failed", Array(3).fill("app:1"), index])
    cast({ image: "app:bad" })
    expect(view().status).toBe("Deploying")
  })
})

it("recreate stops every old instance before it makes a new one", () => {
  const { world, cast, run } = cluster({ updateStrategy: { type: "recreate" } })
  world.onEntry = () => expect(new Set(world.live().map(({ generation }) => generation)).size).toBeLessThan(2)
  cast({ image: "app:2" })
  run()
  expect(world.live()).toHaveLength(3)
})

it.each([
  ["a cast", ({ cast }) => cast()],
  ["a restart", ({ world }) => world.submit({ type: "RestartService", name: "web" })],
])("repeated failure is Stalled, and %s clears that at once", (_, clear) => {
  const stalled = cluster({ image: "app:bad", scale: 1 })
  const statuses = () => stalled.world.live().map((one) => KINDS.instances.view(stalled.world.state, one).status)
  stalled.run(100_000)
  expect(statuses()).toEqual(["Stalled"])
  clear(stalled)
  expect(statuses()).toEqual(["Starting"])
})

it.each([
  ["OnFailure", { status: "Exited", exitCode: 0 }, 0, "Running"],
  ["OnFailure", CRASH, 8, "Deploying"],
  ["Never", CRASH, 0, "Failed"],
  ["Always", { status: "Exited", exitCode: 0 }, 8, "Deploying"],
])(
  "under %s, an ending of %j leaves %i live instances and a service that is %s",
  (restartPolicy, ending, live, status) => {
    const { world, view } = cluster({ restartPolicy, scale: 8 })
    for (const instance of world.live()) world.end(instance, ending)
    world.changeLeader()
    expect([world.live().length, view().status]).toEqual([live, status])
  },
)

describe("gradual scaling", () => {
  const gradually = (world, scale, more) =>
    world.submit({ type: "ScaleService", name: "web", scale, gradual: { step: 2, intervalSeconds: 10, ...more } })

  it("waits for the interval and for the last step's instances", () => {
    const { world, view, run } = cluster()
    gradually(world, 8)
    world.wait(60_000)
    expect(view().scale).toBe(5)
    run(9_000)
    expect(view().scale).toBe(7)
    run(1_000)
    expect(view()).toMatchObject({
      scale: 8,
      status: "Running",
      scaling: { status: "completed", current_scale: 3, target_scale: 8 },
    })
  })

  it.each([
    [true, 3],
    [false, 5],
  ])("with rollbackOnFail %s, ends a failure at scale %i", (rollbackOnFail, scale) => {
    const { world, view } = cluster()
    gradually(world, 8, { rollbackOnFail })
    for (const _ of [1, 2]) world.end(world.live().at(-1), CRASH)
    expect(view()).toMatchObject({
      scale,
      scaling: { status: "failed", failure_reason: expect.stringContaining("code 1") },
    })
  })

  it("is cancelled by another scale", () => {
    const { world, view, run } = cluster()
    gradually(world, 8)
    world.submit({ type: "ScaleService", name: "web", scale: 1 })
    run(60_000)
    expect(world.entries.flatMap(({ events }) => events)).toContainEqual(
      expect.objectContaining({ type: "ScalingEnded", status: "cancelled" }),
    )
    expect(view()).toMatchObject({ scale: 1, scaling: { mode: "immediate", status: "completed", target_scale: 1 } })
  })
})

describe("a dependency", () => {
  const database = (world, more) => world.submit({ type: "ApplyService", spec: { name: "db", image: "db", ...more } })

  it("holds a service until one of its instances is ready", () => {
    const { world, view } = cluster({ dependencies: ["db"] })
    expect(view()).toMatchObject({
      status: "Pending",
      statusMessage: 'It waits for the service "db" in namespace "default" to exist.',
    })
    database(world)
    world.start(world.live("db")[0], false)
    expect(world.live("web")).toEqual([])
    world.start(world.live("db")[0])
    expect(world.live("web")).toHaveLength(3)
  })

  it("that times out fails the service, which still recovers", () => {
    const { world, view, run } = cluster({ dependencies: [{ service: "db", timeoutSeconds: 30 }] })
    world.wait(30_000)
    expect(view()).toMatchObject({ status: "Failed", statusReason: "DependencyNotReady" })
    database(world)
    run()
    expect(view().status).toBe("Running")
  })

  it("that is optional is not waited for when absent", () =>
    expect(cluster({ dependencies: [{ service: "db", optional: true }] }).view().status).toBe("Running"))

  it("cannot close a cycle", () => {
    const { world } = cluster({ dependencies: ["db.default.rune"] })
    expect(database(world, { dependencies: ["service:web"] }).refusal.message).toBe(
      "The dependencies form a cycle: default/db -> default/web -> default/db.",
    )
    expect(database(world, { dependencies: ["db"] }).refusal.reason).toBe("Invalid")
  })
})

describe("a configmap", () => {
  const env = { LEVEL: "level {{ configmap: settings/level }}" }
  const put = (world, data) => world.submit({ type: "ApplyConfigmap", spec: { name: "settings", data } })
  const levels = (serving) => serving().map(({ template }) => template.inputs["configmap default/settings"].level)

  it("that is missing says so, and the service starts once it appears", () => {
    const { world, view, run } = cluster({ env })
    expect(view()).toMatchObject({
      status: "Pending",
      statusReason: "ConfigMissing",
      statusMessage: 'There is no configmap "settings" in namespace "default".',
    })
    put(world, { other: "" })
    expect(view().statusMessage).toMatch(/has no key "level"/)
    put(world, { level: "info" })
    run()
    expect(view().status).toBe("Running")
  })

  it("rolls its consumers when a key that they use changes, and on a rollback", () => {
    const { world, serving, run } = cluster({ env })
    put(world, { level: "info" })
    run()
    world.submit({ type: "PatchConfigmap", name: "settings", data: { unused: "x" } })
    expect(world.chores()).toEqual([])
    world.submit({ type: "PatchConfigmap", name: "settings", data: { level: "debug" } })
    run()
    expect(levels(serving)).toEqual(["debug", "debug", "debug"])
    world.submit({ type: "RollbackConfigmap", name: "settings", version: 1 })
    run()
    expect([levels(serving), world.state.configmaps.get("default/settings").generation]).toEqual([
      ["info", "info", "info"],
      4,
    ])
  })

  it("that an update lacks leaves the old version running", () => {
    const { world, cast, serving, images, run } = cluster()
    cast({ image: "app:2", env })
    world.end(serving()[0], CRASH)
    run()
    expect(images()).toEqual(Array(3).fill("app:1"))
  })

  it.each([
    [{}, undefined],
    [{ securityContext: { privileged: true } }, "Forbidden"],
  ])("of a service with %j gives a user without privileged: %s", (spec, reason) => {
    const { world } = cluster({ env, ...spec })
    world.submit({ type: "ApplyUser", spec: { name: "dev", policies: ["readwrite"] } })
    const ref = { namespace: "default", name: "settings" }
    const creating = world.send("user:dev", { type: "ApplyConfigmap", spec: { ...ref, data: { level: "a" } } })
    put(world, { level: "b" })
    const patching = world.send("user:dev", { type: "PatchConfigmap", ...ref, data: { level: "c" } })
    expect([creating.refusal?.reason, patching.refusal?.reason]).toEqual([reason, reason])
  })

  it("that another namespace uses keeps its own from being deleted", () => {
    const { world } = cluster({ envFrom: ["configmap:settings.shared.rune"] })
    world.submit({ type: "ApplyConfigmap", spec: { namespace: "shared", name: "settings", data: { A: "" } } })
    expect(world.submit({ type: "DeleteNamespace", name: "shared", force: true }).refusal.message).toMatch(
      /another namespace uses/,
    )
  })

  it("cannot be deleted while in use, and keeps ten versions", () => {
    const { world } = cluster({ env })
    for (let version = 1; version <= 12; version++) put(world, { level: `v${version}` })
    expect(world.submit({ type: "DeleteConfigmap", name: "settings" }).refusal.message).toMatch(/used by service "web"/)
    expect(world.submit({ type: "RollbackConfigmap", name: "settings", version: 2 }).refusal.reason).toBe("NotFound")
    expect(world.state.configVersions.size).toBe(10)
  })
})
