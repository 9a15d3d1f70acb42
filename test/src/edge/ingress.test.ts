import { createHash, randomBytes } from "node:crypto"
import { once } from "node:events"
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { createServer, request } from "node:http"
import { connect as connectHttp2 } from "node:http2"
import { connect, createServer as createTcpServer } from "node:net"
import { join } from "node:path"
import { buffer, text } from "node:stream/consumers"
import { connect as connectTls, createServer as createTlsServer } from "node:tls"
import { gunzipSync } from "node:zlib"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import WebSocket, { WebSocketServer } from "ws"
import { call } from "../../../src/edge/process.ts"
import { removeDir, scratchDir, startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { certificateFor, freePort, listening, visit } from "../../support/web.ts"

const PROXY = "127.0.0.9"
const RUNEFILE = `ingress: { trusted_proxies: [${PROXY}/32], max_body_size: 4Mi, header_timeout: 3s, idle_timeout: 3s }`
const digest = (bytes) => createHash("sha256").update(bytes).digest("hex")

const servers = []
let [dev, client, http, https, echo] = []

async function upstream(server) {
  const one = typeof server === "function" ? createServer(server) : server
  servers.push(one)
  return { upstream: `127.0.0.1:${await listening(one)}` }
}

const saying = (words, status = 200) => upstream((_, response) => response.writeHead(status).end(words))

/** Casts, and waits for a marker that is cast after it. */
async function cast(resources) {
  const name = `m${randomBytes(6).toString("hex")}`
  await client.cast(resources)
  await client.cast({ routes: [{ name, gateway: "web", hosts: [name], http: [{ destination: echo }] }] })
  await until("the edge has the table", async () => (await visit(http, name)).status === 200)
}

const route = (name, rules, more = {}) =>
  cast({ routes: [{ name, gateway: "web", hosts: [name], http: rules, ...more }] })
const seen = async (...args) => JSON.parse((await visit(...args)).text)
const said = async (...args) => (await visit(http, ...args)).text
const statusOf = async (...args) => (await visit(http, ...args)).status

/** What the edge says to these bytes until it closes the connection. */
function raw(bytes) {
  const socket = connect(http, "127.0.0.1")
  socket.write(bytes)
  return text(socket)
}

beforeAll(async () => {
  const folder = scratchDir()
  writeFileSync(join(folder, "runefile.yaml"), RUNEFILE)
  dev = await startDev({ args: ["--http", "127.0.0.1:0", "--config", join(folder, "runefile.yaml")] })
  removeDir(folder)
  client = await dev.client()
  ;({ httpPort: http, httpsPort: https } = await call(dev.node.edge, []))
  echo = await upstream(async (request, response) => {
    const { method, url, headers } = request
    const body = await buffer(request).catch(() => Buffer.alloc(0))
    response.end(JSON.stringify({ method, url, headers, bytes: body.length, digest: digest(body) }))
  })
  await cast({ gateways: [{ name: "web", ports: [{ port: 80, protocol: "HTTP" }] }] })
})

afterAll(async () => {
  for (const server of servers) server.close().closeAllConnections?.()
  await dev.destroy()
})

describe.concurrent("routing", () => {
  it("picks the most specific rule, by whole segments", async () => {
    await route("match", [
      { pathPrefix: "/", destination: await saying("root") },
      { pathPrefix: "/api", destination: await saying("api") },
      { path: "/api/exact", destination: await saying("exact") },
      { pathPrefix: "/api", methods: ["post"], destination: await saying("post") },
      { pathPrefix: "/api", headers: { "X-Beta": "1" }, queryParams: { v: "a b" }, destination: await saying("beta") },
      { pathPrefix: "/off", enabled: false, destination: await saying("off") },
    ])
    const paths = ["/", "/api", "/api/", "/apix", "/api/exact?q", "/api/exact/more", "/off", "/api?v=a+b"]
    expect(await Promise.all(paths.map((path) => said("match", path)))).toEqual([
      ...["root", "api", "api", "root", "exact", "api", "root", "api"],
    ])
    expect(await said("MATCH.:80", "/api", { method: "POST" })).toBe("post")
    expect(await said("match", "/api?v=a%20b", { headers: { "x-beta": "1" } })).toBe("beta")
    expect(await statusOf("unknown")).toBe(404)
  })

  it("prefers a name to a wildcard, and keeps priority inside a namespace", async () => {
    const on = (namespace, name, hosts, pathPrefix, priority, destination) => ({
      ...{ namespace, name, gateway: "default/web", hosts, priority, http: [{ pathPrefix, destination }] },
    })
    await cast({
      routes: [
        on("default", "wild", ["*.shared"], "/", 0, await saying("wild")),
        on("default", "deep", ["www.shared"], "/a/b", 0, await saying("deep")),
        on("default", "urgent", ["www.shared"], "/a", 5, await saying("urgent")),
        on("other", "greedy", ["www.shared"], "/", 100, await saying("greedy")),
      ],
    })
    expect([await said("x.shared"), await said("www.shared", "/a/b"), await said("www.shared", "/c")]).toEqual([
      ...["wild", "urgent", "greedy"],
    ])
  })

  it("splits by weight", async () => {
    const weighed = async (name, weight) => ({ destination: { ...(await saying(name)), weight } })
    await route("split", [await weighed("most", 80), await weighed("some", 20), await weighed("none", 0)])
    const answers = []
    for (let left = 10; left > 0; left--)
      answers.push(...(await Promise.all(Array.from({ length: 30 }, () => said("split")))))
    const share = answers.filter((answer) => answer === "some").length
    expect(new Set(answers)).toEqual(new Set(["most", "some"]))
    expect(share).toBeGreaterThan(20)
    expect(share).toBeLessThan(110)
  })

  it("rewrites, sets headers and redirects", async () => {
    await route("change", [
      {
        pathPrefix: "/old/v1",
        rewrite: { uri: "/", host: "inner" },
        addRequestHeaders: { "X-Team": "ours" },
        addResponseHeaders: { "X-Frame-Options": "DENY" },
        destination: echo,
      },
      { path: "/docs", destination: { redirect: "https://docs.example/start?a=1" } },
    ])
    const answer = await visit(http, "change", "/old/v1/a%2Fb?c=d", { headers: { "x-team": "theirs" } })
    expect(JSON.parse(answer.text)).toMatchObject({ url: "/a%2Fb?c=d", headers: { host: "inner", "x-team": "ours" } })
    expect(answer.headers["x-frame-options"]).toBe("DENY")
    expect((await seen(http, "change", "/old/v1")).url).toBe("/")
    expect(await visit(http, "change", "/docs")).toMatchObject({
      status: 302,
      headers: { location: "https://docs.example/start?a=1" },
    })
  })

  it("stops serving a disabled route, and serves it again", async () => {
    await route("switch", [{ destination: echo }], { enabled: false })
    expect(await statusOf("switch")).toBe(404)
    await route("switch", [{ destination: echo }], { enabled: true })
    expect(await statusOf("switch")).toBe(200)
  })

  it("answers CORS for the allowed origins only", async () => {
    const cors = { allowOrigins: ["https://app.example"], allowMethods: ["PUT"], allowCredentials: true, maxAge: 60 }
    await route("cors", [{ methods: ["PUT"], cors, destination: echo }])
    const preflight = (origin) =>
      visit(http, "cors", "/", { method: "OPTIONS", headers: { origin, "access-control-request-method": "PUT" } })
    expect(await preflight("https://app.example")).toMatchObject({
      status: 204,
      headers: {
        "access-control-allow-origin": "https://app.example",
        "access-control-allow-methods": "PUT",
        "access-control-max-age": "60",
      },
    })
    expect((await preflight("https://else.example")).headers).not.toHaveProperty("access-control-allow-origin")
    const { headers } = await visit(http, "cors", "/", { method: "PUT", headers: { origin: "https://app.example" } })
    expect(headers).toMatchObject({ "access-control-allow-credentials": "true", vary: "Origin" })
  })
})

describe.concurrent("guards", () => {
  it("believes forwarding headers only from a configured proxy", async () => {
    await route("forwarded", [{ destination: echo }])
    const headers = {
      "x-forwarded-for": "192.0.2.1, 198.51.100.7",
      "x-forwarded-proto": "https",
      forwarded: "for=x",
      x_real_ip: "x",
    }
    const direct = (await seen(http, "forwarded", "/", { headers, localAddress: "127.0.0.5" })).headers
    expect(direct).toEqual({
      ...{ host: "forwarded", connection: "keep-alive", "x-forwarded-host": "forwarded" },
      ...{ "x-forwarded-for": "127.0.0.5", "x-real-ip": "127.0.0.5", "x-forwarded-proto": "http" },
    })
    expect((await seen(http, "forwarded", "/", { headers, localAddress: PROXY })).headers).toMatchObject({
      "x-forwarded-for": `192.0.2.1, 198.51.100.7, ${PROXY}`,
      "x-real-ip": "198.51.100.7",
      "x-forwarded-proto": "https",
    })
  })

  it("keeps a guarded path guarded however it is spelled", async () => {
    await route("guarded", [{ destination: echo }])
    await route("admin", [{ pathPrefix: "/admin", destination: echo }], {
      hosts: ["guarded"],
      allowCidrs: ["127.0.0.6/32"],
    })
    const paths = [
      "/admin",
      "//admin",
      "/%61dmin",
      "/%2fadmin",
      "/\\admin",
      "/x/../admin",
      "/x/..%2Fadmin",
      "/%2e/admin",
      "/free",
    ]
    const headers = { "x-forwarded-for": "127.0.0.6" }
    expect(await Promise.all(paths.map((path) => statusOf("guarded", path, { headers })))).toEqual([
      ...[403, 403, 403, 403, 403, 400, 400, 400, 200],
    ])
    expect(await statusOf("guarded", "/admin", { localAddress: "127.0.0.6" })).toBe(200)
  })

  it("keeps an internal gateway from a proxy's clients", async () => {
    await cast({
      gateways: [{ name: "inside", internal: true, hostname: "inside", ports: [{ port: 80, protocol: "HTTP" }] }],
      routes: [{ name: "inside", gateway: "inside", http: [{ destination: echo }] }],
    })
    expect([await statusOf("inside"), await statusOf("inside", "/", { localAddress: PROXY })]).toEqual([200, 403])
  })

  it("limits each client's rate on its own", async () => {
    await route("rate", [{ destination: echo }], { rateLimit: { requestsPerSecond: 1, burst: 3 } })
    const statuses = await Promise.all(Array.from({ length: 40 }, () => statusOf("rate")))
    expect(statuses.filter((status) => status === 200).length).toBeGreaterThanOrEqual(3)
    expect(statuses).toContain(429)
    expect(await statusOf("rate", "/", { localAddress: "127.0.0.7" })).toBe(200)
  })

  it("refuses what is too large", async () => {
    await route("large", [{ destination: echo }])
    expect(await raw(`GET / HTTP/1.1\r\nhost: large\r\nx: ${"x".repeat(33_000)}\r\n\r\n`)).toMatch(/^HTTP\/1.1 431/)
    expect(await raw("POST / HTTP/1.1\r\nhost: large\r\ncontent-length: 4194305\r\n\r\n")).toMatch(
      /^HTTP\/1.1 413.*4,194,304 bytes/s,
    )
    const head = "POST / HTTP/1.1\r\nhost: large\r\ntransfer-encoding: chunked\r\n\r\n400001\r\n"
    expect(await raw(head + "x".repeat(0x400001))).toMatch(/^HTTP\/1.1 413/)
    expect(
      await raw("POST / HTTP/1.1\r\nhost: large\r\ncontent-length: 1\r\ntransfer-encoding: chunked\r\n\r\n"),
    ).toMatch(/^HTTP\/1.1 400/)
  })

  it("gives up on what is too slow", async () => {
    await route("slow", [{ destination: echo }, { path: "/mute", destination: await upstream(() => {}) }])
    const [silent, handshake, head, body, mute] = await Promise.all([
      raw(""),
      text(connect(https, "127.0.0.1")),
      raw("GET / HTTP/1.1\r\nhost: slow\r\n"),
      raw("POST / HTTP/1.1\r\nhost: slow\r\ncontent-length: 9\r\n\r\nhalf"),
      statusOf("slow", "/mute"),
    ])
    expect([silent, handshake, head.slice(0, 12), body.slice(0, 12), mute]).toEqual([
      "",
      "",
      "HTTP/1.1 408",
      "HTTP/1.1 408",
      504,
    ])
  })

  it("lets go of a backend whose client has stopped reading", async () => {
    let isReleased = false
    const endless = await upstream((_, response) => {
      const pour = () => response.write(Buffer.alloc(1 << 20))
      response.on("drain", pour).on("close", () => (isReleased = true))
      pour()
    })
    await route("unread", [{ destination: endless }])
    const socket = connect(http, "127.0.0.1").on("error", () => {})
    socket.write("GET / HTTP/1.1\r\nhost: unread\r\n\r\n")
    await until("the backend is released", () => isReleased)
    socket.destroy()
  })
})

describe.concurrent("bodies", () => {
  it("streams both ways at once", async () => {
    await route("duplex", [{ destination: await upstream((request, response) => request.pipe(response)) }])
    const sent = request({ host: "127.0.0.1", port: http, method: "POST", headers: { host: "duplex" }, agent: false })
    sent.write("one")
    const [response] = await once(sent, "response")
    expect(`${await once(response, "data")}`).toBe("one")
    const rest = text(response)
    sent.end("two")
    expect(await rest).toBe("two")
  })

  it("carries large ones whole, and takes an offer of h2c for an ordinary request", async () => {
    const body = randomBytes(3 << 20)
    await route("bulk", [{ destination: echo }, { path: "/down", destination: await saying(body) }])
    const headers = {
      connection: "Upgrade, HTTP2-Settings",
      upgrade: "h2c",
      "http2-settings": "",
      expect: "100-continue",
    }
    const upload = await seen(http, "bulk", "/", { method: "POST", body, headers })
    expect(upload.digest).toBe(digest(body))
    expect(upload.headers).not.toHaveProperty("upgrade")
    expect(digest((await visit(http, "bulk", "/down")).bytes)).toBe(digest(body))
  })

  it("answers pipelined requests in turn, and passes on answers without a body", async () => {
    const destination = await upstream(({ url }, response) =>
      response.writeHead(Number(url.slice(1)), { "content-length": 4 }).end("body"),
    )
    await route("bodiless", [{ destination }])
    const lines = ["GET /304", "HEAD /200", "GET /201"].map((line) => `${line} HTTP/1.1\r\nhost: bodiless\r\n`)
    const answers = await raw(`${lines.join("\r\n")}connection: close\r\n\r\n`)
    expect(answers.match(/HTTP\/1.1 \d+|body/g)).toEqual(["HTTP/1.1 304", "HTTP/1.1 200", "HTTP/1.1 201", "body"])
  })

  it("never lets a broken answer look whole", async () => {
    const broken = await upstream((_, response) => response.write("part", () => response.destroy()))
    await route("broken", [{ destination: broken }])
    await expect(visit(http, "broken")).rejects.toThrow(/aborted|hang up/)
    const session = connectHttp2(`http://127.0.0.1:${http}`)
    await expect(text(session.request({ ":authority": "broken" }))).rejects.toThrow(/INTERNAL_ERROR/)
    session.close()
  })

  it("compresses text for clients that ask", async () => {
    const page = "word ".repeat(50_000)
    const destination = await upstream((request, response) =>
      response
        .writeHead(200, { "content-type": request.url.slice(1), etag: '"1"', "set-cookie": ["a=1", "b=2"] })
        .end(page),
    )
    await route("zip", [{ destination }])
    await route("nozip", [{ destination }], { gzip: false })
    const fetch = (host, type, accepted) => visit(http, host, `/${type}`, { headers: { "accept-encoding": accepted } })
    const zipped = await fetch("zip", "text/html", "br, gzip;q=0.5")
    expect(`${gunzipSync(zipped.bytes)}`).toBe(page)
    expect(zipped.headers).toMatchObject({ etag: 'W/"1"', vary: "Accept-Encoding", "set-cookie": ["a=1", "b=2"] })
    for (const asked of [
      ["zip", "text/html", "gzip;q=0"],
      ["zip", "image/png", "gzip"],
      ["zip", "text/event-stream", "gzip"],
      ["nozip", "text/html", "gzip"],
    ])
      expect((await fetch(...asked)).text).toBe(page)
  })

  it("carries a WebSocket, and the refusal of one", async () => {
    const server = createServer()
    new WebSocketServer({ server, path: "/chat" }).on("connection", (socket) => {
      socket.send("hello")
      socket.on("message", (data) => socket.send(`got ${data}`))
    })
    await route("socket", [{ destination: await upstream(server) }])
    const open = (host, path) => new WebSocket(`ws://127.0.0.1:${http}${path}`, { headers: { host } })
    const socket = open("socket", "/chat")
    expect(`${(await once(socket, "message"))[0]}`).toBe("hello")
    socket.send("this")
    expect(`${(await once(socket, "message"))[0]}`).toBe("got this")
    socket.close()
    await once(socket, "close")
    await expect(once(open("socket", "/else"), "open")).rejects.toThrow("400")
    await expect(once(open("unknown", "/chat"), "open")).rejects.toThrow("404")
  })
})

describe.concurrent("failures", () => {
  it("retries as the rule says, with the same body", async () => {
    const bodies = []
    const flaky = await upstream(async (request, response) => {
      const count = bodies.push(await text(request))
      if (count !== 2) response.writeHead(count === 1 ? 503 : 200).end()
    })
    await route("retry", [
      { retries: { attempts: 5, perTryTimeout: 1_000 }, destination: flaky },
      { path: "/always", retries: { attempts: 1, retryOn: [500] }, destination: await saying("no", 500) },
      { path: "/timeout", timeout: 50, destination: await upstream(() => {}) },
    ])
    expect(await statusOf("retry", "/", { method: "POST", body: "order" })).toBe(200)
    expect(bodies.slice(0, 3)).toEqual(["order", "order", "order"])
    expect([await said("retry", "/always"), await statusOf("retry", "/timeout")]).toEqual(["no", 504])
  })

  it("repeats only what is harmless when a backend hangs up", async () => {
    const methods = []
    const rude = await upstream(({ method, socket }, response) =>
      methods.push(method) < 3 ? socket.destroy() : response.end(),
    )
    await route("rude", [{ destination: rude }])
    expect([await statusOf("rude", "/", { method: "POST", body: "pay" }), await statusOf("rude")]).toEqual([502, 200])
    expect(methods).toEqual(["POST", "GET", "GET"])
  })

  it("says at once that nothing is there, and counts it", async () => {
    await route("dead", [
      { destination: { upstream: `127.0.0.1:${await freePort()}` } },
      { path: "/none", destination: { service: "absent", port: 80 } },
    ])
    expect([await statusOf("dead"), await statusOf("dead", "/none")]).toEqual([502, 503])
    const { sources } = await call(dev.node.edge)
    expect(sources.find(({ name }) => name === "dead")).toMatchObject({ kind: "route", responses: [0, 0, 0, 0, 2] })
    expect(await client.get("routes", "dead")).toMatchObject({
      status: "Degraded",
      statusMessage: expect.stringContaining("absent"),
    })
  })
})

describe("TLS", () => {
  const authority = certificateFor(["authority"])
  const ca = authority["tls.crt"]
  const secure = (name, tls, ports = [{ port: 443, protocol: "HTTPS" }]) => ({ name, hostname: name, ports, tls })
  const onOwn = (name, rules) => ({ name, gateway: name, ...rules })
  const handshakes = (host, tls) => until(`${host} has TLS`, () => visit(https, host, "/", { tls }))

  it("serves a secret over HTTP/1.1 and HTTP/2, follows its changes, and keeps its key off the disk", async () => {
    const [first, second] = [1, 2].map(() => certificateFor(["simple"], authority))
    await cast({
      secrets: [{ name: "simple", data: first }],
      gateways: [secure("simple", { mode: "SIMPLE", secretName: "simple", minVersion: "1.3" })],
      routes: [onOwn("simple", { http: [{ destination: echo }] })],
    })
    const before = await handshakes("simple", { ca })
    expect(JSON.parse(before.text).headers["x-forwarded-proto"]).toBe("https")
    await expect(visit(https, "simple", "/", { tls: { ca, maxVersion: "TLSv1.2" } })).rejects.toThrow(
      /protocol version/,
    )
    await expect(visit(https, "stranger", "/", { tls: { rejectUnauthorized: false } })).rejects.toThrow()

    const session = connectHttp2(`https://127.0.0.1:${https}`, { servername: "simple", ca })
    onTestFinished(() => session.close())
    const stream = session.request({ ":authority": "simple", ":method": "POST", cookie: ["a=1", "b=2"] }).end("body")
    expect(JSON.parse(await text(stream))).toMatchObject({ bytes: 4, headers: { host: "simple", cookie: "a=1; b=2" } })

    await client.cast({ secrets: [{ name: "simple", data: second }] })
    await until(
      "the new one is served",
      async () => (await handshakes("simple", { ca })).certificate.serialNumber !== before.certificate.serialNumber,
    )
    const files = readdirSync(dev.node.dataDir, { recursive: true }).map((name) => join(dev.node.dataDir, name))
    const keyLine = first["tls.key"].split("\n")[2]
    expect(
      files.filter(
        (path) => statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(keyLine),
      ),
    ).toEqual([])
  })

  it("refuses at cast what could not be served", async () => {
    const good = certificateFor(["checked"])
    const casting = (data) =>
      client.cast({
        secrets: [{ name: "checked", data }],
        gateways: [secure("checked", { mode: "SIMPLE", secretName: "checked" })],
      })
    await expect(casting({ ...good, "tls.crt": "nonsense" })).rejects.toThrow("tls.crt is not a certificate")
    await expect(casting({ ...good, "tls.key": authority["tls.key"] })).rejects.toThrow("not the key")
    await expect(casting(authority)).rejects.toThrow("not for the host")
    await casting(good)
    await expect(client.cast({ secrets: [{ name: "checked", data: { other: "x" } }] })).rejects.toThrow(
      "cannot serve TLS",
    )
    await expect(client.delete("secrets", "checked")).rejects.toThrow('used by gateway "checked"')
  })

  it("demands a client certificate, by whatever way a client comes", async () => {
    const ports = [
      { port: 443, protocol: "HTTPS" },
      { port: 80, protocol: "HTTP" },
    ]
    await cast({
      secrets: [
        { name: "mutual", data: { ...certificateFor(["mutual"], authority), "ca.crt": ca } },
        { name: "open", data: certificateFor(["open"], authority) },
      ],
      gateways: [
        secure("mutual", { mode: "MUTUAL", secretName: "mutual" }, ports),
        secure("open", { mode: "SIMPLE", secretName: "open" }),
      ],
      routes: ["mutual", "open"].map((name) => onOwn(name, { http: [{ destination: echo }] })),
    })
    const as = (data) => ({ ca, cert: data["tls.crt"], key: data["tls.key"] })
    expect((await handshakes("mutual", as(certificateFor(["alice"], authority)))).status).toBe(200)
    await expect(visit(https, "mutual", "/", { tls: { ca } })).rejects.toThrow()
    await expect(visit(https, "mutual", "/", { tls: as(certificateFor(["stranger"])) })).rejects.toThrow()
    await handshakes("open", { ca })
    expect((await visit(https, "mutual", "/", { tls: { ca, servername: "open" } })).status).toBe(421)
    expect(await visit(http, `mutual:${http}`, "/a?b")).toMatchObject({
      status: 308,
      headers: { location: `https://mutual:${https}/a?b` },
    })
  })

  it("carries TCP: plain, ended here, and passed through", async () => {
    const shout = async (socket) => socket.end((await text(socket.iterator({ destroyOnReturn: false }))).toUpperCase())
    const own = certificateFor(["through"])
    const plain = await upstream(createTcpServer({ allowHalfOpen: true }, shout))
    const sealed = await upstream(
      createTlsServer({ cert: own["tls.crt"], key: own["tls.key"], allowHalfOpen: true }, shout),
    )
    const port = await freePort()
    const tls = [{ port: 443, protocol: "TLS" }]
    await cast({
      secrets: [{ name: "ended", data: certificateFor(["ended"], authority) }],
      gateways: [
        { name: "plain", ports: [{ port, protocol: "TCP" }] },
        secure("ended", { mode: "SIMPLE", secretName: "ended" }, tls),
        secure("through", { mode: "PASSTHROUGH" }, tls),
      ],
      routes: [
        onOwn("plain", { tcp: [{ port, destination: plain }] }),
        onOwn("ended", { tcp: [{ port: 443, destination: plain }] }),
        onOwn("through", { tcp: [{ port: 443, destination: sealed }] }),
      ],
    })
    const over = (servername, trusted) => connectTls({ host: "127.0.0.1", port: https, servername, ca: trusted })
    expect(await text(connect(port, "127.0.0.1").end("a"))).toBe("A")
    expect(await until("TLS is ended", () => text(over("ended", ca).end("b")))).toBe("B")
    expect(await text(over("through", own["tls.crt"]).end("c"))).toBe("C")
  })

  it("reports a port that it cannot open, and opens it once it is free", async () => {
    const squatter = createTcpServer()
    const port = await listening(squatter)
    await cast({
      gateways: [{ name: "busy", ports: [{ port, protocol: "HTTP" }] }],
      routes: [onOwn("busy", { http: [{ destination: echo }] })],
    })
    await until("it is reported", async () =>
      (await client.get("routes", "busy")).ingress.warning?.includes("another program has it"),
    )
    squatter.close()
    await until("it is served", async () => (await visit(port, "any")).status === 200)
  })
})

it("has met no fault of its own", () => expect(readFileSync(join(dev.node.dataDir, "edge.log"), "utf8")).toBe(""))
