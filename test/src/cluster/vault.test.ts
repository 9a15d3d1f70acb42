import { randomBytes } from "node:crypto"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import { DECIDERS } from "../../../domain/commands.ts"
import { coversHost, hostOfImage } from "../../../domain/registry/host-spec.ts"
import { PARAMETER_CONTEXT } from "../../../domain/volume/credentials.ts"
import { makeLink } from "../../../src/cluster/link/link.ts"
import { FetchKey, serveKeys } from "../../../src/cluster/vault/exchange.ts"
import { Ring, secretContext } from "../../../src/cluster/vault/ring.ts"
import { makeVault, OpenSecrets, serveVault } from "../../../src/cluster/vault/vault.ts"
import { makeArchiveKey } from "../../../src/cluster/vault/volumes.ts"
import { systemTime } from "../../../src/ports/time.ts"
import { countingIds, World } from "../../../src/testing/world.ts"

const ring = Ring.create()

describe("a box", () => {
  const value = fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes))
  const context = fc.array(fc.constantFrom("a", "b", "ab", "", '","'), { maxLength: 3 })

  it("opens to its bytes, and is the same each time", () =>
    fc.assert(
      fc.property(value, context, (plain, where) => {
        expect(ring.open(ring.seal(plain, where), where)).toEqual(plain)
        expect(ring.seal(plain, where)).toBe(ring.seal(plain, where))
      }),
    ))

  it("neither opens nor looks alike under another name or keyring", () =>
    fc.assert(
      fc.property(value, context, context, (plain, here, there) => {
        fc.pre(JSON.stringify(here) !== JSON.stringify(there))
        const box = ring.seal(plain, here)
        expect([ring.open(box, there), Ring.create().open(box, here)]).toEqual([undefined, undefined])
        expect(ring.seal(plain, there).slice(0, 24)).not.toBe(box.slice(0, 24))
      }),
    ))

  it("does not open once it is cut short or a character has changed", () =>
    fc.assert(
      fc.property(value, fc.nat(), (plain, position) => {
        const box = ring.seal(plain, [])
        // The last character has spare bits.
        const at = position % (box.length - 1)
        expect(ring.open(box.slice(0, at), [])).toBeUndefined()
        expect(ring.open(box.slice(0, at) + (box[at] === "2" ? "3" : "2") + box.slice(at + 1), [])).toBeUndefined()
      }),
    ))

  it("outlives a rotation, after which the old keyring opens nothing new", () => {
    const [key, other] = [0, 1].map(() => randomBytes(32).toString("base64"))
    const wrapped = ring.withNewVersion().wrap(key)
    const later = Ring.unwrap(wrapped, key)
    const stored = ring.seal("old", [])
    expect(Ring.unwrap(wrapped, other)).toBeUndefined()
    expect(later.seal("old", [], stored)).toBe(stored)
    expect(`${later.open(later.seal("new", [], stored), [])}`).toBe("new")
    expect(ring.open(later.seal("new", [], stored), [])).toBeUndefined()
    expect(later.digest("idempotency", "body")).toBe(ring.digest("idempotency", "body"))
  })
})

it("admission knows every sensitive field; a new one needs sealing in src/api/sealing", () => {
  const inner = (ast) => [
    ...(ast.propertySignatures ?? []).map(({ name, type }) => [`.${name}`, type]),
    ...[...(ast.indexSignatures ?? []).map(({ type }) => type), ...(ast.rest ?? []), ...(ast.types ?? [])].map(
      (type) => ["", type],
    ),
  ]
  const pathsIn = (ast, path) =>
    ast.annotations?.sensitive ? [path] : inner(ast).flatMap(([step, part]) => pathsIn(part, path + step))
  const under = (owners, fields) => owners.flatMap((owner) => fields.map((field) => `${owner}.${field}`))
  const casts = ["Cast", "CastRelease.resources"]
  const logins = [
    "ApplyService.spec.registry",
    "ApplyJob.spec.template.registry",
    "ApplyRegistry.spec",
    "ConfigureRegistry.spec",
    ...under(casts, ["services.registry", "jobs.template.registry", "registries"]),
  ]
  expect([...DECIDERS].flatMap(([type, { schema }]) => pathsIn(schema.ast, type)).sort()).toEqual(
    [
      ...under(
        ["ApplySecret.spec", "ConfigureSecret.spec", ...under(casts, ["secrets"])],
        ["data", "dataBase64", "value", "valueBase64"],
      ),
      "CastRelease.values",
      ...under(["PatchSecret"], ["data", "dataBase64"]),
      ...under(["StartExec.exec"], ["command", "env"]),
      ...under(logins, ["auth.password", "auth.token"]),
    ].sort(),
  )
})

/** A server that has no quorum to ask, and two agents, on real links. */
function cluster() {
  const world = new World()
  for (const name of ["a", "b"]) world.join(name, "agent", { labels: { name } })
  const listeners = new Map()
  const linkOf = (self) =>
    makeLink({
      self,
      time: systemTime,
      entropy: { id: countingIds(), random: Math.random },
      roleOf: (node) => (node === "n1" ? "server" : "agent"),
      wire: {
        send: (to, bytes) => void setImmediate(() => listeners.get(to)?.(self, bytes)),
        listen(listener) {
          listeners.set(self, listener)
          return () => listeners.delete(self)
        },
      },
    })
  const links = { n1: linkOf("n1"), a: linkOf("a"), b: linkOf("b") }
  const server = { state: () => world.state }
  const keys = { ringFor: () => ring, named: () => "the key" }
  serveVault(server, keys, links.n1, systemTime)
  serveKeys(keys, links.n1)
  const must = (command) => expect(world.submit(command).refusal).toBeUndefined()
  return {
    world,
    links,
    server,
    vaultOf: (node) => makeVault(links[node], () => ["n1"]),
    secret(name, values) {
      const ref = { namespace: "default", name }
      const data = Object.entries(values).map(([key, text]) => [key, ring.seal(text, secretContext(ref, key))])
      must({ type: "ApplySecret", spec: { name, data: Object.fromEntries(data) } })
    },
    registry: (name, registry, auth) => must({ type: "ApplyRegistry", spec: { name, registry, auth } }),
    run(name, more) {
      must({ type: "ApplyService", spec: { name, image: "app:1", affinity: { required: ["name=a"] }, ...more } })
      return world.live(name)[0]
    },
  }
}

describe("a node", () => {
  it("gets the credentials of its own volumes only", async () => {
    const { world, vaultOf, run } = cluster()
    const spec = {
      name: "share",
      driver: "docker",
      parameters: { o: `password=${ring.seal("pw", PARAMETER_CONTEXT)}` },
    }
    world.send("user:admin", { type: "ApplyStorageClass", spec })
    run("web", { volumes: [{ name: "d", mountPath: "/d", claimTemplate: { size: "1Gi", storageClassName: "share" } }] })
    const { handle } = world.state.volumes.first()
    expect((await vaultOf("a").secretsOfVolume(handle)).success.parameters).toEqual({ o: "password=pw" })
    expect((await vaultOf("b").secretsOfVolume(handle)).failure.message).toBe("This node has no such volume.")
  })

  it("gets the key of an archive only for an instance of its own that mounts it", async () => {
    const { world, vaultOf, run } = cluster()
    const [digest, { plain, sealed }] = ["a".repeat(64), makeArchiveKey(ring)]
    const blob = { digest: "b".repeat(64), size: 1, key: sealed }
    world.send("user:admin", { type: "UploadArchive", namespace: "default", digest, blob })
    const web = run("web", { volumes: [{ name: "d", mountPath: "/d", archive: digest }] })
    expect(Buffer.from((await vaultOf("a").archiveFor(web.id, digest)).success.key)).toEqual(plain)
    expect((await vaultOf("b").archiveFor(web.id, digest)).failure.message).toContain("no such live instance")
    expect((await vaultOf("a").archiveFor(run("other", {}).id, digest)).failure.message).toContain("does not mount")
  })

  it("gets the keys that its own live instance uses, and nothing else", async () => {
    const { world, links, vaultOf, secret, run } = cluster()
    secret("db", { used: "one", spare: "two" })
    const instance = run("web", { env: { A: "{{ secret:db/used }}" } })
    const refusal = { isPassing: false, message: "This node has no such live instance." }
    const { success } = await vaultOf("a").secretsOf(instance.id)
    expect(success).toEqual({ "secret default/db": { used: Buffer.from("one") } })
    expect((await vaultOf("b").secretsOf(instance.id)).failure).toEqual(refusal)
    expect((await vaultOf("b").pullAuthFor(instance.id, "app:1")).failure).toEqual(refusal)
    expect((await links.a.call("n1", OpenSecrets, null, { timeoutMs: 60_000 })).success.message).toMatch(/malformed/)
    expect((await links.a.call("n1", FetchKey, "any", { timeoutMs: 60_000 })).failure.reason).toBe("Refused")
    world.end(instance)
    expect((await vaultOf("a").secretsOf(instance.id)).failure).toEqual(refusal)
  })

  it("is answered by a server that catches up while it waits, and told to retry by one that does not", async () => {
    const { world, server, vaultOf, run } = cluster()
    const behind = world.state
    const { id } = run("web")
    server.state = () => behind
    expect((await vaultOf("a").secretsOf(id)).failure.isPassing).toBe(true)
    let looks = 0
    server.state = () => (++looks > 1 ? world.state : behind)
    expect((await vaultOf("a").secretsOf(id)).success).toEqual({})
  })
})

describe("pull credentials", () => {
  it.each([
    ["nginx", "docker.io"],
    ["team/app:1", "docker.io"],
    ["ghcr.io:1", "docker.io"],
    ["index.docker.io/library/nginx", "docker.io"],
    ["localhost/app", "localhost"],
    ["GHCR.io/a/b", "ghcr.io"],
    ["other.example/ghcr.io/b", "other.example"],
  ])("%s is on %s", (image, host) => expect(hostOfImage(image)).toBe(host))

  it.each(["corp.example", "a.b.corp.example", "a.corp.example.other.example", "a.corp.example:5000", "acorp.example"])(
    "*.corp.example does not cover %s",
    (host) => expect(coversHost("*.corp.example", host)).toBe(false),
  )

  it("go only to the host that they are for", async () => {
    const { vaultOf, secret, registry, run } = cluster()
    const helper = (name) => ({ type: "helper", helper: name })
    registry("wide", "*.corp.example", { helper: "wide" })
    registry("exact", "eu.corp.example", { helper: "exact" })
    registry("aws", "*.dkr.ecr.*.amazonaws.com", { type: "ecr", region: "eu-west-1" })
    registry("stored", "stored.example", { fromSecret: "login" })
    const auths = { "https://stored.example/v1/": { auth: btoa("ada:p:w") }, "x.example": { auth: btoa("x:y") } }
    secret("login", { ".dockerconfigjson": JSON.stringify({ auths }) })
    let count = 0
    const authFor = async (image, more = {}, asked = more.initSteps?.[0].image ?? image) => {
      const answer = await vaultOf("a").pullAuthFor(run(`s${++count}`, { image, ...more }).id, asked)
      return answer.failure?.message ?? answer.success
    }
    const own = () => ({ auth: { token: ring.seal("own", ["pull", "default", `s${count + 1}`, "token"]) } })
    const init = (image) => [{ name: "setup", image, command: "true" }]

    expect(await authFor("eu.corp.example/a")).toEqual(helper("exact"))
    expect(await authFor("us.corp.example/a")).toEqual(helper("wide"))
    expect(await authFor("eu.corp.example/a", { imageRegistry: "wide" })).toEqual(helper("wide"))
    expect(await authFor("1.dkr.ecr.eu-west-1.amazonaws.com/a")).toEqual({
      ...helper("ecr-login"),
      region: "eu-west-1",
    })
    expect(await authFor("stored.example/a")).toEqual({ type: "basic", username: "ada", password: "p:w" })
    expect(await authFor("eu.corp.example/a", { registry: own() })).toEqual({ type: "token", token: "own" })
    expect(await authFor("eu.corp.example/a", { imagePullAnonymous: true })).toBeUndefined()
    expect(await authFor("other.example/eu.corp.example/a")).toBeUndefined()
    expect(await authFor("other.example/a", { imageRegistry: "wide" })).toMatch(/is for \*.corp.example, and the image/)
    expect(await authFor("a", { registry: { name: "absent" } })).toMatch(/no registry "absent"/)
    expect(await authFor("a", {}, "eu.corp.example/a")).toMatch(/does not use that image/)
    expect(await authFor("eu.corp.example/a", { registry: own(), initSteps: init("b") })).toBeUndefined()
    expect(await authFor("eu.corp.example/a", { imageRegistry: "exact", initSteps: init("b") })).toBeUndefined()
    expect(await authFor("a", { registry: own(), initSteps: init("us.corp.example/b") })).toEqual(helper("wide"))
  })
})
