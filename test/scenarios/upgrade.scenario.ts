import { hash } from "node:crypto"
import { readdirSync, readFileSync, statSync } from "node:fs"
import { Agent } from "node:http"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { FORMAT_VERSION } from "../../domain/cluster/format.ts"
import { VERSION } from "../../src/contract/version.ts"
import {
  cast,
  clusterForTest,
  expectRefusal,
  identities,
  instancesOf,
  logOf,
  places,
  untilReady,
} from "../e2e/support.ts"
import { startWriter } from "../e2e/writer.ts"
import { keepCalling } from "../support/callers.ts"
import { describeWith } from "../support/needs.ts"
import { buildNextVersion, NEXT_VERSION } from "../support/next-version.ts"
import { RUNE, removeDir } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { freePort, visit } from "../support/web.ts"

const SERVER = `require("node:http").createServer((_, response) => response.end("hello")).listen(process.env.PORT, "127.0.0.1")`

const contentsOf = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => !/^(edge|instances)/.test(name) && statSync(join(folder, name)).isFile())
    .map((name) => `${name} ${hash("sha256", readFileSync(join(folder, name)))}`)

describeWith(["nats-server"], "a rolling upgrade to a version with a new format", () => {
  it("loses no write, fails no request and restarts no instance; it can be undone until it is final", async () => {
    const next = buildNextVersion()
    onTestFinished(() => removeDir(next.folder))
    const cluster = clusterForTest()
    const [http, https, port] = [await freePort(), await freePort(), await freePort()]
    const [first, second, third, fourth] = places(59, 4)
    const asEdge = ({ address }) => {
      const ingress = { http_addr: `${address}:${http}`, https_addr: `${address}:${https}` }
      const runefile = cluster.write(`${address}.yaml`, JSON.stringify({ ingress }))
      return { address, args: ["--config", runefile, "--label", "rune.io/role=edge"] }
    }
    await cluster.addServers([asEdge(first), second, third])
    const agent = await cluster.add("agent", "a1", asEdge(fourth))
    const [s1, s2, s3] = cluster.nodes
    await cast(cluster, {
      name: "web",
      process: { command: process.execPath, args: ["-e", SERVER] },
      env: { PORT: `${port}` },
      ports: [{ name: "http", port }],
      health: { readiness: { type: "tcp", port } },
      expose: { port: "http" },
    })
    const before = identities(await untilReady(cluster, "web", 1))
    const said = async ({ address }, options?) => (await visit(http, "web", "/", { address, ...options })).text
    for (const node of [s1, agent]) await until("it answers", async () => (await said(node)) === "hello")
    const keptAlive = { agent: new Agent({ keepAlive: true }) }
    const callers = keepCalling({ server: () => said(s1), agent: () => said(agent), kept: () => said(s1, keptAlive) })
    const writer = await startWriter(cluster)

    const versionOf = async ({ name }) => {
      const { status, version } = await cluster.json("get", "node", name)
      return status === "Ready" && version
    }
    async function moveTo(program, version, node) {
      await node.stop()
      node.program = program
      await node.start()
      await until(`${node.name} runs ${version}`, async () => (await versionOf(node)) === version)
      await until("its edge process does too", () => (node.edge?.edition ?? version).startsWith(version))
      await Promise.all([writer.progress(), callers.progress()])
    }
    const upgrade = (node) => moveTo(next.program, NEXT_VERSION, node)
    const finalize = () => cluster.rune(["cluster", "upgrade", "finalize"])
    const label = () => cluster.rune(["node", "label", "a1", "tier=web"])
    const format = async () => (await cluster.json("cluster", "status")).format

    for (const node of [s1, s2, s3]) await upgrade(node)
    expect(await cluster.must("get", "nodes")).toMatch(new RegExp(`a1 .* ${VERSION} .*\ns1 .* ${NEXT_VERSION} `))
    expectRefusal(await finalize(), `a1 runs ${VERSION}, s1 runs ${NEXT_VERSION}`, 5)
    expectRefusal(await label(), "rune cluster upgrade finalize", 5)

    // The old version reads all that the new one has written, and can lead again.
    await moveTo(RUNE, VERSION, s1)
    await until("it leads", async () => (await cluster.rune(["cluster", "transfer", "s1"])).code === 0)
    await writer.progress()
    for (const node of [s1, agent]) await upgrade(node)

    expect(await format()).toBe(FORMAT_VERSION)
    expect(await finalize()).toMatchObject({ code: 0, stdout: expect.stringContaining(NEXT_VERSION) })
    expect((await label()).code).toBe(0)
    await writer.progress()
    expect(await format()).toBe(FORMAT_VERSION + 1)

    await s3.stop()
    const stopped = contentsOf(s3.dataDir)
    s3.program = RUNE
    expectRefusal(await s3.launch().outcome(), "Run a newer rune")
    expect(contentsOf(s3.dataDir)).toEqual(stopped)
    await upgrade(s3)
    await agent.stop()
    agent.program = RUNE
    expectRefusal(await agent.launch().outcome(), "Upgrade this node")
    await upgrade(agent)

    await writer.stop()
    expect(await callers.surprises("hello")).toEqual([])
    expect(identities(await instancesOf(cluster, "web"))).toEqual(before)
    writer.expectExactlyOnceIn(await logOf(cluster))
    await cluster.must("log", "verify")
  })
})
