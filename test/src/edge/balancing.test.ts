import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { sitesOfExpose } from "../../../domain/ingress/sites.ts"
import { Edge } from "../../../src/edge/edge.ts"
import { freePort, listening, visit } from "../../support/web.ts"

const edge = new Edge()
const anywhere = { host: "127.0.0.1", port: 0 }
const limits = { trustedProxies: [], maxBodyBytes: 1 << 30, headerTimeoutMs: 60_000, idleTimeoutMs: 60_000 }
const configure = (ingress) => edge.apply([{ settings: { nodeId: "here", reach: "overlay", ingress } }])
const replace = (topic, items) => edge.apply([{ topic, whole: true, items, removed: [] }])
let port = 0

const endpoint = (hostPort, more = {}) => [
  `${hostPort}`,
  {
    ...{ owner: { kind: "service", name: "web" }, namespace: "prod", nodeId: "there", onOverlay: true, ready: true },
    ...{ ports: [{ name: "http", port: 80, protocol: "tcp", host: "127.0.0.1", hostPort }], ...more },
  },
]

async function instance(name, more?) {
  const server = createServer(async (request, response) => response.end(name + (await text(request)).length))
  onTestFinished(() => void server.close())
  return endpoint(await listening(server), more)
}

async function answers(options?) {
  const all = await Promise.all(Array.from({ length: 6 }, () => visit(port, "any", "/", options)))
  return all.map(({ text }) => text).sort()
}

beforeAll(async () => {
  port = (await configure({ http: anywhere, https: anywhere, ...limits })).httpPort
  const sites = sitesOfExpose({ namespace: "prod", name: "web" }, { port: "80" })
  await replace("ingress", [["service prod/web", { sites }]])
})

afterAll(() => configure(null))

it("takes in turn the instances that are ready, heard and within reach", async () => {
  const silent = await instance("silent", { silent: true })
  const unusable = [await instance("unready", { ready: false }), await instance("elsewhere", { onOverlay: false })]
  await replace("endpoints", [
    await instance("a"),
    await instance("b", { nodeId: "here", onOverlay: false }),
    silent,
    ...unusable,
  ])
  expect(await answers()).toEqual(["a0", "a0", "a0", "b0", "b0", "b0"])
  await replace("endpoints", [silent, ...unusable])
  expect(new Set(await answers())).toEqual(new Set(["silent0"]))
})

it("delivers even a large POST elsewhere when an instance has died", async () => {
  await replace("endpoints", [endpoint(await freePort()), await instance("alive")])
  expect(new Set(await answers({ method: "POST", body: "x".repeat(200_000) }))).toEqual(new Set(["alive200000"]))
})

it("finishes a slow request on an instance that has been withdrawn", async () => {
  const old = createServer()
  onTestFinished(() => void old.close())
  await replace("endpoints", [endpoint(await listening(old))])
  const slow = visit(port, "any")
  const [, response] = await once(old, "request")
  await replace("endpoints", [await instance("new")])
  for (const _ of [1, 2]) edge.sweep()
  expect(new Set(await answers())).toEqual(new Set(["new0"]))
  response.end("late")
  expect((await slow).text).toBe("late")
})
