import { expect, it } from "vitest"
import { ReportImageVolumes } from "../../domain/volume/decide-image.ts"
import { StorageWorld } from "./volume-support.ts"

function site(more = {}) {
  const world = new StorageWorld("n2", "n3")
  const cast = (changed = {}) =>
    world.submit({
      type: "ApplyService",
      spec: { name: "db", image: "db:1", imageVolumes: { keepAs: "shop" }, ...more, ...changed },
    })
  const report = ({ id, nodeId }, paths = ["/data"]) =>
    world.send(`node:${nodeId}`, ReportImageVolumes.make({ id, paths })).refusal
  const holdings = () =>
    world
      .live("db")
      .map(({ nodeId, template }) => `${nodeId} ${template.volumes?.map(({ claim }) => claim.name)}`)
      .sort()
  cast()
  world.converge()
  return { world, cast, report, holdings }
}

it.each([{ scale: 3 }, { mode: "global" }])("gives each of %j its volume back, one writer at a time", (more) => {
  const { world, cast, report, holdings } = site(more)
  for (const instance of [...world.live("db"), ...world.live("db")]) expect(report(instance)).toBeUndefined()
  world.converge()
  const before = holdings()
  expect([world.state.volumes.size, new Set(before).size]).toEqual([3, 3])
  cast({ image: "db:2" })
  for (let turn = 0; turn < 20; turn++) {
    while (world.step()) expect(world.live("db").length).toBeLessThanOrEqual(3)
    world.wait(5_000)
  }
  expect(world.live("db").map(({ template }) => template.image)).toEqual(Array(3).fill("db:2"))
  expect(holdings()).toEqual(before)
})

it("does not start it elsewhere while its node is lost", () => {
  const { world, report, holdings } = site()
  const [first] = world.live("db")
  report(first)
  world.converge()
  const before = holdings()
  world.lose(first.nodeId)
  world.wait(600_000)
  world.converge()
  expect(holdings()).toEqual(before)
})

it("keeps it for the next service of that name, and not for another project's", () => {
  const { world, cast, report, holdings } = site()
  report(world.live("db")[0])
  world.converge()
  const before = holdings()
  function reinstall(keepAs) {
    world.submit({ type: "DeleteService", name: "db" })
    world.converge()
    cast({ imageVolumes: { keepAs } })
    world.converge()
  }
  reinstall("blog")
  expect(world.live("db")[0].template.volumes).toBeUndefined()
  reinstall("shop")
  expect(holdings()).toEqual(before)
  expect(world.volume(world.state.volumes.first().name).status).toBe("Bound")
})

it("makes none for a path that is mounted, for another node, or for the second of two that overlap", () => {
  const { world, cast, report } = site({ tmpfs: ["/cache/"] })
  const [first] = world.live("db")
  expect(report(first, ["/cache"])).toBeUndefined()
  expect(report({ ...first, nodeId: first.nodeId === "n2" ? "n3" : "n2" }).reason).toBe("Conflict")
  expect(world.state.volumes.size).toBe(0)
  world.wait(60_000)
  cast({ image: "db:2" })
  const second = world.live("db").find(({ id }) => id !== first.id)
  expect([report(first), report(second).reason, world.state.volumes.size]).toEqual([undefined, "Conflict", 1])
})
