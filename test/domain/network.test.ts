import * as Schema from "effect/Schema"
import { expect, it } from "vitest"
import { ServiceCidr } from "../../domain/index.ts"
import { World } from "../../src/testing/index.ts"

function cluster(cidr) {
  const world = new World(cidr)
  const create = (name, image = "app") => {
    const { refusal } = world.submit({ type: "ApplyService", spec: { name, image, scale: 0 } })
    return refusal ?? world.state.vips.get(world.state.services.get(`default/${name}`).id).address
  }
  return { world, create, remove: (name) => world.submit({ type: "DeleteService", name }) }
}

it("a service keeps its VIP through updates", () => {
  const { create } = cluster()
  expect([create("a"), create("b"), create("a", "app:2")]).toEqual(["10.96.0.2", "10.96.0.3", "10.96.0.2"])
})

it("freed addresses cool down for 60 s, and then return oldest first", () => {
  const { world, create, remove } = cluster()
  for (const name of "abc") create(name)
  remove("c")
  remove("a")
  world.wait(59_999)
  world.changeLeader()
  expect(create("d")).toBe("10.96.0.5")
  world.wait(1)
  expect(["e", "f", "g"].map((name) => create(name))).toEqual(["10.96.0.4", "10.96.0.2", "10.96.0.6"])
})

it("an exhausted range is refused, with the wait if one is cooling down", () => {
  const { world, create, remove } = cluster("10.0.0.0/29")
  expect([..."abcde"].map((name) => create(name)).at(-1)).toBe("10.0.0.6")
  expect(create("f")).toEqual({
    reason: "Exhausted",
    message: "Every service address in 10.0.0.0/29 is taken. Delete a service to free one.",
  })
  remove("a")
  world.wait(20_000)
  expect(create("f").message).toMatch(/can be used in 40 s/)
})

it("while a node is silent, a freed address is the last resort", () => {
  const { world, create, remove } = cluster("10.0.0.0/29")
  world.join("n2")
  for (const name of "abcd") create(name)
  world.silence("n2")
  remove("a")
  world.wait(60_000)
  expect([create("e"), create("f")]).toEqual(["10.0.0.6", "10.0.0.2"])
})

it("a cast that runs out of addresses applies nothing", () => {
  const { world } = cluster("10.0.0.0/30")
  const services = ["a", "b"].map((name) => ({ namespace: "new", name, image: "app", scale: 1 }))
  expect(world.submit({ type: "Cast", services }).refusal.reason).toBe("Exhausted")
  expect([world.state.services.size, world.state.vips.size, world.state.namespaces.size]).toEqual([0, 0, 1])
})

it("the range must be private and aligned", () => {
  const ranges = [
    "10.96.0.0/16",
    "100.64.0.0/10",
    "8.8.8.0/24",
    "10.0.0.0/7",
    "10.0.0.1/24",
    "10.0.0.0/31",
    "fd00::/64",
    "10/8",
  ]
  expect(ranges.filter(Schema.is(ServiceCidr))).toEqual(["10.96.0.0/16", "100.64.0.0/10"])
})
