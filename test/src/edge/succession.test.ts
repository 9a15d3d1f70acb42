import { spawn } from "node:child_process"
import { createSocket } from "node:dgram"
import { Resolver } from "node:dns/promises"
import { once } from "node:events"
import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { Agent, createServer } from "node:http"
import { connect as connectHttp2 } from "node:http2"
import { join, resolve } from "node:path"
import packet from "dns-packet"
import { expect, it, onTestFinished } from "vitest"
import { isAlive } from "../../../src/contract/process-table.ts"
import { call, edgeIn, terminate } from "../../../src/edge/process.ts"
import { SUCCESSION_PATH } from "../../../src/edge/protocol.ts"
import { clusterForTest } from "../../e2e/support.ts"
import { keepCalling } from "../../support/callers.ts"
import { describeWith } from "../../support/needs.ts"
import { packageCopy } from "../../support/next-version.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { certificateFor, freePort, listening, visit } from "../../support/web.ts"

it("hands its DNS sockets over, and answers the queries that it was forwarding", async () => {
  const [folder, program, port] = [scratchDir(), resolve("dist/bin/edge.js"), await freePort()]
  const forwarder = createSocket("udp4").on("message", (message, from) => {
    const { id, questions } = packet.decode(message)
    const answers = [{ type: "A", name: questions[0].name, data: "192.0.2.1" }]
    const reply = packet.encode({ type: "response", id, questions, answers })
    setTimeout(() => forwarder.send(reply, from.port, from.address), 20)
  })
  await once(forwarder.bind(0, "127.0.0.1"), "listening")
  onTestFinished(() => terminate(folder).then(() => removeDir(folder)))
  spawn(process.execPath, [program, "old"], { cwd: folder, stdio: "ignore" })
  const old = await until("it runs", () => edgeIn(folder))
  const forwarders = [{ host: "127.0.0.1", port: forwarder.unref().address().port }]
  await call(old, [{ settings: { dns: { addresses: ["127.0.0.1"], port, clients: [], forwarders } } }])

  const resolver = new Resolver({ tries: 1, timeout: 30_000 })
  resolver.setServers([`127.0.0.1:${port}`])
  let asked = 0
  const callers = keepCalling({ dns: () => resolver.resolve4(`n${asked++}.example`).then(String) })
  await callers.progress(3)
  const body = JSON.stringify({ command: [process.execPath, program, "new"] })
  const order = { method: "POST", headers: { authorization: old.token }, body }
  expect(await (await fetch(`http://127.0.0.1:${old.port}${SUCCESSION_PATH}`, order)).json()).toEqual(edgeIn(folder))
  await expect(call(old, [])).rejects.toThrow("500")
  await until("the old one has gone", () => !isAlive(old))
  await callers.progress(3)
  expect(await callers.surprises("192.0.2.1")).toEqual([])
})

describeWith(["root", "nats-server"], "an edge process", () => {
  it("runs without root, and gives way to another version's without failing a request, unless that is broken", async () => {
    const address = "127.0.58.1"
    const { folder, program } = packageCopy("dist/bin", "dist/ui")
    onTestFinished(() => removeDir(folder))
    const cluster = clusterForTest()
    const node = cluster.define("server", "s1", { address, args: ["--label", "rune.io/role=edge"] })
    node.program = program
    await node.start()

    const held = []
    const backend = createServer(({ url }, response) => (url === "/held" ? held.push(response) : response.end("hello")))
    onTestFinished(() => backend.close().closeAllConnections())
    const data = certificateFor(["web"])
    const ports = [
      { port: 80, protocol: "HTTP" },
      { port: 443, protocol: "HTTPS" },
    ]
    const destination = { upstream: `127.0.0.1:${await listening(backend)}` }
    const resources = {
      secrets: [{ name: "tls", data }],
      gateways: [{ name: "web", ports, tls: { mode: "SIMPLE", secretName: "tls" } }],
      routes: [{ name: "web", gateway: "web", hosts: ["web"], http: [{ destination }] }],
    }
    await cluster.must("cast", cluster.write("cast.json", JSON.stringify(resources)))
    const said = async (port, path, options) => (await visit(port, "web", path, { address, ...options })).text
    const [tls, agent] = [{ ca: data["tls.crt"] }, new Agent({ keepAlive: true })]
    await until("it serves TLS", async () => (await said(443, "/", { tls })) === "hello")

    const callers = keepCalling({
      fresh: () => said(80),
      kept: () => said(80, "/", { agent }),
      tls: () => said(443, "/", { tls }),
    })
    const slow = said(80, "/held")
    const session = connectHttp2(`http://${address}`)
    const goneAway = once(session, "goaway")
    await until("a request is held", () => held[0])
    const old = node.edge
    const edge = join(folder, "dist/bin/edge.js")
    const sound = readFileSync(edge)

    appendFileSync(edge, "\n(")
    await node.stop()
    await node.start()
    await until("it warns", () => node.output.includes("could not hand over"))
    expect(node.edge).toEqual(old)

    writeFileSync(edge, `${sound}\n// changed`)
    await node.stop()
    await node.start()
    const { pid } = await until("another has taken over", () => node.edge.pid !== old.pid && node.edge)
    await goneAway
    await callers.progress()
    held[0].end("late")
    expect(await slow).toBe("late")
    await until("the old one has gone", () => !isAlive(old))
    await callers.progress()
    expect(await callers.surprises("hello")).toEqual([])
    expect(readFileSync(`/proc/${pid}/status`, "utf8")).toMatch(/^Uid:(\t65533){4}$[\s\S]*^CapPrm:\t0+400$/m)
  })
})
