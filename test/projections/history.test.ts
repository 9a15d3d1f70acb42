import * as Result from "effect/Result"
import { describe, expect, it } from "vitest"
import { commandDecoder, foldEvents, initialState, KINDS, sentenceFor } from "../../domain/index.ts"
import { concerns } from "../../projections/history/segment.ts"
import { Sight } from "../../projections/history/sight.ts"
import { accountsOf, auditEventOf, differenceOf, fold, planRevert, why } from "../../projections/index.ts"
import { World } from "../../src/testing/index.ts"
import { decoded } from "../../src/testing/world.ts"

const WEB = { namespace: "default", name: "web" }
const OUT_OF_MEMORY = { status: "Failed", reason: "OutOfMemory", exitCode: 137 }

const apply = (world, spec = {}, actor = "user:admin") =>
  world.send(actor, decoded({ type: "ApplyService", spec: { name: "web", image: "app:1", ...spec } })).index
const stateAt = (world, index) => fold(initialState, world.entries.slice(0, index)).state
const accounts = (world) => accountsOf(initialState, world.entries)
const sentenceAt = (world, index) => sentenceFor(accounts(world)[index - 1])

function addUser(world, name, rules) {
  world.submit({ type: "Cast", policies: [{ name, rules }], users: [{ name, policies: [name] }] })
  return `user:${name}`
}

function storyOf(world, plural, name, earliest = 1) {
  const kept = accounts(world).slice(earliest - 1)
  const trail = {
    async *search(filter, index) {
      yield* kept.filter((one) => one.index <= index && one.touches.some((touch) => concerns(filter, touch))).reverse()
    },
    account: async (index) => kept.find((one) => one.index === index),
    stateAt: async (index) => stateAt(world, index),
  }
  return why(trail, world.state, KINDS[plural], { namespace: KINDS[plural].namespaced ? "default" : "", name })
}

const textsOf = (story) => story.steps.map(({ text }) => text.replace(/(web-\d)-\w+/g, "$1"))

describe("a sentence", () => {
  it("names the instance and the node that events know only by id", () => {
    const world = new World()
    const index = apply(world)
    world.converge()
    const [{ name }] = world.live()
    expect([0, 1, 2, 3].map((step) => sentenceAt(world, index + step))).toEqual([
      "user:admin created service default/web.",
      `system:services created instance default/${name}.`,
      `system:scheduler placed instance default/${name} on n1.`,
      `node:n1 started instance default/${name} and found it ready.`,
    ])
  })

  it("tells a refusal, and sums up many events", () => {
    const world = new World()
    const refused = world.submit({ type: "ScaleService", name: "web", scale: 2 }).index
    expect(sentenceAt(world, refused)).toMatch(
      /^user:admin tried to scale service default\/web, and was refused: There/,
    )
    expect(sentenceAt(world, apply(world, { scale: 40 }) + 1)).toMatch(/created instance \S+ \(and 39 more\)\.$/)
  })

  it("reads an event that it does not know as its own words", () => {
    const world = new World()
    const index = apply(world)
    const account = accounts(world)[index - 1]
    const told = (event) => sentenceFor({ ...account, entry: { ...account.entry, events: [event] } })
    expect(told({ type: "CanaryRolledBack", ...WEB })).toBe("user:admin rolled back the canary of service default/web.")
    expect(told({ type: "KeyringRotated" })).toBe("user:admin rotated keyring.")
  })
})

describe("why", () => {
  it("goes from a restart, through the failure, to who lowered the limit", async () => {
    const world = new World()
    const alice = addUser(world, "alice", [{ resource: "*", verbs: ["*"] }])
    apply(world, { resources: { memory: { limit: "256Mi" } } })
    world.converge()
    const lowered = apply(world, { resources: { memory: { limit: "64Mi" } } }, alice)
    world.converge()
    world.submit({
      type: "ApplyService",
      spec: { ...WEB, image: "app:1", labels: { a: "b" }, resources: { memory: { limit: "64Mi" } } },
    })
    world.wait(120_000)
    world.end(world.live()[0], OUT_OF_MEMORY)
    world.wait(1_000)
    world.converge()
    const story = await storyOf(world, "instances", world.live()[0].name)
    expect(textsOf(story)).toEqual([
      "node:n1 started instance default/web-0 and found it ready.",
      "1 second earlier, system:services created instance default/web-0.",
      "That was because node:n1 reported that instance default/web-0 was killed for memory.",
      "2 minutes earlier, system:services created instance default/web-0.",
      "2 minutes before it failed, it got its template when user:alice changed resources.memory.limit from 256Mi to 64Mi in service default/web.",
    ])
    expect([story.steps.at(-1).index, story.cutShort]).toEqual([lowered, undefined])
    expect((await storyOf(world, "services", "web")).steps).toEqual(story.steps)
    expect((await storyOf(world, "services", "web", lowered + 1)).cutShort).toMatch(/older than the history/)
  })

  it("ends at the user behind a rollout in waves", async () => {
    const world = new World()
    apply(world, { scale: 8 })
    world.converge()
    const index = apply(world, { scale: 8, image: "app:2" })
    world.converge()
    const { standing, steps } = await storyOf(world, "services", "web")
    expect(standing).toBe("Service default/web is Running.")
    expect(steps.at(-1)).toMatchObject({ index, text: expect.stringContaining("changed image from app:1 to app:2") })
  })

  it("ends at the silence of a node", async () => {
    const world = new World()
    for (const name of ["n2", "n3"]) world.join(name)
    apply(world)
    world.converge()
    const [{ nodeId }] = world.live()
    world.silence(nodeId)
    world.wait(30_000)
    expect(textsOf(await storyOf(world, "services", "web")).at(-1)).toBe(
      `That was because system:nodes marked node ${nodeId} silent.`,
    )
  })

  it("ends at the configmap whose change replaced an instance", async () => {
    const world = new World()
    const configure = (level) => world.submit({ type: "ApplyConfigmap", spec: { name: "conf", data: { level } } })
    configure("info")
    apply(world, { envFrom: [{ configmap: "conf" }] })
    world.converge()
    configure("debug")
    world.converge()
    expect(textsOf(await storyOf(world, "instances", world.live()[0].name)).at(-1)).toBe(
      "That was because user:admin changed data.level from info to debug in configmap default/conf.",
    )
  })

  it("tells who deleted what is gone, and nothing of what never was", async () => {
    const world = new World()
    apply(world)
    world.converge()
    const { index } = world.submit({ type: "DeleteService", name: "web" })
    world.converge()
    const { standing, steps } = await storyOf(world, "services", "web")
    expect([standing, steps.at(-1).index]).toEqual(["Service default/web is gone.", index])
    expect(await storyOf(world, "services", "other")).toBeUndefined()
  })
})

describe("a revert", () => {
  const plan = (world, index) => planRevert(stateAt(world, index - 1), world.entries[index - 1], world.state)
  const refusalOf = (world, index) => plan(world, index).failure
  const revert = (world, index, actor = "user:admin") =>
    world.send(actor, { type: "Revert", commands: Result.getOrThrow(plan(world, index)).map(({ command }) => command) })
  const web = (world) => world.state.services.get("default/web")

  it("puts back the fields that the entry changed, and keeps later changes to others", () => {
    const world = new World()
    apply(world, { env: { A: "1" } })
    const index = apply(world, { image: "app:2", env: { A: "1", B: "2" }, command: "run" })
    world.submit({ type: "ScaleService", name: "web", scale: 3 })
    expect(revert(world, index).refusal).toBeUndefined()
    expect([web(world).scale, web(world).template]).toEqual([3, { image: "app:1", env: { A: "1" } }])
    expect(plan(world, index).success).toEqual([])
  })

  it("is refused when a later entry changed the same field, or the resource has gone", () => {
    const world = new World()
    const created = apply(world, { scale: 0 })
    const index = apply(world, { scale: 0, image: "app:2" })
    const later = apply(world, { scale: 0, image: "app:3" })
    expect(refusalOf(world, index)).toEqual({
      reason: "Conflict",
      message: `The service "web" in namespace "default" has had its image changed again. Its last change is entry ${later}.`,
    })
    expect(refusalOf(world, created).message).toContain("has changed since it was created")
    world.submit({ type: "DeleteService", name: "web" })
    expect(refusalOf(world, later).message).toContain("has been deleted since")
  })

  it("deletes what was created, a service before its configmap, and brings back what was deleted", () => {
    const world = new World()
    const ref = { namespace: "prod", name: "web" }
    const { index } = world.submit({
      type: "Cast",
      configmaps: [{ ...ref, data: { a: "b" } }],
      services: [{ ...ref, image: "app:1", scale: 0, envFrom: [{ configmap: "web" }] }],
    })
    const undone = revert(world, index)
    expect([undone.refusal, world.state.services.size, world.state.configmaps.size]).toEqual([undefined, 0, 0])
    expect(revert(world, undone.index).refusal).toBeUndefined()
    expect([world.state.services.get("prod/web").template.image, world.state.configmaps.size]).toEqual(["app:1", 1])
  })

  it("rolls a secret back without showing a value, and does not bring a deleted one back", () => {
    const world = new World()
    const set = (key) => world.submit({ type: "ApplySecret", spec: { name: "db", data: { key } } }).index
    set("first")
    const index = set("second")
    expect(JSON.stringify(plan(world, index))).not.toMatch(/first|second/)
    revert(world, index)
    expect(world.state.secrets.get("default/db").data).toEqual({ key: "first" })
    const labelled = world.submit({ type: "ApplySecret", spec: { name: "db", labels: { a: "b" }, data: { key: "x" } } })
    expect(refusalOf(world, labelled.index).message).toContain("only those roll back")
    const deleted = world.submit({ type: "DeleteSecret", name: "db" }).index
    expect(refusalOf(world, deleted).message).toContain("cannot be brought back")
  })

  it("never drops a registry password that views leave out", () => {
    const world = new World()
    const registry = { auth: { username: "me", password: "sealed" } }
    apply(world, { registry })
    expect(refusalOf(world, apply(world, { registry, image: "app:2" })).message).toContain("registry.auth.password")
  })

  it("needs the rights to its commands, a spec to undo, and cannot be written by a caller", () => {
    const world = new World()
    const reader = addUser(world, "reader", [{ resource: "*", verbs: ["list"] }])
    const index = apply(world)
    expect(revert(world, index, reader).refusal.reason).toBe("Forbidden")
    expect(refusalOf(world, index + 1).reason).toBe("Invalid")
    expect(Result.isFailure(commandDecoder("user")({ type: "Revert", commands: [] }))).toBe(true)
  })
})

it("events count a repeat in the one before, and only a repeat", () => {
  const world = new World()
  apply(world)
  const crashes = [OUT_OF_MEMORY, OUT_OF_MEMORY, OUT_OF_MEMORY, undefined, OUT_OF_MEMORY].map((ending) => {
    const { index } = world.end(world.live()[0], ending)
    world.wait(60_000)
    return index
  })
  const events = foldEvents(accounts(world))
  const failures = events.filter(({ kind, level }) => kind === "Service" && level === "ERR")
  expect(failures.map(({ reason, count, seq }) => [reason, count, seq])).toEqual([
    ["OutOfMemory", 3, crashes[2]],
    ["Exited", 1, crashes[3]],
    ["OutOfMemory", 1, crashes[4]],
  ])
  expect(failures[0]).toMatchObject({
    id: `Service/web/${crashes[0]}`,
    message: "An instance was killed for memory.",
    firstSeen: "2030-01-01T00:00:00.000Z",
    lastSeen: "2030-01-01T00:02:00.000Z",
  })
  expect(new Set(events.map(({ id }) => id)).size).toBe(events.length)
})

it("the audit trail has creations, denials and reveals", () => {
  const world = new World()
  const stranger = addUser(world, "stranger", [])
  const { index } = world.submit({ type: "ApplySecret", spec: { name: "db", data: { key: "value" } } })
  world.submit({ type: "RevealSecret", name: "db" })
  world.send(stranger, decoded({ type: "RevealSecret", name: "db" }))
  const db = { resource: "secrets", resourceRef: "default/db", namespace: "default" }
  expect(
    accounts(world)
      .slice(index - 1)
      .map(auditEventOf),
  ).toMatchObject([
    { ...db, actor: "admin", action: "create", outcome: "success", message: "user:admin created secret default/db." },
    { ...db, actor: "admin", action: "reveal", outcome: "success", message: "user:admin revealed secret default/db." },
    { ...db, actor: "stranger", action: "reveal", outcome: "denied" },
  ])
})

it("a difference lists the innermost fields", () => {
  const world = new World()
  const first = apply(world, { scale: 0, env: { A: "1", B: "2" } })
  const second = apply(world, { scale: 0, env: { A: "2" } })
  const between = (from, to) => differenceOf(KINDS.services, WEB, stateAt(world, from), stateAt(world, to))
  expect(between(first, second).fields.filter(({ path }) => path[0] !== "metadata")).toEqual([
    { path: ["env", "A"], before: "1", after: "2" },
    { path: ["env", "B"], before: "2" },
  ])
  expect([between(1, first).action, between(first, 1).action, between(first, first)]).toEqual([
    "created",
    "deleted",
    undefined,
  ])
})

it("a reader sees nothing of another namespace, nor of a kind that it may not list", () => {
  const world = new World()
  const rules = ["audit", "services"].map((resource) => ({ resource, verbs: ["list"], namespace: "mine" }))
  const reader = addUser(world, "reader", rules)
  const service = (namespace, name) => ({ namespace, name, image: "app:1" })
  world.submit({
    type: "Cast",
    configmaps: [{ namespace: "mine", name: "web", data: { key: "hidden" } }],
    services: [service("hidden", "web"), service("mine", "web")],
  })
  world.submit({ type: "ScaleService", namespace: "hidden", name: "none", scale: 1 })
  world.converge()
  const sight = new Sight(world.state, reader)
  const seen = accounts(world).flatMap((account) => sight.of(account) ?? [])
  expect(seen.map((account) => sentenceFor(account))).toEqual([
    "user:admin created service mine/web.",
    "system:services completed the rollout of service mine/web.",
  ])
  expect(JSON.stringify(seen)).not.toContain("hidden")
})
