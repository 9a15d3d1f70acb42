import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { BUILT_IN_POLICIES } from "../../../domain/access/built-in.ts"
import { RESOURCES } from "../../../domain/access/policy-spec.ts"
import { DECIDERS, writtenBy } from "../../../domain/commands.ts"
import { KINDS } from "../../../domain/kinds.ts"
import { startDev } from "../../support/rune.ts"
import { COMMANDS, EVERYBODY, INTERNAL, PUBLIC, ROUTES, SCOPES, SESSION } from "./rights-table.ts"

let dev: Awaited<ReturnType<typeof startDev>>
let server: string
let labelled: number
const secrets = {}

beforeAll(async () => {
  dev = await startDev()
  const admin = await dev.client()
  server = admin.server
  await admin.cast({
    namespaces: [{ name: "other" }],
    services: [{ namespace: "shop", name: "target", image: "app:1", scale: 0 }],
    policies: [{ name: "outsider", rules: [{ resource: "*", verbs: ["*"], namespace: "other" }] }],
    gateways: [{ namespace: "shop", name: "target", ports: [{ port: 80, protocol: "HTTP" }] }],
    users: [{ name: "target" }],
  })
  const target = { namespace: "shop", name: "target", image: "app:1", scale: 0, labels: { to: "revert" } }
  labelled = (await admin.apply("services", target)).index
  for (const caller of EVERYBODY) {
    const terms = { name: `as-${caller}`, subjectId: `as-${caller}`, policies: caller === "nobody" ? [] : [caller] }
    secrets[caller] = (await admin.access.issueToken(terms)).secret
  }
})
afterAll(() => dev.destroy())

/** A write that can be a dry run is one, so that every caller meets the same cluster. */
async function call(caller, route, input?) {
  const [method, template] = route.split(" ")
  const path = template
    .replace("{namespace}", "shop")
    .replace("{index}", `${labelled}`)
    .replace(/\{\w+\}/g, "target")
  const query =
    method === "GET" ? new URLSearchParams(input) : method === "POST" && !path.endsWith("revert") ? "" : "dryRun"
  const response = await fetch(`${server}${path}?${query}`, {
    method,
    headers: caller ? { authorization: `Bearer ${secrets[caller]}` } : {},
    body: method === "GET" ? undefined : JSON.stringify(input),
  })
  const isEndless = response.headers.get("content-type") === "text/event-stream"
  return {
    status: response.status,
    text: isEndless ? await response.body.cancel().then(() => "") : await response.text(),
  }
}

const send = async (caller, command) =>
  JSON.parse((await call(caller, "POST /v1/commands", [{ ...command, dryRun: true }])).text)[0]

/** Past the check of rights, a call may well find nothing, or a conflict. Any other status means a wrong row. */
const verdictOf = (status) => (status === 403 ? "denied" : [200, 201, 404, 409].includes(status) ? "allowed" : status)

const forEverybody = async (ask) =>
  Object.fromEntries(await Promise.all(EVERYBODY.map(async (caller) => [caller, await ask(caller)])))

const only = (who) => forEverybody((caller) => (who.includes(caller) ? "allowed" : "denied"))

describe("the table", () => {
  it("has a row for every route", async () => {
    const { paths } = JSON.parse((await call("root", "GET /v1/openapi.json")).text)
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    )
    expect(Object.keys(ROUTES).sort()).toEqual(routes.sort())
  })

  it("has a row for every command", () => expect(Object.keys(COMMANDS).sort()).toEqual([...DECIDERS.keys()].sort()))

  it("has a caller for every built-in policy", () =>
    expect([...EVERYBODY, ...Object.keys(SCOPES)]).toEqual(expect.arrayContaining([...BUILT_IN_POLICIES.keys()])))
})

it("a policy can name every kind", () =>
  expect(Object.values(RESOURCES).flat()).toEqual(expect.arrayContaining(Object.keys(KINDS))))

it.each(Object.entries(ROUTES))("%s", async (route, [who, input]) => {
  const answers = await forEverybody((caller) => call(caller, route, input))
  const stranger = await call(undefined, route, input)
  if (who === PUBLIC) return expect(answers).toEqual(await forEverybody(() => stranger))
  expect(stranger.status).toBe(401)
  if (who === SESSION) return expect(answers.root.text).toContain("Upgrade must be")
  expect(await forEverybody((caller) => verdictOf(answers[caller].status))).toEqual(await only(who))
  if (who.includes("outsider") && !route.includes("openapi")) expect(answers.outsider.text).not.toMatch(/shop|target/)
})

it.each(Object.entries(COMMANDS))("%s", async (type, [who, fields]) => {
  const verdicts = await forEverybody(async (caller) => verdictOf((await send(caller, { type, ...fields })).status))
  expect(!writtenBy("user").includes(DECIDERS.get(type))).toBe(who === INTERNAL)
  expect(verdicts).toEqual(await (who === INTERNAL ? forEverybody(() => 400) : only(who)))
})

describe("an outsider gets the same answer whether or not the thing exists", () => {
  const hidden = (text) => text.replace(/shop|nowhere/g, "NAMESPACE").replace(/"index":\d+/, "")
  const inShop = Object.entries(ROUTES).filter(([route]) => route.includes("{namespace}"))

  it.each(inShop)("%s", async (route, [, input]) => {
    const elsewhere = input && { ...input, ...(input.namespace && { namespace: "nowhere" }) }
    const absent = await call("outsider", route.replace("{namespace}", "nowhere"), elsewhere)
    expect(hidden(absent.text)).toBe(hidden((await call("outsider", route, input)).text))
  })
})

it.each(Object.entries(SCOPES))("the scope %s allows its own, and no other's", async (scope, allowed) => {
  const terms = { name: scope, subjectId: scope, policies: [scope] }
  secrets[scope] = (await (await dev.client()).access.issueToken(terms)).secret
  for (const deed of new Set(Object.values(SCOPES).flat())) {
    const { status } = await (deed in ROUTES ? call(scope, deed) : send(scope, { type: deed, ...COMMANDS[deed][1] }))
    expect(verdictOf(status), deed).toBe(allowed.includes(deed) ? "allowed" : "denied")
  }
})
