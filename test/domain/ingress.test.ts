import { describe, expect, it } from "vitest"
import { dueAtOf, FailCertificate, OrderCertificate, StoreCertificate } from "../../domain/ingress/certificates.ts"
import { ingressTopic } from "../../domain/ingress/topic.ts"
import { KINDS } from "../../domain/kinds.ts"
import { viewOfTopic } from "../../domain/node/topic.ts"
import { fold } from "../../projections/fold.ts"
import { decoded, World } from "../../src/testing/world.ts"

const ports = [{ name: "http", port: 8080 }]
const exposed = (namespace, name, expose) => ({
  namespace,
  name,
  image: "app",
  scale: 0,
  ports,
  expose: { port: "http", ...expose },
})
const gateway = (more) => ({ name: "web", ports: [{ port: 80, protocol: "HTTP" }], ...more })
const route = (more) => ({
  name: "shop",
  gateway: "web",
  http: [{ destination: { service: "app", port: 8080 } }],
  ...more,
})
const tlsSecret = (namespace) => ({ namespace, name: "cert", data: { "tls.crt": "box", "tls.key": "box" } })

const cast = (world, resources) => world.submit({ type: "Cast", ...resources }).refusal?.message
const viewOf = (world, name) => KINDS.services.view(world.state, world.state.services.get(`default/${name}`))

describe("bad input", () => {
  it.each([
    [{ host: "http://a.example" }, "host"],
    [{ host: "a.example\r\nx: y" }, "host"],
    [{ path: "api" }, "path"],
    [{ path: "/a/../b" }, "path"],
    [{ allowCidrs: ["10.0.0.0/33"] }, "allowCidrs"],
    [{ allowCidrs: ["10.1/16"] }, "allowCidrs"],
    [{ port: 81 }, "TCP ports"],
    [{ tls: { auto: true } }, "host"],
    [{ host: "*.example.com", tls: { mode: "acme" } }, "wildcard"],
    [{ tls: {} }, "secret"],
    [{ clientCert: { caSecret: "ca" } }, "needs tls"],
  ])("expose %j is refused", (expose, words) => {
    expect(() => decoded({ type: "ApplyService", spec: exposed("default", "app", expose) })).toThrow(words)
  })

  it.each([
    [{ addResponseHeaders: { "X-A": "b\r\nSet-Cookie: c" } }, "printable"],
    [{ addRequestHeaders: { "Content-Length": "1" } }, "not a header that a route can set"],
    [{ destination: { upstream: "example.com:80" } }, "IP address"],
    [{ destination: { redirect: "javascript:alert(1)" } }, "URL"],
    [{ destination: { service: "a", port: 1, upstream: "10.0.0.1:80" } }, "exactly one"],
    [{ cors: { allowOrigins: ["*"], allowCredentials: true } }, "any origin"],
  ])("the rule %j is refused", (rule, words) => {
    expect(() => decoded({ type: "ApplyRoute", spec: route({ http: [{ ...route().http[0], ...rule }] }) })).toThrow(
      words,
    )
  })

  it("a route must fit its gateway", () => {
    const world = new World()
    expect(cast(world, { routes: [route()] })).toMatch(/no gateway "web"/)
    cast(world, { gateways: [gateway({ hostname: "*.example.com" })] })
    expect(cast(world, { routes: [route({ hosts: ["example.org"] })] })).toMatch(/does not cover/)
    expect(
      cast(world, { routes: [route({ tcp: [{ port: 5432, destination: { service: "db", port: 1 } }] })] }),
    ).toMatch(/no TCP/)
    expect(cast(world, { routes: [route({ hosts: ["Shop.example.com"] })] })).toBeUndefined()
    expect(world.submit({ type: "DeleteGateway", name: "web" }).refusal.message).toMatch(/used by route "shop"/)
  })
})

describe("claims", () => {
  it("give a host and path to one namespace, until it lets go", () => {
    const world = new World()
    const rival = (expose) => cast(world, { services: [exposed("b", "app", expose)] })
    cast(world, { services: [exposed("a", "app", { host: "shop.example", path: "/api" })] })
    expect(rival({ host: "SHOP.example", path: "/api/" })).toBe(
      "The path /api on the host shop.example is taken by another namespace.",
    )
    expect(
      cast(world, {
        gateways: [gateway()],
        routes: [route({ hosts: ["shop.example"], http: [{ ...route().http[0], path: "/api" }] })],
      }),
    ).toMatch(/is taken/)
    expect(rival({ host: "shop.example", path: "/other" })).toBeUndefined()
    world.submit({ type: "DeleteService", namespace: "a", name: "app" })
    expect(rival({ host: "shop.example", path: "/api" })).toBeUndefined()
  })

  it("hold against a gateway that moves its routes", () => {
    const world = new World()
    cast(world, {
      services: [exposed("a", "app", { host: "ours" })],
      gateways: [gateway({ hostname: "theirs" })],
      routes: [route()],
    })
    expect(cast(world, { gateways: [gateway({ hostname: "ours" })] })).toMatch(/is taken/)
  })

  it("keep a host's certificate from another namespace", () => {
    const world = new World()
    cast(world, { services: [exposed("a", "app", { host: "shop.example", tls: { auto: true } })] })
    const rival = exposed("b", "app", { host: "shop.example", path: "/b", tls: { secret: "cert" } })
    expect(cast(world, { secrets: [tlsSecret("b")], services: [rival] })).toMatch(/TLS .* differently/)
  })

  it("go with a namespace", () => {
    const world = new World()
    cast(world, { gateways: [gateway({ namespace: "a" })], routes: [route({ namespace: "a" })] })
    expect(world.submit({ type: "DeleteNamespace", name: "a" }).refusal.reason).toBe("Conflict")
    world.submit({ type: "DeleteNamespace", name: "a", force: true })
    expect([world.state.namespaces.get("a"), world.state.gateways.size, world.state.routes.size]).toEqual([
      undefined,
      0,
      0,
    ])
  })
})

it("what reaches beyond a namespace needs a right there", () => {
  const world = new World()
  const rules = ["services", "gateways", "routes"].map((resource) => ({
    resource,
    verbs: ["create", "update"],
    namespace: "default",
  }))
  cast(world, {
    policies: [{ name: "own", rules }],
    users: [{ name: "dev", policies: ["own"] }],
    secrets: [tlsSecret("default")],
    gateways: [gateway()],
  })
  const denial = (resources) => world.send("user:dev", decoded({ type: "Cast", ...resources })).refusal?.message
  const to = (destination) => ({ routes: [route({ http: [{ destination }] })] })
  expect(denial({ services: [exposed("default", "app", { tls: { secret: "cert" } })] })).toMatch(/may not use secrets/)
  expect(denial(to({ upstream: "127.0.0.1:7861" }))).toMatch(/privileged/)
  expect(denial(to({ service: "db", namespace: "other", port: 1 }))).toMatch(/services in namespace "other"/)
  expect(denial({ routes: [route({ gateway: "other/web" })] })).toMatch(/may not use gateways/)
  expect(denial({ gateways: [gateway({ ports: [{ port: 22, protocol: "TCP" }] })] })).toMatch(/privileged/)
  expect(denial({ routes: [route()] })).toBeUndefined()
})

it("a change of expose replaces no instance, and says when no node serves it", () => {
  const world = new World()
  const casting = (host) => cast(world, { services: [{ ...exposed("default", "app", { host }), scale: 1 }] })
  casting("a.example")
  world.converge()
  const before = world.live()
  casting("b.example")
  expect(world.live()).toEqual(before)
  expect(viewOf(world, "app").ingress.warning).toMatch(/rune node label n1 rune.io\/role=edge$/)
  world.describe("n1", { labels: { "rune.io/role": "worker,edge" }, ingress: { httpPort: 8080 } })
  expect(viewOf(world, "app").ingress).toEqual({ urls: ["http://b.example:8080"] })
})

it("an edge that follows the changes has the whole table", () => {
  const world = new World()
  world.describe("n1", { labels: { "rune.io/role": "edge" } })
  let { state } = world
  const table = new Map(viewOfTopic(ingressTopic, state, "n1").items)
  world.onEntry = (next, entry) => {
    const keys = fold(state, [entry]).changes.flatMap((change) =>
      [...ingressTopic.touchedBy(change, next)].map(({ key }) => key),
    )
    const { items, removed } = viewOfTopic(ingressTopic, next, "n1", keys)
    for (const [key, item] of items) table.set(key, item)
    for (const key of removed) table.delete(key)
    expect(table).toEqual(new Map(viewOfTopic(ingressTopic, next, "n1").items))
    state = next
  }
  cast(world, {
    secrets: [tlsSecret("default")],
    services: [exposed("default", "app", { host: "a", tls: { secret: "cert" } })],
  })
  cast(world, { gateways: [gateway({ hostname: "b" })], routes: [route()] })
  expect([...table.keys()].sort()).toEqual([
    "cluster",
    "route default/shop",
    "secret default/cert",
    "service default/app",
  ])
  cast(world, { secrets: [{ ...tlsSecret("default"), data: { "tls.crt": "new", "tls.key": "new" } }] })
  cast(world, { gateways: [gateway({ enabled: false })] })
  world.submit({ type: "DeleteService", name: "app" })
  expect([...table.keys()]).toEqual(["cluster"])
})

it("a certificate has one attempt at a time, backs off, and is renewed after two thirds of its life", () => {
  const world = new World()
  const [host, directory] = ["a.example", "https://ca.example"]
  const send = (command) => world.send("system:acme", command).refusal?.reason
  const order = (attempt) => send(OrderCertificate.make({ host, directory, attempt }))
  const dueIn = (authority = directory) => dueAtOf(world.state.certificates.get(host), authority) - world.now
  cast(world, { services: [exposed("default", "app", { host, tls: { auto: true } })] })
  expect([order(1), order(1), order(2), viewOf(world, "app").ingressCert.state]).toEqual([
    undefined,
    "Conflict",
    "Conflict",
    "Pending",
  ])

  const waits = [1, 2, 3].map((attempt) => {
    send(FailCertificate.make({ host, attempt, message: "No." }))
    const wait = dueIn()
    world.wait(wait)
    expect(order(attempt + 1)).toBeUndefined()
    return wait
  })
  expect(waits).toEqual([30_000, 120_000, 240_000])
  expect(viewOf(world, "app").ingressCert).toMatchObject({ state: "Failed", lastError: "No." })

  const store = (attempt) =>
    send(StoreCertificate.make({ host, attempt, chain: "", key: "", expiresAt: world.now + 9_000 }))
  expect([store(3), store(4), dueIn(), viewOf(world, "app").ingressCert.state]).toEqual([
    "Conflict",
    undefined,
    6_000,
    "Issued",
  ])
  expect(dueIn("https://other.example")).toBeLessThan(0)
})
