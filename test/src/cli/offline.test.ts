import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { afterEach, beforeEach, describe, expect, it } from "vitest"
import { CASTABLE_KINDS } from "../../../domain/commands.ts"
import { problem } from "../../../src/contract/problem.ts"
import { RUNE, removeDir, runRune, scratchDir } from "../../support/rune.ts"
import { until } from "../../support/until.ts"
import { applied, deadUrl, fakeServer } from "../client/fake-server.ts"

let home: string
beforeEach(() => {
  home = scratchDir()
})
afterEach(() => removeDir(home))

const rune = (line, options = {}) => runRune(line.split(" "), { home, ...options })
const against = (url, line, options = {}) =>
  rune(`--api-server ${url} ${line}`, { env: { RUNE_TOKEN: "t" }, ...options })
const write = (name, content) => writeFileSync(join(home, name), content)
const launch = (url, ...args) =>
  spawn(process.execPath, [RUNE, "--api-server", url, ...args], { cwd: home, env: { HOME: home, RUNE_TOKEN: "t" } })

const WEB = "service: {name: web, image: nginx}"

describe("usage", () => {
  it("prints help and the version as results", async () => {
    expect(await rune("get --help")).toMatchObject({ code: 0, stdout: expect.stringContaining("Usage"), stderr: "" })
    expect((await rune("version")).stdout).toMatch(/^\d+\.\d+\.\d+\n$/)
  })

  it.each([
    ["gte services", "Did you mean get?"],
    ["cluster", "Usage: rune cluster"],
    ["get pods", "The kinds are: namespaces, "],
    ["get services -o wide", "Allowed choices"],
    ["logs web --since 2030-02-30T09:30:00Z", "It must be a duration, such as 10m, or a time"],
    ["get services --at 2030-02-30", "It must be an index, a time"],
    ["get services --at 5 -w", "cannot be used with"],
    ["get service web -A", "cannot go with a name"],
    ["get services -l tier", "key=value"],
    ["get services --namespace=", "A namespace's name"],
    ["describe service", "Which service?"],
    ["get services -v", "-v is not supported"],
    ["get services --limit 1 -w", "cannot be used with"],
    ["get services --field-selector status", "field=value"],
    ["lint - --fix", "cannot take standard input"],
    ["admin bootstrap --out-file token", "recover-token"],
    ["upgrade", "cluster upgrade finalize"],
    ["cast a.yaml --timeout 5", "must be a duration"],
    ["scale web many", "must be a whole number"],
    ["scale web 2 --mode immediate --step 2", "go with --mode gradual"],
    ["scale web 2 --interval 500ms", "whole seconds"],
    ["delete namespace a --now", "go with a service or an instance"],
    ["restart node/a", "Only a service or an instance"],
    ["node label a disk", "KEY=VALUE"],
    ["stop web api", "too many arguments"],
    ["cluster token", "--role"],
  ])("exits 2 on `%s`", async (line, message) => {
    expect(await rune(line)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) })
  })
})

describe("files", () => {
  it("renders without a server, as JSON or as a cast file", async () => {
    const { stdout } = await rune("cast - --render -o json -n prod", { input: WEB })
    const expected = {
      ...Object.fromEntries(CASTABLE_KINDS.map(({ plural }) => [plural, []])),
      services: [{ namespace: "prod", name: "web", image: "nginx", scale: 1 }],
    }
    expect(JSON.parse(stdout)).toEqual(expected)
    write("again.yaml", (await rune("cast - --render", { input: stdout })).stdout)
    expect(JSON.parse((await rune("apply again.yaml --render -o json")).stdout)).toEqual(expected)
  })

  it("puts a resource that names no namespace in the context's", async () => {
    write("config.yaml", "contexts: {a: {server: localhost, token: t, defaultNamespace: mine}}")
    expect((await rune("cast - --render --config config.yaml", { input: WEB })).stdout).toContain("namespace: mine")
  })

  it.each(["lint", "cast"])("%s exits 6 with every fault, before it looks for a server", async (command) => {
    write("a.yaml", "service:\n  name: web\n  image: nginx\n  scael: 2")
    write("b.yaml", 'service: {name: api, image: x, "\\e[2J": 1}')
    const { code, stdout, stderr } = await rune(`${command} .`)
    expect([code, stdout]).toEqual([6, ""])
    expect(stderr.split("\n")).toEqual([
      'a.yaml:4:3: service "web": scael is not a known field; did you mean "scale"?',
      expect.stringContaining('b.yaml:1:32: service "api": \\u001b[2J is not a known field'),
      "Found 2 errors.",
      "",
    ])
  })
})

describe("trouble with the cluster", () => {
  it("says how to get one when none is configured", async () => {
    expect(await rune("status")).toEqual({ code: 3, stdout: "", stderr: expect.stringContaining("rune dev") })
  })

  it("exits 7 with the remedy when no server listens", async () => {
    const { code, stderr } = await against(await deadUrl(), "scale web 2")
    expect([code, stderr]).toEqual([7, expect.stringMatching(/^No server can be reached.*rune dev.*not applied.\n$/)])
  })

  it.each([
    ["Forbidden", 3],
    ["TooLarge", 6],
    ["Internal", 1],
  ])("exits on %s with %i", async (title, code) => {
    const { url } = await fakeServer(() => problem(title, "No."))
    expect(await against(url, "get nodes")).toEqual({ code, stdout: "", stderr: "No.\n" })
  })

  it("shows no stack trace for an answer that makes no sense", async () => {
    const { url } = await fakeServer(() => ({}))
    expect(await against(url, "get nodes")).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(/^.+\n$/) })
  })

  it("remembers the other servers between runs, for that cluster alone", async () => {
    const other = await fakeServer(() => ({ leader: "other" }))
    const first = await fakeServer(({ response }) => {
      response.setHeader("rune-servers", other.url)
      return { leader: "first" }
    })
    const status = (ca) => {
      write("config.yaml", `contexts: {a: {server: "${first.url}", token: t, ca: ${ca}}}`)
      return rune("cluster status -o json --config config.yaml")
    }
    await status("one")
    await first.stop()
    expect(JSON.parse((await status("one")).stdout)).toEqual({ leader: "other" })
    expect((await status("another")).code).toBe(7)
  })

  it("shows the last known status without a leader, and exits 7", async () => {
    const cluster = { leader: null, members: [], alarms: ["There is no leader."] }
    const { url } = await fakeServer(({ query }) => (query.stale ? { items: [] } : cluster))
    expect(await against(url, "status")).toMatchObject({ code: 7, stdout: expect.stringContaining("Alarm: There is") })
  })

  it("says that a locally built image was used", async () => {
    const ref = { id: "1", kind: "service", namespace: "default", name: "web" }
    const { url } = await fakeServer(({ path }) => {
      if (path.endsWith("/commands")) return [{ ...applied(1), impacts: [{ ...ref, action: "created" }] }]
      if (path.endsWith("/web")) return { ...ref, image: "app", scale: 1, status: "Running", instanceCounts: {} }
      if (path.endsWith("/instances")) return { items: [{ serviceId: "1", status: "Running", localImage: true }] }
      return undefined
    })
    const { code, stderr } = await against(url, "cast -", { input: WEB })
    expect([code, stderr]).toEqual([0, expect.stringContaining("runs the image app that was built on its node")])
  })

  it("waits until a demoted server has given up its vote", async () => {
    let looks = 0
    const { url } = await fakeServer(({ path }) => {
      if (path.endsWith("/commands")) return [applied(1)]
      if (path.endsWith("/cluster")) return { members: [{ name: "b", role: ++looks < 2 ? "voter" : "learner" }] }
      return undefined
    })
    expect(await against(url, "cluster demote b")).toEqual({ code: 0, stdout: "server b is a learner\n", stderr: "" })
    expect(looks).toBe(2)
  })
})

describe("output", () => {
  it("ends quietly when its reader goes away", async () => {
    const items = Array.from({ length: 1_000 }, (_, index) => ({ index, id: "x".repeat(1_000) }))
    const { url } = await fakeServer((_, count) => ({ items, next: count < 50 ? "1" : undefined }))
    const child = launch(url, "log", "list", "-o", "json")
    child.stdout.once("data", () => child.stdout.destroy())
    expect(await Promise.all([once(child, "exit"), text(child.stderr)])).toEqual([[0, null], ""])
  })

  it("keeps the old backup when the download breaks off", async () => {
    const { url } = await fakeServer(({ response }) => void response.write("half", () => response.destroy()))
    write("backup", "old")
    expect(await against(url, "cluster backup backup")).toMatchObject({ code: 7, stdout: "" })
    expect([readdirSync(home), readFileSync(join(home, "backup"), "utf8")]).toEqual([["backup"], "old"])
  })

  it("leaves no file when a backup is interrupted", async () => {
    const server = await fakeServer(({ response }) => void response.write("half"))
    const child = launch(server.url, "cluster", "backup", "backup")
    await until("the download has begun", () => server.calls.length > 0)
    child.kill("SIGINT")
    expect(await once(child, "exit")).toEqual([1, null])
    expect(readdirSync(home)).toEqual([])
  })
})
