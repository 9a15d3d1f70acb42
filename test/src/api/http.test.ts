import { readFileSync } from "node:fs"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { parse } from "yaml"
import { PATHS } from "../../../src/contract/api.ts"
import { startDev } from "../../support/rune.ts"

let dev: Awaited<ReturnType<typeof startDev>>
let context: { server: string; token: string }

beforeAll(async () => {
  dev = await startDev()
  context = Object.values(parse(readFileSync(dev.config, "utf8")).contexts)[0]
})
afterAll(() => dev.destroy())

const request = (method, path, body, headers) =>
  fetch(context.server + path, {
    method,
    headers: { authorization: `Bearer ${context.token}`, ...headers },
    body: typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body,
  })

async function call(...args) {
  const response = await request(...args)
  return {
    status: response.status,
    headers: response.headers,
    index: Number(response.headers.get("rune-index")),
    body: await response.json(),
  }
}

const path = (name, namespace = "default") => `/v1/namespaces/${namespace}/services/${name}`
const idle = { image: "app:1", scale: 0 }
const lastIndex = async () => (await call("GET", "/v1/namespaces")).index

describe("a service", () => {
  it("is created, read, replaced and deleted", async () => {
    const created = await call("PUT", path("a"), idle)
    expect(created).toMatchObject({
      status: 201,
      body: { name: "a", scale: 0, discovery: { vip: expect.stringMatching(/^10\.96\./) } },
    })
    const replaced = await call("PUT", path("a"), { ...idle, image: "app:2" })
    expect([replaced.status, replaced.headers.get("etag"), replaced.index > created.index]).toEqual([200, '"2"', true])
    expect((await call("GET", path("a"))).body).toEqual(replaced.body)
    expect((await call("DELETE", path("a"))).status).toBe(200)
    expect(await call("GET", path("a"))).toMatchObject({ status: 404, body: { title: "NotFound" } })
  })

  it("is written on a condition", async () => {
    await call("PUT", path("b"), idle)
    const statuses = await Promise.all(
      ["2", "3"].map((tag) => call("PUT", path("b"), { ...idle, image: `app:${tag}` }, { "if-match": "1" })),
    )
    expect(statuses.map(({ status }) => status).sort()).toEqual([200, 409])
    expect((await call("DELETE", path("b"), undefined, { "if-match": '"1"' })).status).toBe(409)
  })

  it("is written once under an idempotency key", async () => {
    const headers = { "idempotency-key": "retry me" }
    const first = await call("PUT", path("c"), idle, headers)
    await call("PUT", path("c"), { ...idle, image: "app:2" })
    expect(await call("PUT", path("c"), idle, headers)).toMatchObject({
      status: 201,
      index: first.index,
      body: { image: "app:2" },
    })
    expect((await call("PUT", path("c"), { ...idle, image: "app:3" }, headers)).status).toBe(409)
  })

  it("is listed in pages, by label too", async () => {
    await Promise.all(
      [..."edcba"].map((name) =>
        call("PUT", path(name, "paged"), { ...idle, labels: { vowel: String("ae".includes(name)) } }),
      ),
    )
    const names = async (query) => {
      const { items, next } = (await call("GET", `/v1/namespaces/paged/services?${query}`)).body
      return [items.map(({ name }) => name).join(""), ...(next ? await names(`limit=2&cursor=${next}`) : [])]
    }
    expect([await names("limit=2"), await names("labels=vowel=true")]).toEqual([["ab", "cd", "e"], ["ae"]])
  })
})

describe("bad input", () => {
  const nested = `{"env":${"[".repeat(100_000)}${"]".repeat(100_000)}}`
  it.each([
    ["an unknown field", { ...idle, scael: 1 }, 400, /scael is not a known field; did you mean "scale"/],
    ["a field of a later version", { ...idle, resources: { gpu: {} } }, 400, /gpu is not supported/],
    ["too many instances", { ...idle, scale: 10_001 }, 400, /scale must be a whole number from 0 to 10,000/],
    ["another name than the path's", { ...idle, name: "other" }, 400, /name differs from the path/],
    ["no image", {}, 400, /image is required/],
    ["broken JSON", "{", 400, /not valid JSON/],
    ["broken UTF-8", Buffer.from('{"image":"\xff"}', "latin1"), 400, /UTF-8/],
    ["deep nesting", nested, 400, /64 levels/],
    ["a large object", { ...idle, env: { A: "x".repeat(1 << 20) } }, 413, /1 MiB/],
  ])("%s is refused, and not logged", async (_, body, status, detail) => {
    const before = await lastIndex()
    const answer = await call("PUT", path("bad"), body)
    expect(answer).toMatchObject({ status, body: { status, detail: expect.stringMatching(detail) } })
    expect([answer.headers.get("content-type"), await lastIndex()]).toEqual([
      expect.stringContaining("application/problem+json"),
      before,
    ])
  })

  it("names every field at fault", async () => {
    const { body } = await call("PUT", path("bad"), { image: 1, ports: [{ name: "http", port: 0 }] })
    expect(body.errors.map(({ field }) => field)).toEqual(["image", "ports[0].port"])
  })

  it.each([
    ["at", "/v1/namespaces"],
    ["from", "/v1/log"],
    ["since", `${path("a")}/logs`],
  ])("a day that no calendar has is refused in %s", async (field, url) => {
    expect(await call("GET", `${url}?${field}=2030-02-30T09:30:00Z`)).toMatchObject({
      body: { title: "Invalid", field },
    })
  })

  it("an idempotency key is refused where a join token is made", async () => {
    const answer = await call("POST", PATHS.joinTokens, { role: "agent" }, { "idempotency-key": "once" })
    expect(answer.body).toMatchObject({ title: "Invalid", field: "Idempotency-Key" })
  })

  it.each(["Idempotency-Key", "If-Match"])("%s is refused by a call that would not honour it", async (header) => {
    expect(await call("POST", "/v1/cluster/transfer", {}, { [header]: "1" })).toMatchObject({
      status: 400,
      body: { field: header },
    })
  })

  it.each([
    ["declares its length", (text) => text],
    ["comes in chunks", (text) => new Blob([text]).stream()],
  ])("a stranger's large body is refused if it %s", async (_, bodyOf) => {
    const sent = { method: "POST", body: bodyOf("x".repeat(20_000)), duplex: "half" }
    const response = await fetch(`${context.server}/v1/cluster/join`, sent)
    expect(await response.json()).toMatchObject({ status: 413, detail: expect.stringContaining("16 KiB") })
  })

  it.each([
    ["%E0%A4%A", 400],
    ["x".repeat(2_000), 400],
    ["a/b/c", 404],
  ])("the path number %# gets a problem document", async (name, status) => {
    expect(await call("GET", path(name))).toMatchObject({ status, body: { status } })
  })

  it("an unknown query parameter is refused", async () => {
    expect((await call("GET", "/v1/services?stael=true")).body.detail).toMatch(/did you mean "stale"/)
  })
})

it("every route but the health checks, joining, refreshing and signing in needs a valid token", async () => {
  const { paths } = (await call("GET", "/v1/openapi.json")).body
  const before = await lastIndex()
  const open = []
  for (const [template, operations] of Object.entries(paths))
    for (const method of Object.keys(operations))
      for (const authorization of ["", "Bearer rune_wrong"]) {
        const { status } = await call(method.toUpperCase(), template.replace(/\{\w+\}/g, "default"), undefined, {
          authorization,
        })
        if (status !== 401 && authorization === "") open.push(`${template} ${status}`)
        else if (!open.some((route) => route.startsWith(`${template} `))) expect(status).toBe(401)
      }
  expect(open).toEqual([
    "/healthz 200",
    "/readyz 200",
    "/v1/cluster/join 400",
    "/v1/cluster/renew 400",
    "/v1/auth/refresh 400",
    "/v1/auth/sessions 400",
  ])
  expect(await lastIndex()).toBe(before)
})

it("each of a batch of commands is answered on its own", async () => {
  const create = { type: "ApplyService", spec: { name: "d", ...idle }, id: "01HZZZZZZZZZZZZZZZZZZZZZZZ" }
  const commands = [create, create, { type: "ScaleService", name: "none", scale: 1 }, { type: "JudgeNode" }, 7]
  const { body } = await call("POST", "/v1/commands", commands)
  expect(body.map(({ status }) => status)).toEqual([200, 200, 404, 400, 400])
  expect(body[1]).toEqual(body[0])
  const { items } = (await call("GET", `/v1/log?from=${body[0].index}`)).body
  expect(items.map(({ id, outcome }) => [id === create.id, outcome])).toEqual([
    [true, "success"],
    [false, "error"],
  ])
})

describe("a watch", () => {
  async function watched(query, count, headers) {
    const response = await request("GET", `/v1/watch?${query}`, undefined, headers)
    let text = ""
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      text += chunk
      const events = Array.from(text.matchAll(/^id: (.+)\ndata: (.+)\n\n/gm), ([, id, data]) => ({
        id,
        ...JSON.parse(data),
      }))
      if (events.length >= count) return events
    }
  }

  it("gives changes in order, and resumes after any of them", async () => {
    const query = `from=${await lastIndex()}&namespace=watched&kinds=services`
    const live = watched(query, 4)
    await call("PUT", path("e", "watched"), idle)
    await call("PUT", path("elsewhere"), idle)
    await call("PUT", path("e", "watched"), { ...idle, image: "app:2" })
    await call("DELETE", path("e", "watched"))
    const events = await live
    expect(events.map(({ changes: [{ action, object }] }) => `${action} ${object.image}`)).toEqual([
      "created app:1",
      "updated app:2",
      "updated app:2",
      "deleted app:2",
    ])
    expect((await watched(query, 2, { "last-event-id": events[1].id })).map(({ id }) => id)).toEqual(
      events.slice(2).map(({ id }) => id),
    )
  })

  it("from another epoch is told to start again", async () => {
    expect((await call("GET", "/v1/watch?from=OTHER:1")).status).toBe(410)
  })
})
