import { describe, expect, it } from "vitest"
import { KINDS } from "../../domain/index.ts"
import { ReportInstance } from "../../domain/instance/decide.ts"
import { REVISIONS_KEPT } from "../../domain/release/model.ts"
import { fold } from "../../projections/fold.ts"
import { driftOf, planOf } from "../../projections/plan.ts"
import { decoded, World } from "../../src/testing/world.ts"

const CRASH = { status: "Failed", reason: "Exited", exitCode: 1, message: "It exited with code 1." }
const REHEARSAL = { now: 0, newId: () => "planned", needsVoteOf: () => undefined }

const service = (name, image = "app:1", more = {}) => ({ name, image, ...more })
const configmap = (name, value = "1") => ({ name, data: { KEY: value } })
const digest = (digit) => `sha256:${digit.repeat(64)}`

function cluster({ endsJobs = false } = {}) {
  const world = new World()
  const registry = { digest: undefined }
  const order = (resources, more = {}) => ({ type: "CastRelease", name: "shop", resources, ...more })
  const view = (name = "shop") => KINDS.releases.view(world.state, world.state.releases.get(`default/${name}`))
  const names = (table) => Array.from(world.state[table].values(), ({ name }) => name)
  /** Nodes do all that they are asked, but `app:bad` crashes at its start. */
  function run(durationMs = 1_000) {
    for (const end = world.now + durationMs; world.now < end; world.wait(250))
      for (let [next] = world.chores(); next; [next] = world.chores()) {
        const { id, generation, nodeId, stopRequested, template } = next
        if (registry.digest && !stopRequested)
          world.send(`node:${nodeId}`, ReportInstance.make({ id, generation, imageDigest: registry.digest }))
        if (template.image === "app:bad" && !stopRequested) world.end(next, CRASH)
        else if (endsJobs && next.run && !stopRequested) world.end(next, { status: "Exited", exitCode: 0 })
        else world.obey(next)
      }
  }
  const cast = (resources, more?) => world.submit(order(resources, more))
  function deploy(resources, more?) {
    expect(cast(resources, more).refusal).toBeUndefined()
    run(10_000)
  }
  const statuses = () => view().history.map(({ status }) => status)
  const plan = (resources, more?) =>
    planOf(world.state, { actor: "user:admin", command: decoded(order(resources, more)) }, REHEARSAL).success
  return { world, registry, view, names, run, cast, deploy, statuses, plan }
}

describe("a revision", () => {
  it("is one entry, and is deployed only once it is healthy", () => {
    const { world, cast, view, run } = cluster()
    const { index } = cast({ configmaps: [configmap("settings")], services: [service("web")] })
    const types = world.entries.find((entry) => entry.index === index).events.map(({ type }) => type)
    expect(types).toEqual(["ConfigCreated", "ServiceCreated", "VipAllocated", "ReleaseRevised"])
    world.wait(5_000)
    expect(view().status).toBe("pending")
    run()
    expect(view()).toMatchObject({ status: "deployed", revision: 1, owns: [{ name: "settings" }, { name: "web" }] })
    const { metadata } = KINDS.services.view(world.state, world.state.services.get("default/web"))
    expect(metadata.ownedBy).toMatchObject({ release: "shop", revision: 1 })
    const { length } = world.entries
    world.wait(3_600_000)
    expect(world.entries.length).toBe(length)
  })

  it("leaves nothing behind when one spec is refused", () => {
    const { cast, names } = cluster()
    const services = [service("a", "app:1", { dependencies: ["b"] }), service("b", "app:1", { dependencies: ["a"] })]
    expect(cast({ configmaps: [configmap("settings")], services }).refusal.reason).toBe("Invalid")
    expect([names("configmaps"), names("services"), names("releases")]).toEqual([[], [], []])
  })

  it("waits for the rollout that a changed configmap brings", () => {
    const { world, cast, deploy, view } = cluster()
    const services = [service("web", "app:1", { envFrom: ["configmap:settings"] })]
    deploy({ configmaps: [configmap("settings")], services })
    cast({ configmaps: [configmap("settings", "2")], services })
    world.wait(1_000)
    expect(view().status).toBe("pending")
  })

  it("fails at its timeout, and says what was late", () => {
    const { world, cast, view } = cluster()
    cast({ services: [service("web", "app:1", { affinity: { required: ["disk=tape"] } })] }, { timeoutSeconds: 5 })
    world.wait(6_000)
    expect(view().statusMessage).toMatch(/^The service default\/web was not ready within 5 s\. Unplaceable/)
  })

  it("waits for a job that runs once, and not for a scheduled one", () => {
    const { world, deploy, view } = cluster()
    const template = { image: "app:1" }
    deploy({ jobs: [{ name: "nightly", schedule: "@daily", template }] })
    expect(view().status).toBe("deployed")
    deploy({ jobs: [{ name: "migrate", template }] }, { prune: true })
    expect(view().status).toBe("pending")
    world.end(world.live("migrate")[0], { status: "Exited", exitCode: 0 })
    world.wait(1_000)
    expect(view()).toMatchObject({ status: "deployed", owns: [{ name: "migrate" }] })
  })

  it("is refused if it omits a value that the last was given", () => {
    const { cast } = cluster()
    cast({}, { valueNames: ["db.password", "tag"] })
    expect(cast({}, { valueNames: ["db.user", "tag.major"] }).refusal.message).toMatch(/omits: db\.password\. /)
    expect(cast({}, { resetValues: true }).refusal).toBeUndefined()
  })

  it("is forgotten in time, unless it is the last that was deployed", () => {
    const { world, deploy, cast, view } = cluster()
    deploy({ services: [service("web")] })
    for (let count = 0; count < 2 * REVISIONS_KEPT; count++) cast({ services: [service("web", `app:v${count}`)] })
    expect(view().history.map(({ revision }) => revision)).toEqual([1, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21])
    expect(world.state.renderings.size).toBe(REVISIONS_KEPT + 1)
  })
})

describe("ownership", () => {
  it("is taken from nobody, or from another release, only by adoption", () => {
    const { world, cast, deploy, view, plan } = cluster()
    world.submit({ type: "Cast", services: [service("loose")] })
    deploy({ services: [service("theirs")] }, { name: "other" })
    const resources = { services: [service("loose", "app:2"), service("theirs")] }
    expect(cast(resources).refusal.message).toMatch(/loose \(no release\), .*theirs \(release default\/other\)/)
    expect(cast(resources, { adopt: true, atomic: true }).refusal.message).toMatch(/cannot be undone/)
    expect(plan(resources, { adopt: true })).toMatchObject([
      { action: "adopt", fields: [{ path: ["image"], before: "app:1", after: "app:2" }] },
      { action: "adopt", fields: [] },
    ])
    deploy(resources, { adopt: true })
    deploy({}, { name: "other" })
    expect([view().owns.length, view("other").owns, world.state.services.size]).toEqual([2, [], 2])
  })

  it("does not reach a resource that was made again by hand, nor a namespace", () => {
    const { world, deploy, names } = cluster()
    deploy({ namespaces: [{ name: "shared" }], configmaps: [configmap("settings")] })
    world.submit({ type: "DeleteConfigmap", name: "settings" })
    world.submit({ type: "Cast", configmaps: [configmap("settings")] })
    deploy({})
    expect([names("configmaps"), names("namespaces")]).toEqual([["settings"], ["default", "shared"]])
  })

  it("keeps a namespace from being deleted, unless by force", () => {
    const { world, deploy } = cluster()
    deploy({ configmaps: [configmap("elsewhere")] }, { namespace: "home" })
    expect(world.submit({ type: "DeleteNamespace", name: "home" }).refusal.message).toMatch(/release "shop"/)
    world.submit({ type: "DeleteNamespace", name: "home", force: true })
    expect([world.state.releases.size, world.state.ownerships.size, world.state.renderings.size]).toEqual([0, 0, 0])
  })
})

describe("pruning", () => {
  const first = {
    configmaps: [configmap("old")],
    services: [service("old", "app:1", { envFrom: ["configmap:old"] }), service("web")],
  }

  it("needs a confirmation, follows health, and survives every leader", () => {
    const { world, deploy, cast, names, run, statuses } = cluster()
    deploy(first)
    const next = { services: [service("web", "app:2")] }
    expect(cast(next).refusal.message).toMatch(/would prune configmap default\/old, service default\/old/)
    cast(next, { prune: true })
    world.wait(5_000)
    expect(world.live("old").map(({ stopRequested }) => stopRequested)).toEqual([false])
    for (let turn = 0; turn < 8; turn++) {
      world.changeLeader()
      run(250)
    }
    expect([names("services"), names("configmaps"), statuses()]).toEqual([["web"], [], ["superseded", "deployed"]])
    const replayed = fold(new World().state, world.entries.slice(new World().entries.length)).state
    expect([...replayed.releases.values()]).toEqual([...world.state.releases.values()])
  })

  it("is skipped after a failure, and made up for by the next revision", () => {
    const { deploy, names, statuses } = cluster()
    deploy(first)
    deploy({ services: [service("web", "app:bad")] }, { prune: true })
    expect([names("services"), statuses()]).toEqual([
      ["old", "web"],
      ["deployed", "failed"],
    ])
    deploy({ services: [service("web", "app:2")] }, { prune: true })
    expect(names("services")).toEqual(["web"])
  })

  it("keeps what cannot be deleted, and says why", () => {
    const { world, deploy, view } = cluster()
    deploy({ configmaps: [configmap("old")] })
    world.submit({ type: "Cast", services: [service("user", "app:1", { envFrom: ["configmap:old"] })] })
    deploy({}, { prune: true })
    expect(view()).toMatchObject({
      status: "deployed",
      owns: [{ kept: expect.stringMatching(/used by service "user"/) }],
    })
  })

  it("comes back to what a resource of an earlier kind was using", () => {
    const { deploy, view, names } = cluster()
    const spec = {
      runtime: "shell",
      code: { inline: "true" },
      env: { KEY: "{{ secret:key/KEY }}" },
    }
    deploy({ secrets: [configmap("key")], functions: [{ name: "user", spec }] })
    deploy({}, { prune: true })
    expect([view().owns, names("secrets"), names("functions")]).toEqual([[], [], []])
  })

  it("takes the caster's right to delete, both when it is asked for and when it happens", () => {
    const { world, deploy, run, view } = cluster()
    const grant = (verbs) =>
      world.submit({
        type: "Cast",
        policies: [{ name: "limited", rules: [{ resource: "*", verbs }] }],
        users: [{ name: "ci", policies: ["limited"] }],
      })
    const order = { type: "CastRelease", name: "shop", resources: { services: [service("new")] }, prune: true }
    deploy({ services: [service("old")] })
    grant(["create", "update"])
    expect(world.send("user:ci", decoded(order)).refusal.message).toMatch(/may not delete services/)
    grant(["create", "update", "delete"])
    world.send("user:ci", decoded(order))
    grant(["get"])
    run()
    expect(view().owns).toMatchObject([{ name: "new" }, { name: "old", kept: expect.stringMatching(/may not delete/) }])
  })

  it("spares a volume that may hold data, until it is told otherwise", () => {
    const { world, deploy, run, view, names, plan } = cluster()
    const volumes = ["data", "unused"].map((name) => ({ name, size: "1Gi" }))
    const db = service("db", "app:1", { volumes: [{ name: "data", mountPath: "/data", claim: { name: "data" } }] })
    deploy({ volumes, services: [db] })
    expect(plan({}, { prune: true }).map(({ action, name }) => `${action} ${name}`)).toEqual([
      "prune db",
      "keep data",
      "prune unused",
    ])
    world.submit({ type: "UninstallRelease", name: "shop" })
    run()
    expect([view().status, names("services"), names("volumes")]).toEqual(["uninstalled", [], ["data"]])
    deploy({ volumes, services: [db] })
    world.submit({ type: "UninstallRelease", name: "shop", deleteData: true, purge: true })
    run()
    expect([names("volumes"), names("releases"), world.state.ownerships.size]).toEqual([[], [], 0])
  })
})

describe("an atomic revision that fails", () => {
  it("goes back to the last that was deployed, and prunes only what it created", () => {
    const { world, deploy, view, names, statuses } = cluster()
    deploy({ configmaps: [configmap("settings")], services: [service("web"), service("old")] })
    const [serving] = world.live("web")
    const services = [service("web", "app:bad"), service("new")]
    deploy({ configmaps: [configmap("settings", "2")], services }, { atomic: true, prune: true })
    expect([statuses(), view().history[2].restores]).toEqual([["superseded", "failed", "deployed"], 1])
    expect([names("services"), world.state.configmaps.get("default/settings").data]).toEqual([
      ["old", "web"],
      { KEY: "1" },
    ])
    expect(world.live("web").map(({ id }) => id)).toEqual([serving.id])
  })

  it("leaves nothing if it was the first", () => {
    const { deploy, view, names, statuses } = cluster()
    deploy({ configmaps: [configmap("settings")], services: [service("web", "app:bad")] }, { atomic: true })
    expect([view().status, statuses(), names("services"), names("configmaps")]).toEqual([
      "uninstalled",
      ["failed"],
      [],
      [],
    ])
  })

  it("says so if it cannot be undone", () => {
    const { world, deploy, cast, run, view } = cluster()
    deploy({ services: [service("web", "app:1", { scale: 3 })] })
    cast({ services: [service("web", "app:bad")] }, { atomic: true })
    world.submit({ type: "ApplyNamespace", spec: { name: "default", quota: { instances: 1 } } })
    run(10_000)
    expect(view()).toMatchObject({
      status: "failed",
      stage: undefined,
      statusMessage: expect.stringMatching(/undone.*quota/),
    })
  })
})

describe("a rollback", () => {
  it("passes over a failed revision", () => {
    const { world, deploy, run, view } = cluster()
    for (const image of ["app:1", "app:bad", "app:3"]) deploy({ services: [service("web", image)] })
    world.submit({ type: "RollbackRelease", name: "shop" })
    run()
    expect([view().status, view().revision, world.live("web")[0].template.image]).toEqual(["deployed", 4, "app:1"])
    expect(world.submit({ type: "RollbackRelease", name: "shop", to: 9 }).refusal.reason).toBe("NotFound")
  })

  const web = (env?) => service("web", "app:latest", { envFrom: ["configmap:settings"], ...(env && { env }) })
  it.each([
    ["the service", { configmaps: [configmap("settings")], services: [web({ MODE: "new" })] }],
    ["its configmap", { configmaps: [configmap("settings", "2")], services: [web()] }],
    ["nothing, after a restart", { configmaps: [configmap("settings")], services: [web()] }],
  ])("runs the image that ran before, though the tag has moved and the revision changed %s", (_, second) => {
    const { world, registry, deploy, run, view } = cluster()
    registry.digest = digest("a")
    deploy({ configmaps: [configmap("settings")], services: [web()] })
    registry.digest = digest("b")
    world.submit({ type: "RestartService", name: "web" })
    deploy(second)
    expect(world.live("web").map(({ imageDigest }) => imageDigest)).toEqual([digest("b")])
    world.submit({ type: "RollbackRelease", name: "shop" })
    run()
    expect([view().status, ...world.live("web").map(({ imageDigest }) => imageDigest)]).toEqual([
      "deployed",
      digest("a"),
    ])
  })
})

describe("a rollback", () => {
  const rollBack = ({ world, run, view }, to?) => {
    expect(
      world.submit({ type: "RollbackRelease", name: "shop", prune: true, ...(to && { to }) }).refusal,
    ).toBeUndefined()
    run(10_000)
    expect(view().status).toBe("deployed")
  }
  const runsMade = ({ entries }) =>
    entries.flatMap(({ events }) => events).filter(({ type }) => type === "JobRunCreated")

  it.each([
    ["that a service depends on", ["migrate", "migrate"], true],
    ["that nothing depends on", ["migrate", "migrate"], false],
    ["that has been pruned", ["migrate-1", "migrate-2"], true],
  ])("does not rerun a migration %s", (_, names, isAwaited) => {
    const site = cluster({ endsJobs: true })
    for (const [at, name] of names.entries()) {
      const web = service("web", `app:${at}`, isAwaited ? { dependencies: [{ job: name }] } : {})
      site.deploy({ jobs: [{ name, template: { image: `app:${at}` } }], services: [web] }, { prune: true })
    }
    rollBack(site)
    expect([runsMade(site.world).length, site.world.live("web")[0].template.image]).toEqual([2, "app:0"])
  })

  it("migrates again after an uninstall, which may have taken the data", () => {
    const site = cluster({ endsJobs: true })
    site.deploy({ jobs: [{ name: "migrate", template: { image: "app:1" } }] })
    site.world.submit({ type: "UninstallRelease", name: "shop" })
    site.run()
    rollBack(site, 1)
    expect(runsMade(site.world).length).toBe(2)
  })

  it("pins what a scheduled job and a function first ran after their revision, until a cast is forced", () => {
    const site = cluster({ endsJobs: true })
    const resources = {
      jobs: [{ name: "nightly", schedule: "0 3 29 2 *", template: { image: "app:1" } }],
      functions: [{ name: "hook", spec: { runtime: "shell", code: { inline: "true" } } }],
    }
    function digestsRun() {
      site.world.submit({ type: "RunJob", name: "nightly" })
      site.world.send("user:admin", { type: "InvokeFunction", namespace: "default", name: "hook" })
      site.run()
      const all = [...site.world.state.instances.values()]
      const digests = ["nightly", "hook"].map((name) => all.findLast(({ owner }) => owner.name === name).imageDigest)
      site.run(60_000)
      return digests
    }
    site.deploy(resources)
    site.registry.digest = digest("a")
    digestsRun()
    site.registry.digest = digest("b")
    site.deploy(resources, { force: true })
    expect(digestsRun()).toEqual([digest("b"), digest("b")])
    rollBack(site)
    expect(digestsRun()).toEqual([digest("a"), digest("a")])
    site.deploy(resources, { force: true })
    expect(digestsRun()).toEqual([digest("b"), digest("b")])
  })

  it("finds a tag on the last revision that was given it, however old", () => {
    const site = cluster({ endsJobs: true })
    const deploy = (value, more?) => site.cast({ configmaps: [configmap("settings", value)] }, more)
    for (const value of ["first", "second"]) deploy(value, { tag: "stable" })
    for (let count = 0; count < REVISIONS_KEPT + 2; count++) deploy(`${count}`)
    rollBack(site, "stable")
    expect(site.world.state.configmaps.first().data).toEqual({ KEY: "second" })
  })
})

it("drift is what has changed or gone since the revision", () => {
  const { world, deploy } = cluster()
  deploy({ configmaps: [configmap("settings")], services: [service("web"), service("api")] })
  const drift = () => driftOf(world.state, "user:nobody", world.state.renderings.first().specs, REHEARSAL)
  expect(drift()).toEqual([])
  world.submit({ type: "ScaleService", name: "web", scale: 4 })
  world.submit({ type: "DeleteConfigmap", name: "settings" })
  expect(drift()).toMatchObject([
    { name: "settings", action: "create" },
    { name: "web", action: "update", fields: [{ path: ["scale"], before: 4, after: 1 }] },
  ])
})
