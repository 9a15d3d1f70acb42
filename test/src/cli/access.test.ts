import { readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { parse } from "yaml"
import { type Client, connect } from "../../../src/client/index.ts"
import { DENIALS_PER_WINDOW } from "../../../src/engine/denial-budget.ts"
import { collect } from "../../support/collect.ts"
import { startDev } from "../../support/rune.ts"
import { rejectionOf } from "../client/fake-server.ts"

let dev: Awaited<ReturnType<typeof startDev>>
let admin: Client

beforeAll(async () => {
  dev = await startDev()
  admin = await dev.client()
})
afterAll(() => dev.destroy())

const rune = (line, env?, input?) => dev.rune(line.split(" "), { env, input })

async function ok(line, env?, input?) {
  const { code, stdout, stderr } = await rune(line, env, input)
  expect(code, stderr).toBe(0)
  return stdout.trim()
}

const issue = (name, policy, terms?) => admin.access.issueToken({ name, subjectId: name, policies: [policy], ...terms })
const idle = (namespace, name) => ({ namespace, name, image: "app:1", scale: 0 })
const script = (code) => ({ command: process.execPath, args: ["-e", code] })
const lastIndex = async () => (await admin.listIndexed("nodes")).index

const post = (path, body) => fetch(admin.server + path, { method: "POST", body: JSON.stringify(body) })
const get = (path, { secret }) => fetch(admin.server + path, { headers: { authorization: `Bearer ${secret}` } })

it("an admin makes a policy, a user and a token, and takes them away", async () => {
  const file = dev.write("policy.yaml", "policy: {name: viewer, rules: [{resource: nodes, verbs: [list]}]}")
  expect(await ok(`cast ${file}`)).toBe("policy viewer created")
  await ok("admin user create ada --email ada@example.com")
  await ok(`admin token create --name ada --ttl 1h --out-file ${join(dev.home, "ada.token")}`)
  const asAda = { RUNE_TOKEN: readFileSync(join(dev.home, "ada.token"), "utf8"), RUNE_CLI_CONFIG: "" }
  expect(await rune("auth can-i list nodes", asAda)).toEqual({ code: 3, stdout: "no\n", stderr: "" })
  expect(await ok("admin policy attach viewer ada")).toBe("user ada has viewer")
  expect(await ok("whoami", asAda)).toMatch(/^user:ada at .*expires at .*nodes +\* +list$/s)
  const listed = await ok("admin token list -o json")
  expect(JSON.parse(listed)).toContainEqual(expect.objectContaining({ name: "ada", subjectId: "ada", kind: "static" }))
  expect(listed).not.toMatch(/hash|[0-9a-f]{64}/i)
  expect((await rune("admin policy detach veiwer ada")).code).toBe(4)
  await ok("admin token revoke ada")
  expect(await rune("get nodes", asAda)).toMatchObject({ code: 3, stderr: expect.stringContaining("not valid") })
})

it("a token that names nobody is the caller's, or with --policy a new user's", async () => {
  const holderOf = async (line) =>
    JSON.parse(await ok("whoami -o json", { RUNE_TOKEN: await ok(line), RUNE_CLI_CONFIG: "" }))
  expect(await holderOf("admin token create --ttl 1h")).toMatchObject({ actor: "user:admin", policies: ["root"] })
  expect(await holderOf("admin token create --policy readonly")).toMatchObject({
    actor: expect.stringMatching(/^user:user-[0-9a-f]{6}$/),
    policies: ["readonly"],
  })
  expect(await rune("admin token create --name nobody")).toEqual({
    code: 4,
    stdout: "",
    stderr: 'There is no user "nobody". Create it with --policy, or name another with --subject-id.\n',
  })
})

it("a rule that could never match is refused", async () => {
  const file = dev.write("typo.yaml", "policy: {name: typo, rules: [{resource: service, verbs: [get]}]}")
  expect(await rune(`lint ${file}`)).toMatchObject({ code: 6, stderr: expect.stringContaining('"services"') })
})

describe("a caller confined to a namespace", () => {
  let asCi: object
  beforeAll(async () => {
    await admin.apply("services", idle("bank", "vault"))
    asCi = { RUNE_TOKEN: await ok("admin service create ci --namespace shop --permissions admin") }
  })

  it("casts there, and sees why a rollout failed", async () => {
    const spec = { name: "broken", process: script("console.log('last words'); process.exit(9)") }
    const file = dev.write("broken.json", JSON.stringify({ service: spec }))
    expect(await rune(`cast ${file} -n shop`, asCi)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("last words"),
    })
    expect((await rune(`cast ${file} -n bank`, asCi)).code).toBe(3)
    await ok("scale broken 0 -n shop", asCi)
  })

  it.each(["get services -A", "get namespaces", "status"])("sees only it in `%s`", async (line) => {
    await admin.apply("services", idle("shop", "web"))
    const shown = await ok(line, asCi)
    expect([shown.includes("shop"), shown.includes("bank")]).toEqual([true, false])
  })

  it("pages through its namespaces, and no cursor names another's row", async () => {
    const rules = ["a", "a-b", "c"].map((namespace) => ({ resource: "*", verbs: ["list"], namespace }))
    const services = ["a", "a-b", "b", "c"].flatMap((namespace) => ["x", "y"].map((name) => idle(namespace, name)))
    await admin.cast({ policies: [{ name: "some", rules }], services })
    const token = await issue("pager", "some")
    async function cursorsOf(plural, cursor?) {
      const { next } = await (await get(`/v1/${plural}?limit=1${cursor ? `&cursor=${cursor}` : ""}`, token)).json()
      return next ? [next, ...(await cursorsOf(plural, next))] : []
    }
    expect(await cursorsOf("services")).toEqual(["a-b/y", "a/x", "a/y", "c/x", "c/y"])
    expect(await cursorsOf("namespaces")).toEqual(["/a-b", "/c"])
  })

  it("watches only it", async () => {
    const client = await connect({ token: asCi.RUNE_TOKEN })
    const from = await lastIndex()
    await admin.cast({ services: [idle("bank", "seen"), idle("shop", "seen")] })
    for await (const { changes } of client.watch({ from })) {
      expect(changes.map(({ namespace }) => namespace)).not.toContain("bank")
      if (changes.some(({ name }) => name === "seen")) break
    }
  })
})

describe("an open stream is closed", () => {
  beforeAll(() => admin.apply("services", idle("default", "quiet")))
  const logs = "/v1/namespaces/default/services/quiet/logs?follow"

  it.each([
    ["a watch, by revoking its token", "/v1/watch", (name) => admin.delete("tokens", name)],
    ["a watch, by taking the right away", "/v1/watch", (name) => admin.apply("users", { name })],
    ["output, by revoking its token", logs, (name) => admin.delete("tokens", name)],
    ["output, by taking the right away", logs, (name) => admin.apply("users", { name })],
  ])("%s", async (_, path, takeAway) => {
    const name = `streamer-${await lastIndex()}`
    const response = await get(path, await issue(name, "readonly"))
    const ending = rejectionOf(response.text())
    await takeAway(name)
    expect([response.status, (await ending).message]).toEqual([200, "terminated"])
  })

  it("when its token expires, though not for a change that leaves its rights alone", async () => {
    const token = await issue("steady", "readonly")
    const events = (await get("/v1/watch?kinds=services", token)).body.pipeThrough(new TextDecoderStream())
    const brief = await connect({ token: (await issue("brief", "readonly", { lifetimeSeconds: 2 })).credential })
    expect((await rejectionOf(collect(brief.watch()))).problem.title).toBe("Unauthenticated")
    await admin.apply("services", idle("default", "later"))
    let text = ""
    for await (const part of events) {
      text += part
      if (text.includes("later")) break
    }
    expect(text).toContain("later")
  })
})

it("denials are logged, up to a point, and a repeat is no way to read", async () => {
  const token = await issue("pest", "cast")
  const put = async () =>
    fetch(`${admin.server}/v1/namespaces/default/services/kept`, {
      method: "PUT",
      headers: { authorization: `Bearer ${token.secret}`, "idempotency-key": "once" },
      body: JSON.stringify(idle("default", "kept")),
    }).then((response) => response.json())
  await put()
  await admin.cast({ users: [{ name: "pest" }], services: [{ ...idle("default", "kept"), image: "app:2" }] })
  expect((await put()).image).toBe("app:1")

  const [pest, from] = [await connect({ token: token.credential }), await lastIndex()]
  const failures = await Promise.all(Array.from({ length: 200 }, () => rejectionOf(pest.restart("kept"))))
  expect(new Set(failures.map(({ problem }) => problem.title))).toEqual(new Set(["Forbidden"]))
  const entries = await collect(admin.log({ from }))
  expect(entries.filter(({ actor, outcome }) => actor === "user:pest" && outcome === "denied")).toHaveLength(
    DENIALS_PER_WINDOW,
  )
})

it("the log shows a reader neither hashes nor who has access", async () => {
  const reader = await connect({ token: (await issue("auditor", "readonly")).credential })
  const eventsFor = async (client) => JSON.stringify((await collect(client.log())).map(({ events }) => events))
  expect(await eventsFor(admin)).toContain('"secretHash":"redacted"')
  expect(await eventsFor(reader)).not.toMatch(/secretHash|UserCreated/)
})

describe("a login", () => {
  const configOf = (name) => ({ RUNE_CLI_CONFIG: join(dev.home, name, "config.yaml") })
  const saved = (env) => parse(readFileSync(env.RUNE_CLI_CONFIG, "utf8"))

  it("is kept as a context, and forgotten", async () => {
    const [env, { credential, secret }] = [configOf("static"), await issue("bo", "readonly")]
    expect(await ok("login prod --token-stdin", env, credential)).toBe("context prod is current, as user:bo")
    expect(statSync(env.RUNE_CLI_CONFIG).mode & 0o777).toBe(0o600)
    expect((await rune(`login wrong --server ${admin.server} --token rune_wrong`, env)).code).toBe(3)
    await ok(`context set bare --server ${admin.server} --token ${secret} --default-namespace shop`, env)
    await ok("use-context bare", env)
    const listed = await ok("context list", env)
    expect(listed).toMatch(/^NAME.*\nprod +- .*\nbare +\* .*shop +static$/)
    expect(listed + (await ok("context view -o json", env))).not.toContain(secret)
    await ok("logout", env)
    expect([(await rune("whoami", env)).code, (await rune("whoami --context prod", env)).code]).toEqual([3, 0])
    await ok("logout prod --revoke", env)
    expect((await get("/v1/nodes", { secret })).status).toBe(401)
    await ok("context delete prod", env)
    expect(Object.keys(saved(env).contexts)).toEqual(["bare"])
  })

  it("is never written into a server's own config", async () =>
    expect(await rune("context set mine --server 127.0.0.1:1")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("belongs to its server"),
    }))

  it("with a refresh token is renewed once by many processes, and revoked by logging out", async () => {
    const [env, { credential }] = [configOf("refresh"), await issue("cy", "readonly", { kind: "refresh" })]
    expect(await rune("whoami", { RUNE_TOKEN: credential })).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("rune login"),
    })
    await ok("login --no-verify --token-stdin", env, credential)
    const [early, from] = [await connect({ config: env.RUNE_CLI_CONFIG }), await lastIndex()]
    await Promise.all(Array.from({ length: 4 }, () => ok("get nodes", env)))
    expect((await early.access.whoami()).actor).toBe("user:cy")
    const events = (await collect(admin.log({ from: from + 1 }))).flatMap((entry) => entry.events)
    expect(events.filter(({ type }) => type.startsWith("Token"))).toMatchObject([{ type: "TokenRotated" }])
    expect((await rune("whoami", { ...env, RUNE_TOKEN: "rune_wrong" })).code).toBe(3)

    const { token } = saved(env).contexts.default
    await ok("logout", env)
    expect((await get("/v1/nodes", { secret: token })).status).toBe(401)
  })

  it("gets the same pair from a repeated exchange, and loses it to a secret that is out of turn", async () => {
    const { secret } = await issue("di", "readonly", { kind: "refresh" })
    const exchange = async (refreshToken) => (await post("/v1/auth/refresh", { refreshToken })).json()
    const [pair, again] = await Promise.all([exchange(secret), exchange(secret)])
    const index = await lastIndex()
    expect([again, await exchange(secret), await exchange(pair.refreshToken)]).toEqual([pair, pair, pair])
    expect([(await exchange("refresh_unknown")).status, await lastIndex()]).toEqual([401, index])
    expect((await get("/v1/nodes", { secret: pair.accessToken })).status).toBe(200)
    expect((await exchange(`${secret}.older`)).detail).toContain("used before")
    expect((await get("/v1/nodes", { secret: pair.accessToken })).status).toBe(401)
  })
})

it("recover-token gives back a root admin who was deleted", async () => {
  expect((await rune("admin user delete admin")).code).toBe(5)
  await ok("admin user delete admin", { RUNE_TOKEN: (await issue("heir", "root")).credential })
  expect((await rune("whoami")).code).toBe(3)
  const credential = await ok(`admin recover-token --data-dir ${dev.node.dataDir}`)
  expect(await ok("auth can-i * * -A", { RUNE_TOKEN: credential })).toBe("yes")
})
