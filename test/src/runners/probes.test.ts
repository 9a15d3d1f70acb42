import { execFileSync } from "node:child_process"
import { once } from "node:events"
import * as http from "node:http"
import * as https from "node:https"
import { createServer } from "node:net"
import { expect, it, onTestFinished } from "vitest"
import { probeOverNetwork } from "../../../src/runners/probes.ts"
import { probeOf } from "./support.ts"

async function serve(server) {
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  return { host: "127.0.0.1", port: server.address().port }
}

const ask = (target, probe = {}) => probeOverNetwork(probeOf({ type: "http", port: 80, ...probe }), target)

it.each([
  [204, true],
  [302, true],
  [404, false],
  [503, false],
])("takes status %i as %s, follows no redirect, and waits for no body", async (status, success) => {
  const seen = []
  const server = http.createServer(({ url, headers }, response) => {
    seen.push([url, headers.host, headers["x-key"]])
    response.writeHead(status, { Location: "/elsewhere" }).flushHeaders()
  })
  const probe = { path: "/up?token=planted", headers: { Host: "shop.example", "X-Key": "1" } }
  expect(await ask(await serve(server), probe)).toEqual({ success, message: `GET /up on port 80: status ${status}` })
  expect(seen).toEqual([["/up?token=planted", "shop.example", "1"]])
})

it("speaks TLS to a certificate that nobody signed", async () => {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=any -keyout -"
  const pem = execFileSync("openssl", request.split(" "), { stdio: ["ignore", "pipe", "ignore"] })
  const target = await serve(https.createServer({ key: pem, cert: pem }, (_, response) => response.end()))
  expect([(await ask(target, { scheme: "https" })).success, (await ask(target)).success]).toEqual([true, false])
})

it("quotes nothing of an answer that is not HTTP, and gives up on silence", async () => {
  const babbler = await serve(createServer((socket) => socket.resume().end("planted\r\n\r\n")))
  expect((await ask(babbler)).message).toBe("GET / on port 80: the answer is not HTTP")
  const mute = await serve(createServer((socket) => socket.resume()))
  expect((await ask(mute, { timeoutSeconds: 1 })).message).toBe("GET / on port 80: no answer within 1s")
})

it("does not take a relay that hangs up for the workload", async () => {
  const relay = await serve(createServer((socket) => socket.end()))
  const greeter = await serve(createServer((socket) => socket.on("error", () => {}).end("hello")))
  const passes = async (target) => (await ask(target, { type: "tcp" })).success
  expect([await passes(relay), await passes({ ...relay, isRelayed: true })]).toEqual([true, false])
  expect(await passes({ ...greeter, isRelayed: true })).toBe(true)
})
