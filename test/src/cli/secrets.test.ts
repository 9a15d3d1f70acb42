import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { chmodSync, readFileSync } from "node:fs"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { parse } from "yaml"
import { contentsOf, placesWith } from "../../support/planted.ts"
import { startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

/** Part of every secret value in this file. All that is printed or answered is kept, and searched at the end. */
const PLANTED = `planted${randomBytes(12).toString("hex")}`
const seen = {}
const keep = (what, text) => (seen[`${Object.keys(seen).length} ${what}`] = text)

let dev: Awaited<ReturnType<typeof startDev>>
let admin: Awaited<ReturnType<typeof dev.client>>
const tokens = {}
beforeAll(async () => {
  dev = await startDev()
  admin = await dev.client()
  for (const policy of ["admin", "cast"])
    tokens[policy] = (
      await admin.access.issueToken({ name: `as-${policy}`, subjectId: `as-${policy}`, policies: [policy] })
    ).secret
})
afterAll(() => dev?.destroy())

async function rune(line, options = {}) {
  const result = await dev.rune(line.split(" "), { ...options, env: { PLANTED, ...options.env } })
  keep(line, result.stderr + (line.startsWith("secret reveal") ? "" : result.stdout))
  return result
}

async function ok(line, options?) {
  const { code, stdout, stderr } = await rune(line, options)
  expect(code, stderr).toBe(0)
  return stdout
}

async function call(route, body?, { as = "admin", headers = {} } = {}) {
  const [method, path] = route.split(" ")
  const request = { method, headers: { authorization: `Bearer ${tokens[as]}`, ...headers }, body: JSON.stringify(body) }
  const response = await fetch(admin.server + path, request)
  const text = keep(route, await response.text())
  return {
    status: response.status,
    body: response.headers.get("content-type").includes("ndjson") ? text : JSON.parse(text),
  }
}

const send = async (command, options?) => (await call("POST /v1/commands", [command], options)).body[0]
const revealed = async (name) => (await admin.secrets.reveal(name)).data

describe("the commands", () => {
  it("take a secret through its life", async () => {
    const binary = Buffer.from([0xff, 0, 0xfe, 10])
    dev.write("blob", binary)
    const piped = `${PLANTED} {{ secret:a/b }}\n`
    const created = await ok("create secret db --from-file blob --from-file pass=- --data user=a=b", { input: piped })
    expect(created).toBe("secret default/db created, version 1\n")
    expect((await rune(`create secret db --from-literal a=${PLANTED}`)).code).toBe(5)
    expect((await rune(`secret set db ${PLANTED}`)).code).toBe(2)
    expect(await ok("secret reveal db pass")).toBe(piped)
    await ok("secret set db user=c --from-env pass=PLANTED")
    await ok("secret unset db blob")
    expect(await revealed("db")).toEqual({ user: "c", pass: PLANTED })
    await ok("secret update db --from-env PLANTED")
    expect(await ok("secret versions db")).toMatch(/\n1 .* blob,pass,user\n2 .*\n3 .* pass,user\n4 .* PLANTED\n$/)
    expect(await ok("secret rollback db --to 1")).toContain("version 5")
    expect(JSON.parse(await ok("secret reveal db --version 2 -o json"))).toMatchObject({
      version: 2,
      data: { user: "c" },
      dataBase64: { blob: binary.toString("base64") },
    })

    const input = await ok("secret get db -o yaml")
    expect(await rune("cast -", { input })).toMatchObject({ code: 6, stderr: expect.stringContaining("data.pass") })
    expect((await rune("secret reveal db", { env: { RUNE_TOKEN: tokens.cast } })).code).toBe(3)
    const { items } = (await call("GET /v1/log?from=1&limit=1000")).body
    const reveals = items.filter(({ command }) => command.type === "RevealSecret")
    expect(reveals.map(({ outcome, events }) => events[0]?.version ?? outcome)).toEqual([1, 3, 2, "denied"])
    await ok("secret delete db --yes")
    expect(await admin.list("secrets")).toEqual([])
  })

  it("do the same for a configmap, and create a namespace", async () => {
    await ok("create namespace shop")
    await ok("create config app -n shop --data port=80")
    await ok("create configmap app -n shop --replace --data port=81")
    expect(await ok("configmap reveal app port -n shop --version 1")).toBe("80")
    expect(await ok("configmap list -A")).toMatch(/shop +app +2 +port/)
  })

  it("manage a registry, and log in to it", async () => {
    const server = createServer(({ url, headers }, response) => {
      const isKnown = url.startsWith("/token") && headers.authorization === `Basic ${btoa(`ada:${PLANTED}`)}`
      const challenge = `Bearer realm="http://${headers.host}/token",service="mock"`
      response.writeHead(isKnown ? 200 : 401, { "www-authenticate": challenge }).end()
    }).listen(0, "127.0.0.1")
    onTestFinished(() => void server.close())
    await once(server, "listening")
    const host = `127.0.0.1:${server.address().port}`
    await ok(`admin registries add local --registry ${host} --username ada --password not-${PLANTED}`)
    expect(await rune("admin registries test local")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/refuses/),
    })
    await ok("admin registries update local --password-file -", { input: `${PLANTED}\n` })
    expect(await ok("admin registries test local")).toContain("accepts the credentials")
    expect((await rune("admin registries update local --registry 127.0.0.1:1")).stderr).toContain(
      "password is required",
    )
    expect((await call("POST /v1/registries/local/test", { host: "127.0.0.1:1" })).status).toBe(400)
    expect((await call("PUT /v1/registries/all", { registry: "*.com" })).status).toBe(400)
    expect(await ok("admin registries list")).toContain(`${host}  basic`)
    await ok("admin registries remove local")
  })

  it("log in to a registry with a token, its own or a secret's", async () => {
    const server = createServer(({ url, headers }, response) => {
      const isKnown = url === "/v2/" && headers.authorization === `Bearer ${PLANTED}`
      response.writeHead(isKnown ? 200 : 401, { "www-authenticate": `Bearer realm="http://${headers.host}/t"` }).end()
    }).listen(0, "127.0.0.1")
    onTestFinished(() => void server.close())
    await once(server, "listening")
    await ok(`admin registries add bearer --registry 127.0.0.1:${server.address().port} --token not-${PLANTED}`)
    expect((await rune("admin registries test bearer")).stderr).toContain("refuses the credentials (401)")
    await ok("admin registries update bearer --token-file -", { input: `${PLANTED}\n` })
    expect(await ok("admin registries test bearer")).toContain("accepts the credentials")
    await ok(`create secret bearer --data token=${PLANTED}`)
    await ok("admin registries update bearer --type token --from-secret bearer")
    expect(await ok("admin registries test bearer")).toContain("accepts the credentials")
    await ok("admin registries remove bearer")
    await ok("secret delete bearer --yes")
  })
})

describe("a cast", () => {
  const file = `
secrets:
  - name: dsn
    value: pg://{{ secret: login/pass }}@{{ configmap: place/host }}
  - {name: login, data: [{key: pass, value: "\${PLANTED}"}]}
configmap: {name: place, data: {host: db}}
services:
  - name: user
    process: {command: sh, args: [-c, 'echo "length \${#DSN}"; exec sleep 600']}
    env: {DSN: "{{ secret: dsn/value }}"}
  - {name: private, image: r.example/app, scale: 0, registry: {auth: {username: ada, password: "\${PLANTED}"}}}
`

  it("resolves references in order, renders without values, and changes nothing the second time", async () => {
    expect(parse(await ok("cast - --render", { input: file })).secrets[1].data).toEqual({ pass: "<redacted>" })
    await ok("cast -", { input: file })
    expect(await revealed("dsn")).toEqual({ value: `pg://${PLANTED}@db` })
    const printed = await until("it prints", () => ok("logs user"))
    expect(printed).toBe(`length ${`pg://${PLANTED}@db`.length}\n`)
    expect(await ok("cast - --detach", { input: file })).toMatch(/^(.* unchanged\n){5}$/)
  })

  it("is printed by get with a mark for each credential, and casts again once that is filled in", async () => {
    const service = { name: "pulled", scale: 0, image: "app:1", registry: { auth: { token: PLANTED } } }
    const registry = { name: "own", registry: "own.test", auth: { type: "basic", username: "ada", password: PLANTED } }
    await ok("cast -", { input: JSON.stringify({ service, registry }) })
    for (const target of ["service pulled", "registry own"]) {
      const printed = await ok(`get ${target} -o yaml`)
      expect(await ok("cast -", { input: printed.replace("<redacted>", PLANTED) })).toMatch(/ unchanged\n$/)
    }
    await ok("admin registries remove own")
  })

  it("needs reveal for a source outside it, logs that, and refuses cycles and explosions", async () => {
    const cast = (secrets, options?) => send({ type: "Cast", secrets }, options)
    const copy = [{ name: "copy", value: "{{ secret:login/pass }}" }]
    expect((await cast(copy, { as: "cast" })).status).toBe(403)
    expect((await cast([{ name: "copy", value: "{{ secret:absent/a }}" }], { as: "cast" })).status).toBe(403)
    const { index } = await cast(copy)
    const { items } = (await call(`GET /v1/log?from=${index - 5}`)).body
    expect(items.flatMap(({ events }) => events)).toContainEqual(
      expect.objectContaining({ type: "SecretRevealed", name: "login" }),
    )
    expect(await revealed("copy")).toEqual({ value: PLANTED })

    const link = (name, other, times = 1) => ({ name, value: PLANTED + `{{secret:${other}/value}}`.repeat(times) })
    expect((await cast([link("a", "b"), link("b", "a")])).detail).toContain("default/a/value -> default/b/value")
    const tower = Array.from({ length: 12 }, (_, at) => link(`t${at}`, `t${at + 1}`, at === 11 ? 0 : 10))
    expect((await cast(tower)).status).toBe(413)
  })
})

describe("admission", () => {
  it("confirms a guess in a dry run only to somebody who may reveal", async () => {
    const spec = { name: "guessed", value: PLANTED }
    await send({ type: "ApplySecret", spec })
    const actionFor = async (as) => (await send({ type: "ApplySecret", spec, dryRun: true }, { as })).impacts[0].action
    expect([await actionFor("admin"), await actionFor("cast")]).toEqual(["unchanged", "updated"])
  })

  it("seals on every path, in order, and takes a box for plain text", async () => {
    const auth = { username: "ada", password: PLANTED }
    const puts = {
      "namespaces/default/secrets/put": { valueBase64: btoa(PLANTED), data: { a: PLANTED } },
      "namespaces/default/services/put": { image: "app", scale: 0, registry: { auth } },
      "registries/put": { registry: "r.example", auth: { token: PLANTED } },
    }
    for (const [path, spec] of Object.entries(puts)) {
      const options = { headers: { "idempotency-key": path } }
      expect((await call(`PUT /v1/${path}?dryRun`, spec)).status).toBe(201)
      for (const _ of [1, 2]) expect((await call(`PUT /v1/${path}`, spec, options)).status).toBe(201)
      expect((await call(`PUT /v1/${path}`, { ...spec, value: [PLANTED] })).status).toBe(400)
    }
    const forged = "\u0000sealed.1.AAAA"
    const { body } = await call("POST /v1/commands", [
      { type: "ApplySecret", spec: { name: "batch", data: { a: PLANTED } } },
      { type: "PatchSecret", name: "batch", data: { b: forged } },
      { type: "RollbackSecret", name: "batch", version: 2 },
    ])
    expect(body.map(({ status }) => status)).toEqual([200, 200, 200])
    expect(await revealed("batch")).toEqual({ a: PLANTED, b: forged })
  })
})

describe("a credential that is typed into a spec", () => {
  it("reaches an alert's receiver, beside a secret's value", async () => {
    const heard = []
    const receiver = createServer(async (request, response) => {
      heard.push([request.url, request.headers.authorization, request.headers["x-key"], await text(request)])
      response.end()
    }).listen(0, "127.0.0.1")
    onTestFinished(() => void receiver.close())
    await once(receiver, "listening")
    const reference = `\${secret:default/hook/value}`
    const channel = {
      name: "ops",
      url: `http://127.0.0.1:${receiver.address().port}/${PLANTED}/${reference}/end`,
      headers: { Authorization: `Bearer ${reference}`, "X-Key": PLANTED, "Content-Type": "text/plain" },
      body: `${PLANTED} {{.Rule}}`,
    }
    const input = JSON.stringify({ channel, secret: { name: "hook", value: "inner" } })
    await ok("cast - --render", { input })
    await ok("cast -", { input })
    await ok("cluster key rotate")
    expect(await ok("cast -", { input })).toContain("channel ops unchanged")
    await ok("channel test ops")
    expect(heard).toEqual([[`/${PLANTED}/inner/end`, "Bearer inner", PLANTED, `${PLANTED} channel-test`]])

    const shown = await ok("get channel ops -o yaml")
    expect(parse(shown).channel).toMatchObject({
      url: `<redacted>${reference}<redacted>`,
      headers: { ...channel.headers, "X-Key": "<redacted>" },
    })
    expect((await rune("cast -", { input: shown })).code).toBe(6)
    const { index } = await send({ type: "ApplyChannel", spec: { ...channel, body: "another" } })
    expect((await rune(`revert ${index} --dry-run`)).stderr).toContain("had a sealed value changed")
  })

  it("reaches a secrets engine", async () => {
    const path = dev.write("engine", `#!/bin/sh\nsed 's/.*"login":{"password":\\("[^"]*"\\).*/{"data":{"got":\\1}}/'`)
    chmodSync(path, 0o755)
    const secretsEngine = { name: "vendor", type: "plugin", path, config: { login: { password: PLANTED } } }
    const secret = { name: "minted", type: "dynamic", engine: { name: "vendor" } }
    await ok("cast -", { input: JSON.stringify({ secretsEngine, secret }) })
    expect(await revealed("minted")).toEqual({ got: PLANTED })
  })

  it("is the only part of a storage parameter that is hidden", async () => {
    const parametersWith = (password) => ({
      o: `username=app,password=${password},vers=3.0`,
      url: `https://app:${password}@store/{name}`,
      "s3.secretKey": password,
      device: "//files/{name}",
    })
    const storage = { size: "1Gi", storageClassName: "share", parameters: parametersWith(`a,,${PLANTED}`) }
    const resources = {
      storageClass: { name: "share", driver: "docker", parameters: storage.parameters },
      volume: { name: "shared", ...storage },
      service: {
        name: "sharer",
        image: "app",
        scale: 0,
        volumes: [{ name: "d", mountPath: "/d", claimTemplate: storage }],
      },
    }
    await ok("cast - --detach", { input: JSON.stringify(resources) })
    const { parameters, driverParameters } = await admin.get("volumes", "shared")
    expect([parameters, driverParameters.device]).toEqual([parametersWith("<redacted>"), "//files/shared"])
  })
})

it("leaves the planted secret nowhere, and shows no box", async () => {
  const { paths } = (await call("GET /v1/openapi.json")).body
  const lists = Object.keys(paths).filter((path) => /^\/v1\/\w+s$/.test(path) && paths[path].get)
  const changes = (await call("GET /v1/log?from=1&limit=1000")).body.items.map(({ index }) => `/v1/log/${index}`)
  const history = ["/v1/audit", "/v1/diff?from=1", "/v1/why?kind=service&namespace=default&name=private", ...changes]
  for (const path of [...lists, ...history]) expect((await call(`GET ${path}`)).status, path).toBe(200)
  const { index } = await send({ type: "ApplySecret", spec: { name: "last", value: PLANTED } })
  for await (const event of admin.watch({ from: 1 }))
    if (JSON.parse(keep("watch", JSON.stringify(event))).index >= index) break
  await ok("describe service user")
  await ok("cluster backup backup")
  const running = await contentsOf(dev.node.dataDir)
  await dev.node.stop()
  const stored = { ...(await contentsOf(dev.node.dataDir)), backup: readFileSync(`${dev.home}/backup`) }
  keep("node", dev.node.output)

  expect(placesWith("\u0000sealed.1.", stored)).toEqual(expect.arrayContaining(["backup", "history (decoded)"]))
  expect([seen, running, stored].flatMap((places) => placesWith(PLANTED, places))).toEqual([])
  expect(Object.keys(seen).filter((name) => seen[name].match(/sealed\.\d/))).toEqual([])
  expect(Object.values(seen).join()).not.toMatch(/"wrapped":"[\w-]{40}/)
})
