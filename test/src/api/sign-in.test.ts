import { afterAll, beforeAll, expect, it } from "vitest"
import { Client } from "../../../src/client/index.ts"
import { startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

let [dev, client] = []

const exchange = (secret) =>
  fetch(`${client.server}/v1/auth/sessions`, { method: "POST", body: JSON.stringify({ secret }) })
const as = (token) => new Client({ servers: [client.server], token })

async function restartWith(ui) {
  await dev.node.stop()
  await dev.node.start(["--config", dev.write("rune.yaml", `ui: ${ui}`)])
  client = await dev.client()
}

beforeAll(async () => {
  dev = await startDev()
  client = await dev.client()
})
afterAll(() => dev.destroy())

it("gives one session for a code, however many race for it", async () => {
  const { code } = await client.access.issueCode()
  await expect(as(code).access.whoami()).rejects.toThrow("not valid")
  const answers = await Promise.all(Array.from({ length: 8 }, () => exchange(code)))
  expect(answers.map(({ status }) => status).sort()).toEqual([201, ...Array(7).fill(401)])

  const { token } = await answers.find(({ ok }) => ok).json()
  expect(await as(token).access.whoami()).toMatchObject({ actor: "user:admin", token: { kind: "session" } })
  const log = (await dev.rune(["log", "export"])).stdout
  expect(log).toContain("SignIn")
  for (const secret of [code, token]) expect(log).not.toContain(secret)

  await expect(as(token).access.issueCode()).rejects.toThrow("cannot start another")
  expect((await exchange(token)).status).toBe(403)
})

it("writes nothing for a stranger", async () => {
  const { index } = await client.listIndexed("tokens")
  expect((await exchange("guess")).status).toBe(401)
  expect((await client.listIndexed("tokens")).index).toBe(index)
})

it("keeps twenty for a token, takes its credential, and ends them all with it", async () => {
  const { secret, credential } = await client.access.issueToken({ name: "ann", subjectId: "ann", policies: [] })
  const codes = []
  for (let count = 0; count < 22; count++) codes.push((await as(secret).access.issueCode()).code)
  expect((await client.list("tokens")).filter(({ subjectId }) => subjectId === "ann")).toHaveLength(21)
  expect((await exchange(codes[0])).status).toBe(401)
  const { token } = await (await exchange(credential)).json()
  expect((await as(token).access.whoami()).actor).toBe("user:ann")

  await client.delete("tokens", "ann")
  expect((await exchange(codes.at(-1))).status).toBe(401)
  await expect(as(token).access.whoami()).rejects.toThrow("not valid")
})

it("serves its own files and no others, under a strict policy", async () => {
  const script = await fetch(`${client.server}/ui/app.js`)
  expect(script.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/)
  const headers = { "if-none-match": script.headers.get("etag") }
  expect((await fetch(script.url, { headers })).status).toBe(304)
  expect((await fetch(`${client.server}/ui/..%2Fbin%2Frune.js`)).status).toBe(404)
})

it("obeys the runefile", async () => {
  await restartWith("{path: /a/b, handoff_ttl: 1s}")
  const [link, code] = (await dev.rune(["ui"])).stdout.trim().split("#code=")
  expect(await (await fetch(link)).text()).toContain('src="/a/b/app.js"')
  expect((await fetch(`${client.server}/ui`)).status).toBe(404)
  const { expiresAt } = (await client.list("tokens"))
    .filter(({ kind }) => kind === "code")
    .sort((a, b) => (a.id < b.id ? 1 : -1))[0]
  await until("the code has expired", () => Date.now() > Date.parse(expiresAt))
  expect((await exchange(code)).status).toBe(401)

  await restartWith("{handoff_enabled: false}")
  await expect(client.access.issueCode()).rejects.toThrow("ui.handoff_enabled")
  await restartWith("{enabled: false}")
  await expect(client.access.issueCode()).rejects.toThrow("ui.enabled")
  expect([(await fetch(`${client.server}/ui`)).status, (await exchange("any")).status]).toEqual([404, 409])
})
