import { describe, expect, it } from "vitest"
import { COOLDOWN_MS } from "../../domain/network/model.ts"
import { endpointsTopic, servicesTopic } from "../../domain/network/topics.ts"
import { viewNetwork } from "../../domain/network/view.ts"
import { viewOfTopic } from "../../domain/node/topic.ts"
import { serviceKind } from "../../domain/service/kind.ts"
import { specOf } from "../../projections/history/diff.ts"
import { violationsIn } from "../../src/testing/invariants.ts"
import { decoded, World } from "../../src/testing/world.ts"

const KERNEL = { overlay: { mtu: 1450 } }
const apply = (spec = {}) => ({ type: "ApplyService", spec: { name: "web", image: "web", ...spec } })
const scale = (count) => ({ type: "ScaleService", name: "web", scale: count })
const addressesIn = (world) => world.live("web").map(({ address }) => address)
const subnetsIn = (world) => viewNetwork(world.state, world.now).nodes.map(({ cidr }) => cidr)

/** A /24 has 16 subnets of 13 addresses. */
function smallWorld() {
  const world = new World(undefined, "10.200.0.0/24")
  world.onEntry = (state) => expect(violationsIn(state)).toEqual([])
  world.describe("n1", KERNEL)
  return world
}

describe("a subnet", () => {
  it("goes to each node in kernel mode, and comes back with its removal, last", () => {
    const world = smallWorld()
    world.join("n2", "agent", KERNEL)
    world.join("n3")
    world.describe("n1", { ...KERNEL, version: "1" })
    expect(subnetsIn(world)).toEqual(["10.200.0.0/28", "10.200.0.16/28", undefined])
    world.submit({ type: "RemoveNode", name: "n2" })
    for (let number = 10; number < 25; number++) world.join(`x${number}`, "agent", KERNEL)
    expect(subnetsIn(world).slice(2)).toMatchObject({ 0: "10.200.0.32/28", 14: "10.200.0.16/28" })
    world.join("late", "agent", KERNEL)
    expect(world.entries.at(-1).refusal.message).toBe(
      "All 16 subnets of 10.200.0.0/24 are taken. Remove a node to free one.",
    )
  })

  it("replaces the instances that were placed under the other mode", () => {
    const world = new World()
    world.submit(apply())
    world.converge()
    expect(addressesIn(world)).toEqual([undefined])
    world.describe("n1", KERNEL)
    world.converge()
    expect(addressesIn(world)).toEqual(["10.112.0.2"])
  })
})

describe("an instance's address", () => {
  it("lives as long as its owner, so a nearly empty subnet never runs out", () => {
    const world = smallWorld()
    world.submit(apply({ scale: 2 }))
    for (let round = 0; round < 40; round++) {
      world.converge()
      world.submit({ type: "RestartService", name: "web" })
    }
    world.converge()
    expect(world.live("web")).toMatchObject([{ ready: true }, { ready: true }])
    expect(viewNetwork(world.state, world.now).nodes).toMatchObject([{ allocated: 2, capacity: 13 }])
  })

  it("is waited for when the subnet is full", () => {
    const world = smallWorld()
    world.submit(apply({ scale: 14 }))
    expect(new Set(addressesIn(world).slice(0, 13)).size).toBe(13)
    expect(world.live("web")[13].unplaceable).toBe("No node can take it: 1 node is out of addresses.")
    world.join("n2", "agent", KERNEL)
    expect(world.live("web")[13].address).toBe("10.200.0.18")
  })

  it("is used again once it has cooled down and no node is silent", () => {
    const world = smallWorld()
    world.join("n2", "agent", { unavailable: { container: "no engine" } })
    const next = () => {
      world.submit(scale(1))
      const [address] = addressesIn(world)
      world.submit(scale(0))
      world.converge()
      return address
    }
    world.submit(apply({ scale: 0 }))
    expect([next(), next()]).toEqual(["10.200.0.2", "10.200.0.3"])
    world.wait(COOLDOWN_MS)
    expect(next()).toBe("10.200.0.2")
    world.silence("n2")
    world.wait(COOLDOWN_MS)
    expect(next()).toBe("10.200.0.4")
  })
})

it("allots host ports that no two instances of a node share, and releases them", () => {
  const world = new World()
  const ports = ["a", "b"].map((name, at) => ({ name, port: 80 + at, hostPort: "auto" }))
  world.submit(apply({ scale: 200, ports }))
  const allotted = world.live("web").flatMap(({ allottedPorts }) => Object.values(allottedPorts))
  expect(new Set(allotted.filter((port) => port >= 20_000 && port <= 30_000)).size).toBe(400)
  world.submit(apply({ name: "fixed", ports: [{ name: "a", port: 80, hostPort: allotted[0] }] }))
  expect(world.live("fixed")[0].unplaceable).toContain(`already using port ${allotted[0]}/tcp`)
  world.submit(scale(0))
  world.converge()
  expect(viewNetwork(world.state, world.now).nodes[0].hostPorts).toEqual([`${allotted[0]}/tcp`])
})

it("places an instance with a policy only where it is enforced", () => {
  const world = new World()
  world.describe("n1", { unavailable: { networkPolicy: "network policy needs --network kernel" } })
  world.submit(apply({ networkPolicy: { egress: [] } }))
  expect(world.live("web")[0].unplaceable).toContain("network policy needs --network kernel")
  world.join("n2", "agent", KERNEL)
  expect(world.live("web")[0].nodeId).toBe("n2")
})

describe("endpoints", () => {
  const itemsOf = (world, topic, node) => viewOfTopic(topic, world.state, node).items.map(([, item]) => item)

  it("reach kernel and edge nodes only", () => {
    const world = smallWorld()
    world.join("plain", "agent", { unavailable: { container: "no engine" } })
    world.join("edge", "agent", { unavailable: { container: "no engine" }, labels: { "rune.io/role": "edge" } })
    world.submit(apply())
    for (const topic of [endpointsTopic, servicesTopic])
      expect(["n1", "edge", "plain"].map((node) => itemsOf(world, topic, node).length)).toEqual([1, 1, 0])
  })

  it("are known from placement, and ready only until a stop is asked for", () => {
    const world = smallWorld()
    world.submit(apply({ labels: { team: "blue" }, ports: [{ name: "http", port: 80, targetPort: 8080 }] }))
    const endpoints = () => itemsOf(world, endpointsTopic, "n1")
    const ports = [{ name: "http", port: 80, protocol: "tcp", host: "10.200.0.2", hostPort: 8080 }]
    expect(endpoints()).toMatchObject([{ address: "10.200.0.2", labels: { team: "blue" }, ports, ready: false }])
    world.converge()
    expect(endpoints()).toMatchObject([{ ready: true }])
    world.submit(scale(0))
    expect(endpoints()).toMatchObject([{ ready: false }])
    world.converge()
    expect(endpoints()).toEqual([])
  })
})

it("changes discovery without replacing instances, and leaves the VIP out of what is cast again", () => {
  const world = smallWorld()
  const view = () => serviceKind.view(world.state, world.state.services.get("default/web"))
  const spec = () => specOf(serviceKind, world.state, { namespace: "default", name: "web" })
  world.submit(apply())
  world.converge()
  const instances = world.live("web")
  expect(spec()).not.toHaveProperty("discovery")
  world.submit(apply({ discovery: { mode: "headless" } }))
  expect(view().discovery.vip).toBeUndefined()
  world.submit(apply({ discovery: { localityPreference: "prefer-local" } }))
  expect([view().discovery.vip, spec().discovery]).toEqual(["10.96.0.2", { localityPreference: "prefer-local" }])
  expect(world.live("web")).toEqual(instances)
})

const ingress = (peer, ...ports) => ({ networkPolicy: { ingress: [{ from: [peer], ports }] } })
const port = (more) => ({ ports: [{ name: "http", port: 80, ...more }] })
const asProcess = { image: undefined, process: { command: "x" } }

it.each([
  [ingress({}), "must have a service, a namespace, a serviceSelector or a cidr"],
  [ingress({ cidr: "10.0.0.1/8" }), "begins at its first address"],
  [ingress({ cidr: "10.0.0.0/8; flush ruleset" }), "must be an IPv4 range"],
  [ingress({ cidr: "10.0.0.0/8", service: "a" }), "must be the only key"],
  [ingress({ service: "a" }, "0"), "must be a port's name"],
  [ingress({ service: "a" }, "90-80/tcp"), "must be a port's name"],
  [ingress({ service: "a" }, "http"), "is not the name of one of the service's ports"],
  [ingress({ service: "a" }, ...Array(1025).fill("80")), "at most 1,024 pairs"],
  [
    { networkPolicy: { egress: [{ to: [{ cidr: "10.0.0.0/8" }], ports: ["http"] }] } },
    "is not the name of one of the service's ports",
  ],
  [{ ...asProcess, networkPolicy: { egress: [] } }, "a process shares its node's network"],
  [{ ...asProcess, ...port({ hostPort: "auto" }) }, "the port that the process listens on"],
  [port({ hostIP: "0.0.0.0" }), "needs a hostPort"],
  [port({ hostPort: 80, hostIP: "localhost" }), "must be an IPv4 address"],
  [{ dnsAliases: ["a b"] }, "must be a host name"],
  [{ discovery: { mode: "headless", localityPreference: "local-only" } }, "cannot be used when mode is headless"],
])("refuses a spec at cast (%#)", (spec, message) => {
  expect(() => decoded(JSON.parse(JSON.stringify(apply(spec))))).toThrow(message)
})
