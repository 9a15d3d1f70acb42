import { describe, expect, it } from "vitest"
import { KINDS } from "../../domain/index.ts"
import { GIVEN_TIME, given, World } from "../../src/testing/index.ts"

const web = { namespace: "default", name: "web" }
const created = { type: "ServiceCreated", ...web, id: "web", labels: {}, scale: 2, template: { image: "app:1" } }
const hasVip = { type: "VipAllocated", serviceId: "web", address: "10.96.0.2", reused: false }
const deleting = { type: "ServiceDeletionRequested", ...web }
const apply = (spec, more) => ({ type: "ApplyService", spec: { name: "web", image: "app:1", ...spec }, ...more })

describe("deciding", () => {
  it("a new service gets one replica and the first VIP", () =>
    given()
      .when(apply({}))
      .thenEvents({ ...created, id: "id-1", scale: 1 }, { ...hasVip, serviceId: "id-1" }))

  it("a missing namespace is created in the same entry", () =>
    given()
      .when(apply({ namespace: "prod", scale: 2 }))
      .thenEvents(
        { type: "NamespaceCreated", id: "id-1", spec: { name: "prod" } },
        { ...created, namespace: "prod", id: "id-2" },
        { ...hasVip, serviceId: "id-2" },
      ))

  it("the same spec changes nothing", () =>
    given(created, hasVip)
      .when(apply({ scale: 2 }))
      .thenEvents())

  it("an update holds only what changed", () =>
    given(created, hasVip)
      .when(apply({ scale: 3 }))
      .thenEvents({ type: "ServiceUpdated", ...web, scale: 3 }))

  it("a stale generation is a conflict", () =>
    given(created, hasVip)
      .when(apply({}, { ifGeneration: 2 }))
      .thenRefused("Conflict", /generation 1, not 2/))

  it("generation zero means that it must not exist", () =>
    given(created, hasVip)
      .when(apply({}, { ifGeneration: 0 }))
      .thenRefused("Conflict"))

  it("a service that is being deleted takes no update", () =>
    given(created, hasVip, deleting)
      .when(apply({}))
      .thenRefused("Conflict", /being deleted/))

  it("deleting twice is deleting once", () =>
    given(created, hasVip, deleting)
      .when({ type: "DeleteService", ...web })
      .thenEvents())

  it("scaling needs a service", () =>
    given()
      .when({ type: "ScaleService", ...web, scale: 1 })
      .thenRefused("NotFound"))

  it("a restart revives a stopped service at its last scale", () =>
    given(created, hasVip, { type: "ServiceScaled", ...web, scale: 0 })
      .when({ type: "RestartService", ...web })
      .thenEvents({ type: "ServiceRestarted", ...web, scale: 2 }))

  it("finalizing frees the VIP after its cooldown", () =>
    given(created, hasVip, deleting)
      .when({ type: "FinalizeService", ...web }, { actor: "system:services" })
      .thenEvents(
        { type: "VipReleased", serviceId: "web", availableAt: GIVEN_TIME + 60_000 },
        { type: "ServiceDeleted", ...web },
      ))

  it("a user without a policy is denied", () =>
    given({ type: "UserCreated", id: "guest", spec: { name: "guest", policies: [] } })
      .when(apply({}), { actor: "user:guest" })
      .thenRefused("Forbidden", /may not create or update services in namespace "default"/))

  it("a user confined to a namespace may restate it, and not change it", () => {
    const world = new World()
    const prod = { type: "ApplyNamespace", spec: { name: "prod" } }
    world.submit(prod)
    world.submit({
      type: "ApplyPolicy",
      spec: { name: "prod", rules: [{ resource: "services", verbs: ["*"], namespace: "prod" }] },
    })
    world.submit({ type: "ApplyUser", spec: { name: "dev", policies: ["prod"] } })
    expect(world.send("user:dev", prod).refusal).toBeUndefined()
    expect(world.send("user:dev", { ...prod, spec: { name: "prod", description: "mine" } }).refusal.reason).toBe(
      "Forbidden",
    )
  })

  it("a node cannot send a user's command", () =>
    given(created, hasVip)
      .when({ type: "DeleteService", ...web }, { actor: "node:n1" })
      .thenRefused("Forbidden"))

  it("a namespace with services is not deleted without force", () =>
    given({ type: "NamespaceCreated", id: "prod", spec: { name: "prod" } }, { ...created, namespace: "prod" }, hasVip)
      .when({ type: "DeleteNamespace", name: "prod" })
      .thenRefused("Conflict", /still has resources/))
})

describe("planning", () => {
  const view = (world) => KINDS.services.view(world.state, world.state.services.get("default/web"))
  const running = (spec, nodes = []) => {
    const world = new World()
    for (const node of nodes) world.join(node)
    world.submit(apply(spec))
    world.converge()
    return world
  }

  it("spreads replicas over the nodes", () => {
    const world = running({ scale: 3 }, ["n2", "n3"])
    expect(world.live().map(({ nodeId }) => nodeId)).toEqual(["n1", "n2", "n3"])
    expect(view(world)).toMatchObject({
      status: "Running",
      instanceCounts: { ready: 3 },
      discovery: { vip: "10.96.0.2" },
    })
  })

  it("scaling keeps the surviving instances", () => {
    const world = running({ scale: 2 })
    const [first] = world.live()
    world.submit(apply({ scale: 4 }))
    world.submit({ type: "ScaleService", ...web, scale: 1 })
    expect(view(world).status).toBe("Stopping")
    world.converge()
    expect(world.live()).toEqual([first])
  })

  it("restarts at once the first time, then waits twice as long each time, and keeps five ended instances", () => {
    const world = running({})
    const waits = Array.from({ length: 9 }, () => {
      world.end(world.live()[0])
      const waited = world.live()[0].notBefore - world.now
      expect(world.live()[0].nodeId).toBe(waited === 0 ? "n1" : undefined)
      world.wait(waited)
      return waited
    })
    expect(waits).toEqual([0, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000, 60_000, 60_000])
    expect(view(world)).toMatchObject({ status: "Failed", statusReason: "Restarting" })
    expect([world.state.instances.size, world.live()[0].restartCount]).toEqual([6, 9])
  })

  it("forgives failures after ten seconds of running", () => {
    const world = running({})
    world.end(world.live()[0])
    world.converge()
    world.wait(10_000)
    world.end(world.live()[0])
    expect(world.live()[0].nodeId).toBe("n1")
  })

  it("cites the failure as the cause of the replacement", () => {
    const world = running({})
    const { index } = world.end(world.live()[0])
    expect(world.entries.slice(index).map(({ cause, command }) => [command.type, cause])).toEqual([
      ["CreateInstances", index],
      ["PlaceInstances", index + 1],
    ])
  })

  it("a failing update leaves every old instance serving", () => {
    const world = running({ scale: 4 })
    const old = world.live()
    world.submit(apply({ scale: 4, image: "app:bad" }))
    for (let tries = 0; tries < 3; tries++) {
      for (const chore of world.chores())
        world.end(chore, { status: "Failed", reason: "ImageUnreachable", message: "No such image." })
      world.wait(5_000)
    }
    expect(world.live().filter(({ ready }) => ready)).toEqual(old)
    expect(view(world)).toMatchObject({
      status: "Failed",
      statusReason: "ImageUnreachable",
      statusMessage: "No such image. The previous version is kept running.",
    })
  })

  it("says why an instance fits nowhere, and places it once it does", () => {
    const world = new World()
    world.join("n2", "agent", { unavailable: { container: "no engine" } })
    world.submit(apply({ scale: 2, ports: [{ name: "http", port: 80, hostPort: 8080 }] }))
    expect(view(world)).toMatchObject({
      status: "Pending",
      statusReason: "Unplaceable",
      statusMessage:
        "No node can take it: 1 node is already using port 8080/tcp; 1 node is unable to run it (no engine).",
    })
    world.describe("n2")
    expect(world.live().map(({ nodeId }) => nodeId)).toEqual(["n1", "n2"])
  })

  it("keeps a deleted service until its instances have stopped", () => {
    const world = running({ scale: 2 })
    world.submit({ type: "DeleteService", ...web })
    world.obey(world.live()[0])
    expect(view(world).metadata.finalizers).toEqual(["instance-cleanup"])
    expect(view(world).deletion).toMatchObject({
      total_instances: 2,
      deleted_instances: 1,
      status: "deleting-instances",
      estimated_completion: new Date(world.now + 10_000).toISOString(),
      finalizers: [{ type: "instance-cleanup", status: "running" }],
    })
    expect(KINDS.instances.view(world.state, world.live()[0]).metadata.deletionTimestamp).toBe(
      new Date(world.now).toISOString(),
    )
    world.converge()
    expect([world.state.services.size, world.state.instances.size, world.state.vips.size]).toEqual([0, 0, 0])
  })

  it("refuses a report from another node, and a stale one", () => {
    const world = running({}, ["n2"])
    const [instance] = world.live()
    expect(world.end({ ...instance, nodeId: "n2" }).refusal.reason).toBe("Forbidden")
    expect(world.end({ ...instance, generation: 7 }).refusal.reason).toBe("Conflict")
    world.end(instance)
    expect(world.start(instance).refusal.reason).toBe("Conflict")
  })

  it("writes nothing while nothing happens, across an election too", () => {
    const world = running({ scale: 3 }, ["n2"])
    const { index } = world.state
    world.wait(600_000)
    world.changeLeader()
    expect(world.state.index).toBe(index)
  })
})
