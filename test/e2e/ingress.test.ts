import { readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { isAlive } from "../../src/contract/process-table.ts"
import { TestCluster } from "../support/cluster.ts"
import { describeWith } from "../support/needs.ts"
import { startPebble } from "../support/pebble.ts"
import { startDev } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { freePort, visit } from "../support/web.ts"

const SERVER = `require("node:http").createServer((_, response) => response.end(process.env.WORD)).listen(process.env.PORT, "127.0.0.1")`

const site = (name, port, expose, word = "hello") => ({
  name,
  process: { command: process.execPath, args: ["-e", SERVER] },
  env: { PORT: `${port}`, WORD: word },
  ports: [{ name: "http", port }],
  health: { readiness: { type: "tcp", port, intervalSeconds: 1 } },
  drainSeconds: 1,
  expose: { port: "http", ...expose },
})

it("rune dev opens ingress when something is exposed, and takes it along however it ends", async () => {
  const dev = await startDev()
  onTestFinished(dev.destroy)
  expect(dev.node.edge).toBeUndefined()
  await dev.node.stop()
  await dev.node.start(["--config", dev.write("runefile.yaml", "ingress: { http_addr: '127.0.0.1:0' }")])
  const file = dev.write("web.json", JSON.stringify({ service: site("web", await freePort(), { path: "/shop" }) }))
  const { stdout } = await dev.rune(["cast", file])
  const [, url] = /service default\/web is exposed at (\S+)/.exec(stdout)
  expect(await (await until("it answers", () => fetch(url).then((answer) => answer.ok && answer))).text()).toBe("hello")
  expect((await dev.rune(["get", "ingresses"])).stdout).toContain(url)

  for (const signal of ["SIGKILL", "SIGINT"]) {
    if (!dev.node.isRunning) await dev.node.start(["--http", "127.0.0.1:0"])
    const edge = await until("it runs", () => dev.node.edge)
    await dev.node.stop(signal)
    await until("it has gone", () => !isAlive(edge))
  }
})

describeWith(["nats-server", "pebble"], "edge nodes", () => {
  const [FIRST, SECOND] = ["127.0.46.1", "127.0.46.2"]
  let [cluster, pebble, client, server, agent, http, https] = []
  const cast = (...services) => cluster.rune(["cast", cluster.write("cast.json", JSON.stringify({ services }))])
  const answers = async (address) => (await visit(http, "web.example", "/", { address })).text
  const certificateOf = async (name) => (await client.get("services", name)).ingressCert

  beforeAll(async () => {
    ;[http, https] = [await freePort(), await freePort()]
    pebble = await startPebble({
      httpPort: http,
      lifetimeSeconds: 15,
      addressOf: (host) => (host === "lost.example" ? "127.0.46.3" : SECOND),
    })
    cluster = new TestCluster({ env: pebble.env })
    const place = (address, more) => {
      const ingress = { http_addr: `${address}:${http}`, https_addr: `${address}:${https}` }
      return { address, args: ["--config", cluster.write(`${address}.yaml`, JSON.stringify({ ingress, ...more }))] }
    }
    server = await cluster.add("server", "s1", place(FIRST, { acme: { directory: pebble.directory } }))
    agent = await cluster.add("agent", "a1", place(SECOND))
    client = await cluster.client()
  })

  afterAll(async () => {
    await cluster?.destroy()
    pebble?.stop()
  })

  it("are asked for by cast and status, and start when they are labelled", async () => {
    const remedy = "rune node label NODE rune.io/role=edge"
    expect(await cast(site("web", await freePort(), { host: "web.example" }))).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(remedy),
    })
    expect(await cluster.must("status")).toContain(remedy)
    expect([server.edge, agent.edge]).toEqual([undefined, undefined])
    for (const name of ["s1", "a1"]) await cluster.must("node", "label", name, "rune.io/role=edge")
    for (const address of [FIRST, SECOND]) await until("it answers", async () => (await answers(address)) === "hello")
  })

  it("get one certificate, answer its challenge anywhere, and renew it", async () => {
    const secured = (name) => ({ ...site(name, 1, { host: `${name}.example`, tls: { auto: true } }), scale: 0 })
    await client.cast({ services: [secured("shop"), secured("lost")] })
    const served = async (address) =>
      (await visit(https, "shop.example", "/", { address, tls: { ca: pebble.ca } })).certificate.serialNumber
    await until("it is decided", async () => (await certificateOf("shop")).state !== "Pending")
    expect((await certificateOf("shop")).lastError).toBeUndefined()
    const first = await until("it is issued", () => served(FIRST))
    expect(await certificateOf("shop")).toMatchObject({
      host: "shop.example",
      state: "Issued",
      expiresAt: expect.any(String),
    })
    expect((await visit(http, "shop.example", "/", { address: FIRST })).headers.location).toBe("https://shop.example/")

    await until("the other fails", async () => (await certificateOf("lost")).state === "Failed")
    expect(await certificateOf("lost")).toMatchObject({
      lastError: expect.stringContaining("lost.example"),
      nextRetry: expect.any(String),
    })
    expect((await visit(http, "lost.example", "/", { address: FIRST })).status).toBe(503)

    await until("both edges serve a renewed one", async () => {
      const [one, other] = [await served(FIRST), await served(SECOND)]
      return one === other && one !== first
    })
    const entries = await cluster.json("log", "list", "--actor", "system:acme")
    const steps = entries.flatMap(({ events }) => events).filter(({ host }) => host === "shop.example")
    expect(steps.slice(0, 4).map(({ type }) => type)).toEqual([
      "CertificateOrdered",
      "CertificateChallenged",
      "CertificateIssued",
      "CertificateOrdered",
    ])
    expect(JSON.stringify(entries)).not.toContain("PRIVATE KEY")
    for (const name of ["shop", "lost"]) await client.delete("services", name)
  })

  it("fail no request through a rollout and a restart of rune", async () => {
    const words = new Set()
    let isOver = false
    const load = Promise.all(
      [FIRST, SECOND].map(async (address) => {
        while (!isOver) words.add(await answers(address).catch(String))
      }),
    )
    onTestFinished(() => (isOver = true))
    const edges = [server.edge, agent.edge]
    expect((await cast(site("web", await freePort(), { host: "web.example" }, "again"))).code).toBe(0)
    for (const node of [agent, server]) {
      await node.stop("SIGKILL")
      await node.start()
    }
    isOver = true
    await load
    expect(words).toEqual(new Set(["hello", "again"]))
    expect([server.edge, agent.edge]).toEqual(edges)
  })

  it("come back from their own table with every server stopped, and stop when the label goes", async () => {
    const [{ id }] = await client.list("instances", { service: "web" })
    await until("the table is saved", () =>
      readFileSync(join(agent.dataDir, "edge", "table.jsonl"), "utf8").includes(id),
    )
    await server.crash()
    await agent.stop("SIGKILL")
    const { pid } = agent.edge
    process.kill(pid, "SIGKILL")
    agent.launch()
    await until(
      "a new one answers",
      async () => agent.edge && agent.edge.pid !== pid && (await answers(SECOND)) === "again",
    )

    await server.start()
    await cluster.must("node", "label", "a1", "rune.io/role-")
    await until("it has stopped", () => !agent.edge)
    expect(await answers(FIRST)).toBe("again")
  })
})
