import { describe, expect, it } from "vitest"
import { Configure } from "../../domain/cluster/decide.ts"
import { ReportInstance } from "../../domain/instance/decide.ts"
import { KINDS } from "../../domain/kinds.ts"
import { ReportVolume } from "../../domain/volume/decide.ts"
import { ReportVolumeMove } from "../../domain/volume/decide-move.ts"
import { decoded } from "../../src/testing/world.ts"
import { claiming, StorageWorld, templated } from "./volume-support.ts"

const viewOf = (world, plural, row) => KINDS[plural].view(world.state, row)
const standing = (world, service) => viewOf(world, "instances", world.live(service)[0])
const snapshotsIn = (world) => [...world.state.snapshots.values()].map((row) => viewOf(world, "snapshots", row))
const apply = (world, spec) => world.submit({ type: "ApplyVolume", spec: { size: "1Gi", ...spec } })
const addClass = (world, spec) => world.submit({ type: "ApplyStorageClass", spec: { driver: "local", ...spec } })
const configure = (world, storage) => world.send("system:runefile", Configure.make({ settings: { storage } }))

/** Three nodes, and `db` running on the one that `home` names. */
function withDatabase(template = {}, more = {}) {
  const world = new StorageWorld("n2", "n3")
  world.submit({ type: "SetNodeAvailability", name: "n1", availability: "Cordoned" })
  world.cast("db", [templated(template)], more)
  world.converge()
  const home = world.volume("data-db-0").nodeName
  return { world, home, other: home === "n2" ? "n3" : "n2" }
}

describe("claims", () => {
  it("give each ordinal a volume of its own, which outlives scaling, crashes and the service", () => {
    const { world } = withDatabase({}, { scale: 2 })
    const handles = () => [0, 1].map((ordinal) => world.volume(`data-db-${ordinal}`).handle)
    const before = handles()
    expect(world.volume("data-db-1")).toMatchObject({
      status: "Bound",
      boundClaim: "db/data/1",
      reclaimPolicy: "retain",
    })

    world.submit({ type: "ScaleService", name: "db", scale: 1 })
    world.end(world.live("db")[0])
    world.converge()
    expect(world.volume("data-db-1").status).toBe("Available")
    world.submit({ type: "DeleteService", name: "db" })
    world.converge()
    expect(world.volume("data-db-0").status).toBe("Released")

    world.cast("db", [templated()], { scale: 2 })
    world.converge()
    expect(handles()).toEqual(before)
    for (const { ordinal, nodeId } of world.live("db"))
      expect(nodeId).toBe(world.volume(`data-db-${ordinal}`).boundNode)
    expect(world.entries.flatMap(({ events }) => events).map(({ type }) => type)).not.toContain("VolumeCopyDiscarded")
  })

  it.each([
    [{}, 1],
    [{ preserveOnDelete: true }, 0],
  ])("with the delete policy go with their service, and only then (%o)", (settings, discards) => {
    const { world } = withDatabase({ reclaimPolicy: "delete" })
    configure(world, settings)
    world.submit({ type: "ScaleService", name: "db", scale: 0 })
    world.converge()
    expect(world.volume("data-db-0").status).toBe("Available")
    world.submit({ type: "DeleteService", name: "db" })
    expect(world.volume("data-db-0")).toBeUndefined()
    expect(world.state.discards.size).toBe(discards)
  })

  it("stay once they are detached, whatever their policy", () => {
    const { world } = withDatabase({ reclaimPolicy: "delete" })
    expect(world.submit({ type: "DetachVolume", name: "data-db-0" }).refusal.message).toMatch(/Stop service db first/)
    world.submit({ type: "ScaleService", name: "db", scale: 0 })
    world.converge()
    world.submit({ type: "DetachVolume", name: "data-db-0" })
    world.submit({ type: "DeleteService", name: "db" })
    expect(world.volume("data-db-0").status).toBe("Available")
  })

  it("stop the old instance before the new one of a rollout is made, unless the volume takes many", () => {
    for (const [accessMode, live] of [
      ["ReadWriteOnce", 1],
      ["ReadWriteMany", 2],
    ]) {
      const { world, home } = withDatabase({ accessMode })
      world.cast("db", [templated({ accessMode })], { image: "db:2" })
      expect(world.live("db").map(({ nodeId }) => nodeId)).toEqual(Array(live).fill(home))
      world.converge()
      expect(world.live("db")).toMatchObject([{ nodeId: home, template: { image: "db:2" } }])
    }
  })

  it("make a second service wait for a ReadWriteOnce volume, and say who has it", () => {
    const world = new StorageWorld()
    world.cast("a", [claiming("shared")])
    world.cast("b", [claiming("shared")])
    expect(standing(world, "a").statusMessage).toMatch(/no volume "shared"/)
    apply(world, { name: "shared" })
    world.converge()
    expect(standing(world, "b").statusMessage).toMatch(/ReadWriteOnce, and instance a-0-\w+ has it/)
    expect(world.submit({ type: "DeleteVolume", name: "shared" }).refusal.reason).toBe("Conflict")
    expect(world.submit({ type: "ScaleService", name: "a", scale: 2 }).refusal.field).toBe("volumes[0].claim")
    world.submit({ type: "DeleteService", name: "a" })
    world.converge()
    expect(world.volume("shared").boundClaim).toBe("b/data")
  })

  it("wait for a lost node, and never get an empty volume, even once it is removed", () => {
    const { world, home } = withDatabase()
    const [{ id }] = world.live("db")
    world.lose(home)
    expect(standing(world, "db")).toMatchObject({
      id,
      statusMessage: expect.stringMatching(/volume data-db-0, so it is not replaced/),
    })
    expect(world.volume("data-db-0")).toMatchObject({ status: "Stalled", statusReason: "NodeNotReady" })
    expect(world.submit({ type: "RemoveNode", name: home }).refusal.message).toMatch(/--move-volumes/)
    world.submit({ type: "RemoveNode", name: home, force: true })
    world.wait(120_000)
    expect(standing(world, "db")).toMatchObject({
      nodeId: "",
      statusMessage: expect.stringMatching(/left the cluster/),
    })
  })

  it("keep no instance on a server that is removed before its silence is noticed", () => {
    const world = new StorageWorld()
    world.join("n2", "server")
    world.cast("db", [templated()], { scale: 2 })
    world.converge()
    world.submit({ type: "RemoveNode", name: "n2", force: true })
    expect(world.live("db").map(({ nodeId, unplaceable }) => nodeId ?? unplaceable)).toEqual([
      "n1",
      expect.stringMatching(/left the cluster/),
    ])
  })

  it("hold an instance on a draining node, and take its successor there", () => {
    const { world, home } = withDatabase()
    const [before] = world.live("db")
    world.submit({ type: "SetNodeAvailability", name: home, availability: "Draining" })
    expect(world.live("db")).toEqual([before])
    world.end(before)
    expect(world.live("db")).toMatchObject([{ nodeId: home, restartCount: 1 }])
  })

  it("pin every replica to the node of a hostPath, which nothing else may claim", () => {
    const world = new StorageWorld("n2", "n3")
    world.cast("web", [{ name: "html", mountPath: "/html", hostPath: "/srv/html" }], { scale: 3 })
    world.converge()
    expect(world.live("web").map(({ nodeId }) => nodeId)).toEqual(Array(3).fill(world.volume("html-web").boundNode))
    expect(world.cast("other", [claiming("html-web")]).refusal.message).toMatch(/cannot be claimed/)
    world.submit({ type: "DeleteService", name: "web" })
    world.converge()
    expect([world.state.volumes.size, world.state.discards.size]).toEqual([0, 0])
  })

  it("are initialised by the last step that needs a fresh volume", () => {
    const world = new StorageWorld()
    const initSteps = ["format", "seed"].map((name) => ({ name, image: "db:1", command: name }))
    world.cast("db", [templated()], { initSteps })
    const [{ id, generation }] = world.live("db")
    const finish = (name) => {
      const steps = [{ stage: `init:${name}`, status: "Succeeded", attempt: 1, durationMs: 1 }]
      world.send("node:n1", ReportInstance.make({ id, generation, steps }))
      return world.volume("data-db-0").initializedFor
    }
    expect(finish("format")).toBeUndefined()
    expect(Object.keys(finish("seed"))).toEqual(["default/db"])
  })

  it("are tried again, anywhere, after a node could not make them", () => {
    const world = new StorageWorld()
    world.cast("db", [templated()])
    const { handle } = world.volume("data-db-0")
    world.send(
      "node:n1",
      ReportVolume.make({ namespace: "default", name: "data-db-0", handle, outcome: { message: "No room." } }),
    )
    expect(world.volume("data-db-0")).toMatchObject({ status: "Failed", statusMessage: "No room." })
    world.join("n2")
    world.submit({ type: "SetNodeAvailability", name: "n1", availability: "Cordoned" })
    world.end(world.live("db")[0])
    world.converge()
    expect(world.volume("data-db-0")).toMatchObject({ status: "Bound", nodeName: "n2" })
  })
})

describe("classes and quotas", () => {
  it("have one default, and place by topology", () => {
    const world = new StorageWorld("n2")
    const defaults = () =>
      [...KINDS.storageclasses.list(world.state, "")].filter((row) => viewOf(world, "storageclasses", row).default)
    expect(defaults()).toMatchObject([{ name: "local" }])
    addClass(world, { name: "slow", default: true })
    const allowedTopologies = [{ matchExpressions: [{ key: "disk", operator: "In", values: ["nvme"] }] }]
    addClass(world, { name: "fast", default: true, allowedTopologies })
    expect(defaults()).toMatchObject([{ name: "fast" }])
    world.cast("db", [templated()])
    expect(standing(world, "db").statusMessage).toMatch(/2 nodes are outside the topologies of class fast/)
    world.submit({ type: "LabelNode", name: "n2", set: { disk: "nvme" } })
    expect(world.volume("data-db-0")).toMatchObject({ nodeName: "n2", storageClassName: "fast" })
    expect(world.submit({ type: "DeleteStorageClass", name: "fast" }).refusal.reason).toBe("Conflict")
  })

  it("let a shared Docker volume follow its instance, with options of its own", () => {
    const world = new StorageWorld("n2")
    addClass(world, { name: "nfs", driver: "docker", parameters: { shared: "true", device: ":/{namespace}/{name}" } })
    world.cast("db", [templated({ storageClassName: "nfs" })])
    world.converge()
    expect(world.volume("data-db-0").driverParameters.device).toBe(":/default/data-db-0")
    const [{ nodeId }] = world.live("db")
    world.submit({ type: "SetNodeAvailability", name: nodeId, availability: "Draining" })
    world.converge()
    expect(world.live("db")[0].nodeId).toBe(nodeId === "n1" ? "n2" : "n1")
  })

  it("refuse what would change a volume into another, and host paths off the list", () => {
    const { world } = withDatabase()
    expect(world.cast("db", [templated({ accessMode: "ReadWriteMany" })]).refusal.field).toBe(
      "volumes[0].claimTemplate.accessMode",
    )
    expect(world.cast("db", [templated({ storageClassName: "none" })]).refusal.reason).toBe("NotFound")
    configure(world, { hostPathAllowlist: ["/srv/data"] })
    const onHost = (parameters) =>
      apply(world, { name: "media", storageClassName: "local-host", parameters }).refusal?.field
    expect(onHost({ hostPath: "/srv/database" })).toBe("parameters.hostPath")
    expect(onHost({ hostPath: "/srv/data/../other" })).toBe("parameters.hostPath")
    expect(onHost({ hostPath: "/srv/data/a", createIfMissing: "true" })).toBe("parameters.createIfMissing")
    expect(onHost({ hostPath: "/srv/data/a" })).toBeUndefined()
  })

  it("keep a retained volume so when its class changes, and a restored one in its class", () => {
    const { world } = withDatabase()
    addClass(world, { name: "local", reclaimPolicy: "delete" })
    world.submit({ type: "RestartService", name: "db" })
    world.submit({ type: "CreateSnapshot", name: "last", sourceVolume: "data-db-0" })
    world.converge()
    expect(world.volume("data-db-0").reclaimPolicy).toBe("retain")
    addClass(world, { name: "plugin", driver: "docker" })
    world.submit({ type: "RestoreVolume", name: "data-copy-0", snapshot: "last" })
    expect(world.cast("copy", [templated({ storageClassName: "plugin" })]).refusal.reason).toBe("Conflict")
  })

  it("count volumes against the namespace, at a cast and at a scaling", () => {
    const world = new StorageWorld()
    world.submit({ type: "ApplyNamespace", spec: { name: "default", quota: { storage: 2 * 2 ** 30 } } })
    expect(world.cast("db", [templated()], { scale: 3 }).refusal.reason).toBe("Exhausted")
    world.cast("db", [templated()], { scale: 2 })
    expect(world.submit({ type: "ScaleService", name: "db", scale: 3 }).refusal.reason).toBe("Exhausted")
    expect(apply(world, { name: "more" }).refusal.reason).toBe("Exhausted")
    expect(viewOf(world, "namespaces", world.state.namespaces.get("default")).usage.storage).toBe(2 * 2 ** 30)
  })

  it("need the privileged verb to reach a node's own files", () => {
    const world = new StorageWorld()
    world.submit({ type: "ApplyUser", spec: { name: "dev", policies: ["readwrite"] } })
    const cast = (mount) =>
      world.send("user:dev", decoded({ type: "ApplyService", spec: { name: "db", image: "db:1", volumes: [mount] } }))
    const parameters = { type: "none", o: "bind", device: "/srv" }
    expect(cast({ name: "data", mountPath: "/data", hostPath: "/srv" }).refusal.reason).toBe("Forbidden")
    expect(cast(templated({ parameters })).refusal.reason).toBe("Forbidden")
    expect(
      world.send("user:dev", decoded({ type: "ApplyVolume", spec: { name: "v", size: "1Gi", parameters } })).refusal
        .reason,
    ).toBe("Forbidden")
    expect(cast(templated()).refusal).toBeUndefined()
    world.cast("agent", [{ name: "etc", mountPath: "/host", hostPath: "/etc" }])
    world.converge()
    const snapshot = decoded({ type: "CreateSnapshot", name: "etc", sourceVolume: "etc-agent" })
    expect(world.send("user:dev", snapshot).refusal.reason).toBe("Forbidden")
  })

  it("go with their namespace, once their instances have stopped", () => {
    const world = new StorageWorld()
    world.cast("db", [templated()], { namespace: "shop" })
    world.converge()
    world.submit({ type: "DeleteNamespace", name: "shop", force: true })
    expect(world.state.volumes.size).toBe(1)
    world.converge()
    expect([world.state.volumes.size, world.state.discards.size, world.state.namespaces.get("shop")]).toEqual([
      0,
      0,
      undefined,
    ])
  })
})

describe("snapshots", () => {
  it("follow a schedule across leaders, and only good ones push good ones out", () => {
    const { world, home } = withDatabase({ snapshotSchedule: { cron: "*/5 * * * *", retention: 2 } })
    world.submit({ type: "CreateSnapshot", name: "by-hand", sourceVolume: "data-db-0" })
    const pass = () => {
      world.converge()
      world.wait(5 * 60_000)
      world.changeLeader()
      world.converge()
      return snapshotsIn(world).map(({ name, phase }) => `${name.replace("data-db-0-20300101-", "")} ${phase}`)
    }
    pass()
    pass()
    expect(pass()).toEqual(["by-hand Ready", "001000 Ready", "001500 Ready"])
    world.silence(home)
    pass()
    expect(pass()).toEqual(["by-hand Ready", "001000 Ready", "001500 Ready", "002500 Failed"])
  })

  it("are restored into the ordinal of a node that is gone, but not while it may still run", () => {
    const { world, home, other } = withDatabase()
    world.submit({ type: "CreateSnapshot", name: "last", sourceVolume: "data-db-0" })
    world.converge()
    world.lose(home)
    const restore = () => world.submit({ type: "RestoreVolume", name: "data-db-0", snapshot: "last" })
    expect(restore().refusal.message).toMatch(/may still be running/)
    world.submit({ type: "RemoveNode", name: home, force: true })
    restore()
    expect(world.volume("data-db-0")).toMatchObject({
      status: "Provisioning",
      statusReason: "Restoring",
      nodeName: other,
    })
    world.converge()
    expect(world.live("db")).toMatchObject([{ nodeId: other, ready: true }])
  })
})

describe("a move", () => {
  it("takes its stages in order, whenever the leader changes, and removes the old copy last", () => {
    const { world, home, other } = withDatabase()
    const { handle } = world.volume("data-db-0")
    const stages = []
    world.onEntry = ({ volumes, discards }) => {
      const { stage } = volumes.first().move ?? {}
      if (stage && stages.at(-1) !== stage) stages.push(stage)
      if (stage === "copy" || stage === "verify") expect(world.live("db").filter(({ nodeId }) => nodeId)).toEqual([])
      if (discards.size > 0)
        expect([discards.first(), world.live("db")[0]]).toMatchObject([{ handle, nodeId: home }, { ready: true }])
    }
    world.submit({ type: "MoveVolume", name: "data-db-0", to: other })
    while (world.step()) world.changeLeader()
    expect(stages).toEqual(["allocate", "stop", "copy", "verify", "start", "remove"])
    expect(world.volume("data-db-0")).toMatchObject({ status: "Bound", nodeName: other, move: { status: "completed" } })
  })

  it.each([
    [
      "fails to verify",
      (world, { group, to }) =>
        world.send(
          `node:${to}`,
          ReportVolumeMove.make({
            namespace: "default",
            name: "data-db-0",
            group,
            stage: "verify",
            outcome: { message: "It differs." },
          }),
        ),
    ],
    ["is cancelled", (world) => world.submit({ type: "CancelVolumeMove", name: "data-db-0" })],
    ["loses its target", (world, { to }) => [world.lose(to), world.wait(5 * 60_000)]],
  ])("that %s leaves the instance on the old copy", (_, mishap) => {
    const { world, home } = withDatabase()
    const { handle } = world.volume("data-db-0")
    world.submit({ type: "MoveVolume", name: "data-db-0" })
    while (world.volume("data-db-0").move.stage !== "verify") world.step()
    const { move } = world.state.volumes.first()
    mishap(world, move)
    expect([...world.state.discards.values()]).toMatchObject([{ handle: move.newHandle, nodeId: move.to }])
    world.converge()
    expect(world.volume("data-db-0")).toMatchObject({
      handle,
      status: "Bound",
      nodeName: home,
      move: { status: "failed" },
    })
  })

  it("empties a node one instance at a time, with all of each instance's volumes", () => {
    const world = new StorageWorld()
    world.cast("db", [templated(), { ...templated(), name: "wal", mountPath: "/wal" }], { scale: 3 })
    world.converge()
    world.join("n2")
    world.join("n3")
    world.onEntry = ({ volumes }) =>
      expect([0, 2]).toContain(
        [...volumes.values()].filter(({ move }) => ["stop", "copy", "verify"].includes(move?.stage)).length,
      )
    world.submit({ type: "SetNodeAvailability", name: "n1", availability: "Draining" })
    world.submit({ type: "EvacuateVolumes", name: "n1" })
    world.converge()
    expect(
      world
        .live("db")
        .map(({ nodeId, ready }) => ready && nodeId)
        .sort(),
    ).toEqual(["n2", "n2", "n3"])
  })

  it("is refused for a node that could not run the instance", () => {
    const { world, other } = withDatabase()
    world.describe(other, { unavailable: { container: "no engine" } })
    expect(world.submit({ type: "MoveVolume", name: "data-db-0", to: other }).refusal.message).toMatch(/no engine/)
  })
})
