import { describe, expect, it } from "vitest"
import { commandDecoder, DECIDERS } from "../../../domain/commands.ts"
import { ALL_KINDS } from "../../../domain/kinds.ts"
import { Client } from "../../../src/client/index.ts"
import { KIND_FACTS } from "../../../src/client/kinds.ts"
import { Servers, serverUrl } from "../../../src/client/servers.ts"
import { problem } from "../../../src/contract/problem.ts"
import { collect } from "../../support/collect.ts"
import { applied, deadUrl, fakeServer, hangUp, noQuorum, rejectionOf } from "./fake-server.ts"

const clientOf = (urls, options = {}) => new Client({ servers: urls, token: "secret", ...options })

describe("calls", () => {
  it("knows the kinds as the domain has them", () => {
    const facts = ALL_KINDS.map(({ plural, name, aliases, namespaced, cast, deletion }) => {
      const forcible = "force" in DECIDERS.get(deletion).schema.fields || undefined
      return [plural, { name, aliases, namespaced, apply: cast?.command, deletion, forcible }]
    })
    expect(KIND_FACTS).toEqual(Object.fromEntries(facts))
  })

  it("builds only commands that the domain takes", async () => {
    const server = await fakeServer(({ body }) => body.map(() => applied(1)))
    const client = clientOf([server.url], { namespace: "prod" })
    await Promise.all([
      client.apply("services", { name: "web", image: "nginx" }, { ifGeneration: 0 }),
      client.apply("namespaces", { name: "prod" }),
      client.cast({ namespaces: [{ name: "a" }], services: [{ name: "web", image: "nginx" }] }, { dryRun: true }),
      client.restart("web"),
      ...ALL_KINDS.map(({ plural }) => client.delete(plural, "web", { force: true })),
    ])
    const commands = server.calls[0].body.map(({ session, dryRun, ...command }) => commandDecoder("user")(command))
    expect(commands.flatMap(({ failure }) => failure ?? [])).toEqual([])
    expect(commands[0].success.spec.namespace).toBe("prod")
    expect(commands[2].success.services[0].namespace).toBe("prod")
  })

  it("follows pages, and gives the index of the first", async () => {
    const server = await fakeServer(({ query, response }, count) => {
      response.setHeader("rune-index", 10 + count)
      return query.cursor ? { items: ["c"] } : { items: ["a", "b"], next: "default/c" }
    })
    const list = await clientOf([server.url]).listIndexed("instances", { service: "web", all: false })
    expect(list).toEqual({ value: ["a", "b", "c"], index: 11 })
    expect(server.calls[1].path).toBe("/v1/namespaces/default/instances")
    expect(server.calls[1].query).toEqual({ service: "web", cursor: "default/c", limit: "1000" })
  })

  it("reads the whole log, its end, or a range, across pages", async () => {
    const server = await fakeServer(({ query }) => {
      const [to, limit] = [Number(query.to ?? 2_500), Number(query.limit)]
      const from = Math.max(1, Number(query.from ?? to + 1 - limit))
      const next = Math.min(to + 1, from + limit)
      const items = Array.from({ length: next - from }, (_, at) => ({ index: from + at }))
      if (query.from === undefined) return { items, previous: from > 1 ? `${from - 1}` : undefined }
      return { items, next: next <= to ? `${next}` : undefined }
    })
    const span = async (query) => {
      const entries = await collect(clientOf([server.url]).log(query))
      return [entries[0].index, entries.at(-1).index, entries.length]
    }
    expect(await span()).toEqual([1, 2_500, 2_500])
    expect(await span({ limit: 1_200 })).toEqual([1_301, 2_500, 1_200])
    expect(await span({ from: 7, limit: 1_001 })).toEqual([7, 1_007, 1_001])
  })

  it.each(["", ".", ".."])("does not let the name %j reach another route", async (name) => {
    await expect(clientOf([await deadUrl()]).get("services", name)).rejects.toThrow("is not a name")
  })

  it("says when the answer is not from a Runelog server", async () => {
    const server = await fakeServer(({ response }) => void response.end("<html>"))
    await expect(clientOf([server.url]).clusterStatus()).rejects.toThrow("Is it a Runelog server?")
  })
})

describe("failover", () => {
  it("passes dead, broken, leaderless, proxied and hung servers, and stays with the one that works", async () => {
    const badGateway = ({ response }) => void response.writeHead(502).end("Bad gateway")
    const bad = await Promise.all([hangUp, () => noQuorum(), badGateway, () => undefined].map((one) => fakeServer(one)))
    const good = await fakeServer(() => ({ name: "web" }))
    const client = clientOf([await deadUrl(), ...bad.map(({ url }) => url), good.url], { timeoutMs: 5_000 })
    expect(await client.get("services", "web")).toEqual({ name: "web" })
    await client.get("services", "web")
    expect(bad.map(({ calls }) => calls.length)).toEqual([1, 1, 1, 1])
  })

  it("does not retry a refusal", async () => {
    const server = await fakeServer(() => problem("Forbidden", "Not for you."))
    const error = await rejectionOf(clientOf([server.url]).list("nodes"))
    expect([error.problem.title, error.message, server.calls.length]).toEqual(["Forbidden", "Not for you.", 1])
  })

  it("suggests a stale read when there is no quorum", async () => {
    const server = await fakeServer(() => noQuorum())
    await expect(clientOf([server.url], { timeoutMs: 200 }).list("nodes")).rejects.toThrow("--stale")
  })

  it("reports what a server said, rather than another's broken connection", async () => {
    const servers = [await fakeServer(hangUp), await fakeServer(() => noQuorum())]
    const urls = servers.map(({ url }) => url)
    await expect(clientOf(urls, { timeoutMs: 2_000 }).list("nodes")).rejects.toThrow("There is no leader.")
  })

  it("gives up early, with the remedy, if nothing has ever answered", async () => {
    const url = await deadUrl()
    const error = await rejectionOf(clientOf([url], { timeoutMs: 3_600_000, firstContactMs: 50 }).list("nodes"))
    expect(error.message).toContain(`No server can be reached: ${url} (ECONNREFUSED). Start one with \`rune dev\``)
  })

  it("learns the other servers from the first", async () => {
    const other = await fakeServer(() => ({ leader: "other" }))
    const first = await fakeServer(({ headers, response }) => {
      if (headers["rune-servers"]) response.setHeader("rune-servers", `${first.url} ${other.url}`)
      return { leader: "first" }
    })
    const client = clientOf([first.url])
    await client.clusterStatus()
    await first.stop()
    expect(await client.clusterStatus()).toEqual({ leader: "other" })
  })

  it("learns no address that would expose the token", () => {
    const named = [
      "http://192.0.2.2:7861",
      "http://127.0.0.1:7861",
      "ftp://192.0.2.2",
      "junk",
      "https://192.0.2.3:7861",
    ]
    expect(new Servers(["https://192.0.2.1"]).learn(named)).toEqual(["https://192.0.2.3:7861"])
    expect(new Servers(["http://[::1]:1"]).learn(named)).toEqual(["http://127.0.0.1:7861", "https://192.0.2.3:7861"])
  })

  it("chooses the scheme for a bare address, and refuses plain HTTP off loopback", () => {
    expect(["localhost:7861", "192.0.2.1:7861"].map(serverUrl)).toEqual([
      "http://localhost:7861",
      "https://192.0.2.1:7861",
    ])
    expect(() => serverUrl("http://192.0.2.1:7861")).toThrow("in the clear")
  })
})

describe("streams", () => {
  const event = (index) => `id: e:${index}\ndata: ${JSON.stringify({ index, changes: [] })}\n\n`

  it("resumes a watch on another server, after the last whole event", async () => {
    const first = await fakeServer(({ response }) => void response.end(`${event(4)}${event(5).slice(0, -1)}`))
    const second = await fakeServer(({ response }) => void response.write(event(5) + event(6)))
    const events = await collect(clientOf([first.url, second.url]).watch({ from: 3, kinds: ["services"] }), 3)
    expect(events.map(({ index }) => index)).toEqual([4, 5, 6])
    expect([first.calls[0].query, second.calls[0].query]).toEqual([
      { from: "3", kinds: "services" },
      { from: "e:4", kinds: "services" },
    ])
  })

  it("keeps the place of a watch that has seen no event", async () => {
    const server = await fakeServer(({ response }, count) => {
      response.end(count === 1 ? "id: e:41\n: current\n\n" : event(42))
    })
    await collect(clientOf([server.url]).watch(), 1)
    expect(server.calls.map(({ query }) => query.from)).toEqual([undefined, "e:41"])
  })

  it("fails a watch whose place is gone, and ends one that is aborted", async () => {
    const gone = await fakeServer(() => problem("Gone", "List again."))
    await expect(collect(clientOf([gone.url]).watch({ from: 1 }))).rejects.toThrow("List again.")

    const quiet = await fakeServer(({ response }) => void response.write(event(1)))
    const controller = new AbortController()
    for await (const _ of clientOf([quiet.url]).watch({ signal: controller.signal })) controller.abort()
    expect(quiet.calls).toHaveLength(1)
  })

  it("joins lines and characters that arrive in pieces", async () => {
    const lines = [{ text: "é\u2028😀" }, { text: "two" }]
    const server = await fakeServer(async ({ response }) => {
      for (const byte of Buffer.from(lines.map((line) => `${JSON.stringify(line)}\n`).join("")))
        await new Promise((resolve) => response.write(Buffer.of(byte), resolve))
      response.end()
    })
    expect(await collect(clientOf([server.url]).logs("services", "web", { tail: 0 }))).toEqual(lines)
    expect(server.calls[0].query).toEqual({ tail: "0" })
  })

  it("fails a backup that breaks off", async () => {
    const server = await fakeServer(({ response }) => void response.write("half", () => response.destroy()))
    await expect(collect(clientOf([server.url]).backup())).rejects.toThrow("broke off")
  })
})
