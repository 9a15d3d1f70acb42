import { expect, it } from "vitest"
import { StartEpoch } from "../../domain/cluster/decide.ts"
import { KINDS } from "../../domain/index.ts"
import { AnnounceRestart } from "../../domain/node/decide.ts"
import { given, World } from "../../src/testing/index.ts"

function cluster(spec = {}, size = 3) {
  const world = new World()
  for (let n = 2; n <= size; n++) world.join(`n${n}`)
  world.submit({ type: "ApplyService", spec: { name: "web", image: "app", scale: size, ...spec } })
  world.converge()
  return world
}
const places = (world) => world.live().map(({ nodeId }) => nodeId)
const statusOf = (world, name) => KINDS.nodes.view(world.state, world.state.nodes.get(name)).status

it("a node that is silent for 10 s turns NotReady, and its instances are replaced", () => {
  const world = cluster()
  world.silence("n3")
  world.wait(9_999)
  expect([statusOf(world, "n3"), places(world)]).toEqual(["Ready", ["n1", "n2", "n3"]])
  world.wait(501)
  expect([statusOf(world, "n3"), places(world)]).toEqual(["NotReady", ["n1", "n2", "n1"]])
  world.hear("n3")
  world.wait(500)
  expect(statusOf(world, "n3")).toBe("Ready")
})

it("a new leader restarts the clock", () => {
  const world = cluster()
  world.silence("n3")
  world.wait(9_000)
  world.changeLeader()
  world.wait(9_000)
  expect(statusOf(world, "n3")).toBe("Ready")
})

it("the silence of most nodes evicts nothing, and stragglers get a wait of their own", () => {
  const world = cluster({}, 5)
  const before = places(world)
  for (const node of ["n3", "n4", "n5"]) {
    world.silence(node)
    world.wait(1_000)
  }
  world.wait(120_000)
  expect([statusOf(world, "n3"), places(world)]).toEqual(["NotReady", before])
  world.hear("n3")
  world.hear("n4")
  world.wait(9_000)
  expect(places(world)).toEqual(before)
  world.wait(2_000)
  expect(places(world)).not.toContain("n5")
})

it("a graceful restart gets five minutes", () => {
  const world = cluster()
  world.send("node:n3", AnnounceRestart.make({}))
  world.silence("n3")
  world.wait(299_000)
  expect(places(world)).toContain("n3")
  world.wait(2_000)
  expect(places(world)).not.toContain("n3")
})

it("a restarted node keeps its instances when its report outruns its first heartbeat", () => {
  const world = cluster()
  world.send("node:n3", AnnounceRestart.make({}))
  world.silence("n3")
  world.wait(60_000)
  world.describe("n3")
  world.wait(9_000)
  expect([statusOf(world, "n3"), places(world)]).toEqual(["Ready", ["n1", "n2", "n3"]])
  world.wait(1_500)
  expect(places(world)).not.toContain("n3")
})

it("an at-most-one instance keeps its slot until its node is removed by force", () => {
  const world = cluster({ atMostOne: true })
  world.silence("n3")
  world.wait(3_600_000)
  expect(KINDS.instances.view(world.state, world.live()[2])).toMatchObject({ nodeId: "n3", status: "Unknown" })
  expect(world.submit({ type: "RemoveNode", name: "n3" }).refusal.message).toMatch(/may still be running/)
  world.submit({ type: "RemoveNode", name: "n3", force: true })
  expect([places(world), world.state.nodes.get("n3")]).toEqual([["n1", "n2", "n1"], undefined])
})

it("a node that leaves keeps its instance until the replacement is ready", () => {
  const world = cluster()
  world.submit({ type: "RemoveNode", name: "n3" })
  expect([statusOf(world, "n3"), world.live().filter(({ stopRequested }) => stopRequested)]).toEqual(["Draining", []])
  world.converge()
  world.wait(500)
  expect([places(world), world.state.nodes.size]).toEqual([["n1", "n2", "n1"], 2])
})

it("the last server can be neither removed nor demoted", () => {
  given()
    .when({ type: "RemoveNode", name: "n1", force: true })
    .thenRefused("Conflict", /last that can vote/)
  given()
    .when({ type: "SetNodeVoting", name: "n1", voting: false })
    .thenRefused("Conflict", /last that can vote/)
})

it("a new epoch fences the other servers, and gives up their instances only when confirmed", () => {
  const world = new World()
  world.join("n2", "server")
  world.submit({ type: "ApplyService", spec: { name: "web", image: "app", scale: 2 } })
  world.converge()
  const { id, name, role, keyPin, address, ports } = world.state.nodes.get("n1")
  const survivor = { id, name, role, keyPin, address, ports }
  world.send("system:recover", StartEpoch.make({ epoch: "second", reason: "recover", survivor, incarnation: 2 }))
  world.describe("n1")
  world.wait(60_000)
  expect([world.state.nodes.size, places(world)]).toEqual([1, ["n1", "n2"]])
  world.submit({ type: "ConfirmEpoch" })
  expect(places(world)).toEqual(["n1", "n1"])
})
