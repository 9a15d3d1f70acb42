import { createSocket } from "node:dgram"
import { Resolver } from "node:dns/promises"
import { once } from "node:events"
import { connect } from "node:net"
import packet from "dns-packet"
import { afterAll, beforeAll, expect, it } from "vitest"
import { framed, messagesOf } from "../../../src/edge/dns/framing.ts"
import { DnsServer } from "../../../src/edge/dns/server.ts"
import { Edge } from "../../../src/edge/edge.ts"
import { freePort } from "../../support/web.ts"

const CONTAINER = "127.0.0.8"
const ports = [{ name: "http", port: 80, protocol: "tcp" }]

const service = (namespace, name, more) => [
  `${namespace}/${name}`,
  { id: name, namespace, name, aliases: [], ports, ...more },
]
const endpoint = (name, ordinal, address, more = {}) => [
  `${name}-${ordinal}`,
  {
    ...{
      owner: { kind: "service", name },
      namespace: "prod",
      ordinal,
      address,
      runtime: "container",
      onOverlay: true,
      ready: true,
    },
    ...{ ports: [{ ...ports[0], host: address, hostPort: 8080 }], ...more },
  },
]

const edge = new Edge()
const forwarder = createSocket("udp4")
const resolver = new Resolver({ tries: 1, timeout: 30_000 })
let port = 0

const configure = (dns) => edge.apply([{ settings: { nodeId: "n1", reach: "overlay", ingress: null, dns } }])
const change = (topic, items, removed = []) => edge.apply([{ topic, whole: false, items, removed }])
const addresses = async (name, by = resolver) => (await by.resolve4(name)).sort()
const query = (name, id = 1) => packet.encode({ id, type: "query", questions: [{ type: "A", name }] })

beforeAll(async () => {
  forwarder.on("message", (message, from) => {
    const { id, questions } = packet.decode(message)
    const answers = [{ type: "A", name: questions[0].name, data: "192.0.2.1" }]
    forwarder.send(packet.encode({ id, type: "response", questions, answers }), from.port, from.address)
  })
  await once(forwarder.bind(0, "127.0.0.1"), "listening")
  port = await freePort()
  const forwarders = [await freePort(), forwarder.address().port].map((port) => ({ host: "127.0.0.1", port }))
  expect((await configure({ addresses: ["127.0.0.1"], port, clients: [], forwarders })).faults).toEqual([])
  resolver.setServers([`127.0.0.1:${port}`])
  await change("services", [
    service("prod", "web", { vip: "10.96.0.2", aliases: ["shop.internal"] }),
    service("prod", "db"),
    service("prod", "wide"),
    service("com", "example", { vip: "10.96.0.3" }),
  ])
  await change("endpoints", [
    endpoint("web", 0, CONTAINER),
    endpoint("db", 0, "10.1.0.2"),
    endpoint("db", 1, "10.1.0.3"),
    endpoint("db", 2, "10.1.0.4", { ready: false }),
    ...Array.from({ length: 200 }, (_, at) => endpoint("wide", at, `10.2.0.${at}`)),
  ])
})

afterAll(async () => {
  forwarder.close()
  await configure(null)
})

it("names a service by its VIP, a headless one by its ready instances, and each ordinal", async () => {
  expect(await addresses("Web.Prod.RUNE")).toEqual(["10.96.0.2"])
  expect(await addresses("shop.internal.prod.rune")).toEqual(["10.96.0.2"])
  expect(await addresses("db.prod.rune")).toEqual(["10.1.0.2", "10.1.0.3"])
  expect([await addresses("db-1.prod.rune"), await addresses("db-1.db.prod.rune")]).toEqual([
    ["10.1.0.3"],
    ["10.1.0.3"],
  ])
})

it("tells a name that is not there from a type that it lacks", async () => {
  for (const name of ["db-2.prod.rune", "web.test.rune", "a.web.prod.rune", "_ftp._tcp.web.prod.rune"])
    await expect(resolver.resolve4(name)).rejects.toMatchObject({ code: "ENOTFOUND" })
  await expect(resolver.resolve6("web.prod.rune")).rejects.toMatchObject({ code: "ENODATA" })
})

it("gives SRV records", async () => {
  const targets = async (name) => (await resolver.resolveSrv(name)).map(({ name, port }) => `${name}:${port}`).sort()
  expect(await targets("_http._tcp.web.prod.rune")).toEqual(["web.prod.rune:80"])
  expect(await targets("_http._tcp.db.prod.rune")).toEqual(["db-0.db.prod.rune:8080", "db-1.db.prod.rune:8080"])
})

it("gives a container the short names of its own namespace, and of no other", async () => {
  const inside = new Resolver()
  inside.setLocalAddress(CONTAINER)
  inside.setServers(resolver.getServers())
  for (const name of ["web", "web.prod", "shop.internal"]) expect(await addresses(name, inside)).toEqual(["10.96.0.2"])
  expect([await addresses("example.com", inside), await addresses("web")]).toEqual([["192.0.2.1"], ["192.0.2.1"]])
})

it("sends a long answer over TCP, where queries may follow one another", async () => {
  expect(await addresses("wide.prod.rune")).toHaveLength(200)
  const socket = connect(port, "127.0.0.1").end(Buffer.concat([1, 2].map((id) => framed(query("web.prod.rune", id)))))
  const ids = []
  for await (const message of messagesOf(socket)) ids.push(packet.decode(message).id)
  expect(ids).toEqual([1, 2])
})

it("follows its endpoints, and survives nonsense", async () => {
  const socket = createSocket("udp4")
  await new Promise((resolve) => socket.send("nonsense", port, "127.0.0.1", resolve))
  socket.close()
  await change("endpoints", [endpoint("db", 2, "10.1.0.4")], ["db-0"])
  expect(await addresses("db.prod.rune")).toEqual(["10.1.0.3", "10.1.0.4"])
})

it("is no open resolver", () => {
  const server = new DnsServer(undefined)
  server.configure({ addresses: [], port, clients: ["10.1.0.0/16"], forwarders: [] })
  expect(["10.1.2.3", "127.0.0.1", "10.2.0.1", "192.0.2.1"].map((client) => server.admits(client))).toEqual([
    true,
    true,
    false,
    false,
  ])
})
