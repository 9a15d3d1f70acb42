import { once } from "node:events"
import { request } from "node:http"
import { text } from "node:stream/consumers"
import { afterAll, beforeAll, expect, it } from "vitest"
import { resolveOptions } from "../../../src/client/config.ts"
import { MAX_SESSIONS_PER_NODE } from "../../../src/contract/session.ts"
import { startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

let dev: Awaited<ReturnType<typeof startDev>>
let client: Awaited<ReturnType<typeof dev.client>>

beforeAll(async () => {
  dev = await startDev()
  client = await dev.client()
  const idle = { process: { command: "sleep", args: ["600"] } }
  const services = [
    { name: "pair", scale: 2, ...idle },
    { name: "port", ports: [{ name: "main", port: 47091 }], drainSeconds: 0, ...idle },
    { name: "none", scale: 0, ...idle },
  ]
  expect((await dev.rune(["cast", dev.write("all.json", JSON.stringify({ services }))])).code).toBe(0)
})
afterAll(() => dev.destroy())

it("enters the first instance of a service, or the one that is named", async () => {
  async function ordinalAt(name, options = {}) {
    const session = await client.exec(name, { command: ["printenv", "RUNE_INSTANCE_ORDINAL"], ...options })
    return [session.instance, await text(session.stdout), await session.exited]
  }
  const [first, second] = (await client.list("instances", { service: "pair" })).map(({ name }) => name)
  expect(await ordinalAt("pair")).toEqual([first, "0\n", 0])
  expect(await ordinalAt("pair", { instance: "1" })).toEqual([second, "1\n", 0])
  expect(await ordinalAt(second)).toEqual([second, "1\n", 0])
})

it("never gives a status for a command that was left", async () => {
  const leaving = new AbortController()
  const session = await client.exec("pair", { command: ["cat"], signal: leaving.signal })
  leaving.abort()
  await expect(session.exited).rejects.toThrow()
})

it("bounds a node's sessions, and frees the place of one that ends", async () => {
  const open = () => client.portForward("port", { ports: [47091] })
  const sessions = []
  while (sessions.length < MAX_SESSIONS_PER_NODE) sessions.push(await until("there is room", open))
  await expect(open()).rejects.toThrow(`limit of ${MAX_SESSIONS_PER_NODE} sessions`)
  for (const session of sessions) session.close()
  ;(await until("there is room again", open)).close()
})

it("reads the body of a request that offers some other upgrade", async () => {
  const { token } = await resolveOptions({ config: dev.config })
  const headers = { authorization: `Bearer ${token}`, connection: "upgrade", upgrade: "h2c" }
  const [response] = await once(
    request(`${client.server}/v1/commands`, { method: "POST", headers }).end("[]"),
    "response",
  )
  expect([response.statusCode, await text(response)]).toEqual([200, "[]"])
})

it.each(
  [
    ["exec nothing -- true", 4, 'no service or instance "nothing"'],
    ["exec none -- true", 5, "is running"],
    ["exec pair --instance 7 -- true", 4, "no such instance"],
    ["exec pair -w /no/such -- true", 5, "does not exist"],
    ["exec pair -w relative -- true", 6, "absolute path"],
    ["exec pair -e UNSET_HERE -- true", 2, "NAME=VALUE"],
    [`exec pair -- echo ${"x".repeat(11_000)}`, 6, "10 KiB"],
    ["port-forward port :47092", 6, "that the process declares"],
    ["port-forward port 70000", 2, "LOCAL:REMOTE"],
    ["port-forward port :47092 -d", 6, "that the process declares"],
    ["logs pair --since 5m", 6, "no times"],
    ["logs pair --timestamps", 6, "no times"],
    ["logs pair --since yesterday", 2, "duration"],
    ["logs pair -p (", 6, "RE2"],
    ["top services nothing", 4, "no service"],
  ].map(([line, code, words]) => ({ title: line.slice(0, 50), line, code, words })),
)("refuses $title", async ({ line, code, words }) => {
  expect(await dev.rune(line.split(" "))).toEqual({ code, stdout: "", stderr: expect.stringContaining(words) })
})
