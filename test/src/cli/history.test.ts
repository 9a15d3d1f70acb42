import { spawn } from "node:child_process"
import { createHash } from "node:crypto"
import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { connect } from "../../../src/client/index.ts"
import { collect } from "../../support/collect.ts"
import { RUNE, RuneNode, startDev } from "../../support/rune.ts"
import { until } from "../../support/until.ts"

function fingerprintOf(folder) {
  const hash = createHash("sha256")
  for (const name of readdirSync(folder, { recursive: true }).sort()) {
    const stats = statSync(join(folder, name))
    hash.update(`${name} ${stats.mtimeMs}`).update(stats.isFile() ? readFileSync(join(folder, name)) : "")
  }
  return hash.digest("hex")
}

function running(args) {
  const it = {
    rune: (line, ...more) => it.dev.rune([...line.split(" "), ...more]),
    async json(line, ...more) {
      const { stdout, stderr } = await it.rune(line, ...more, "-o", "json")
      return JSON.parse(stdout || stderr)
    },
    apply: async (spec) => (await it.client.apply("services", { image: "app:1", scale: 0, ...spec })).index,
  }
  beforeAll(async () => {
    it.dev = await startDev({ args })
    it.client = await it.dev.client()
  })
  afterAll(() => it.dev.destroy())
  return it
}

describe("a cluster's history", () => {
  const node = running([])
  const { rune, json, apply } = node

  it("is read at an index or a time, compared, and reverted", async () => {
    const first = await apply({ name: "web" })
    const { time } = await node.client.history.entry(first)
    await until("the clock has moved on", () => Date.now() > Date.parse(time))
    const second = await apply({ name: "web", image: "app:2" })
    const [byIndex, byTime, described, before, future, diff, preview] = await Promise.all([
      json(`get service web --at ${first}`),
      json("get services --at", time),
      rune(`describe service web --at ${first}`),
      rune("get service web --at", "10m ago"),
      rune("get services --at 99999"),
      rune(`diff --from ${first} --to ${second} service/web`),
      rune(`revert ${second} --dry-run`),
    ])
    expect([byIndex.image, byTime, before.code, future.code]).toEqual(["app:1", [byIndex], 4, 6])
    expect(before.stderr).toBe('At index 0 there was no service "web" in namespace "default".\n')
    expect(described.stdout).toContain("image: app:1")
    expect(diff.stdout).toMatch(/^~ service default\/web\n {4}~ image: app:1 -> app:2\n/)
    expect(preview.stdout).toBe("~ service default/web\n    ~ image: app:2 -> app:1\n")

    const { index } = await json(`revert ${second}`)
    expect((await rune(`log show ${index}`)).stdout).toContain(
      `updated service default/web, to undo entry ${second}.\n`,
    )
    expect((await node.client.get("services", "web")).image).toBe("app:1")
    await apply({ name: "web", image: "app:3" })
    expect(await rune(`revert ${second}`)).toMatchObject({
      code: 5,
      stdout: "",
      stderr: expect.stringContaining("image changed again"),
    })
  })

  it("explains a real crash, and folds its repeats", async () => {
    const spec = { name: "crash", process: { command: "sh", args: ["-c", "exit 3"] } }
    const { index } = await node.client.apply("services", spec)
    const isFolded = ({ kind, level, count }) => kind === "Service" && level === "ERR" && count >= 2
    await until("it has crashed twice", async () =>
      (await node.client.history.events({ kind: "svc", name: "crash" })).some(isFolded),
    )
    const [story, events] = await Promise.all([rune("why service/crash"), json("get events service/crash")])
    await node.client.delete("services", "crash")
    expect(story.stdout).toMatch(/node:dev .*reported that instance default\/crash-0-\w+ failed/)
    expect(story.stdout).toMatch(new RegExp(`\\n +${index} .* user:admin created service default/crash.\\n$`))
    expect(events.some(isFolded)).toBe(true)
  })

  it("is filtered, and paged from either end", async () => {
    const { history } = node.client
    const indexes = await Promise.all(
      Array.from({ length: 1_100 }, (_, at) => apply({ name: "paged", image: `app:${at}` })),
    )
    indexes.sort((a, b) => a - b)
    const refused = await node.client.scale("paged", 1, { ifGeneration: 1 }).catch(({ problem }) => problem.index)
    const found = async (query) =>
      (await collect(history.entries({ kind: "service", name: "paged", ...query }))).map(({ index }) => index)
    expect(await found()).toEqual([...indexes, refused])
    expect(await found({ type: "ServiceUpdated", limit: 1_050 })).toEqual(indexes.slice(50))
    expect(await found({ from: indexes[3], to: indexes[5], actor: "admin" })).toEqual(indexes.slice(3, 6))
    expect(await found({ actor: "node:dev" })).toEqual([])
    const [audited, mistyped] = await Promise.all([
      json("audit service/paged --outcome error --since 1h"),
      rune("log list --type ScaleServce"),
    ])
    expect(audited).toMatchObject([{ actor: "admin", action: "scale", resourceRef: "default/paged", outcome: "error" }])
    expect(mistyped).toMatchObject({ code: 6, stderr: expect.stringContaining("ScaleService") })
  })

  it("refuses an unknown type in one short line", async () => {
    const stderr = 'type is not a command or an event; the nearest is "ScaleService"\n'
    expect(await rune("log list --type ScaleServiceUpOrDownNow")).toEqual({ code: 6, stdout: "", stderr })
  })

  it("is followed", async () => {
    await apply({ name: "tailed" })
    const env = { HOME: node.dev.home, RUNE_CLI_CONFIG: node.dev.config }
    const tail = spawn(process.execPath, [RUNE, "log", "tail", "service/tailed"], { env })
    onTestFinished(() => void tail.kill())
    let output = ""
    tail.stdout.on("data", (text) => (output += text))
    await until("it has printed the past", () => output.includes("created"))
    await apply({ name: "other" })
    await node.client.restart("tailed")
    await until("it has printed the news", () => output.includes("restarted"))
    await node.client.delete("services", "tailed")
    expect(output).toMatch(/^.* created service default\/tailed.\n.* restarted service default\/tailed.\n/)
  })

  it("is read with today's rights, on every route", async () => {
    const { client } = node
    const rules = [{ resource: "*", verbs: ["get", "list", "delete"], namespace: "mine" }]
    await client.cast({ policies: [{ name: "mine", rules }], users: [{ name: "tenant", policies: ["mine"] }] })
    const secret = `rune_${"t".repeat(43)}`
    const secretHash = createHash("sha256").update(secret).digest("hex")
    await client.submit({ type: "IssueToken", name: "tenant", subjectId: "tenant", secretHash })
    const services = ["mine", "theirs"].map((namespace) => ({ namespace, name: "web", image: "app:1", scale: 0 }))
    const { index } = await client.cast({ services })
    const foreign = await apply({ namespace: "theirs", name: "web", image: "app:2" })
    const tenant = await connect({ config: node.dev.config, token: secret })
    const { history } = tenant

    const answers = await Promise.all([
      collect(history.entries()),
      collect(history.audit()),
      history.events(),
      history.entry(index),
      collect(history.diff({ from: 1 })),
      collect(history.export()).then((chunks) => Buffer.concat(chunks).toString()),
      history.why({ kind: "service", namespace: "mine", name: "web" }),
      tenant.list("services", { allNamespaces: true, at: index }),
    ])
    for (const answer of answers)
      expect(JSON.stringify(answer)).toSatisfy((text) => /mine/.test(text) && !/theirs|admin-/.test(text))
    const refusals = [
      () => history.entry(foreign),
      () => history.revert(index),
      () => history.verify(),
      () => history.why({ kind: "service", namespace: "theirs", name: "web" }),
      () => collect(history.entries({ namespace: "theirs" })),
      () => tenant.get("services", "web", { namespace: "theirs", at: index }),
      () =>
        client
          .apply("users", { name: "tenant" })
          .then(() => tenant.get("services", "web", { namespace: "mine", at: index })),
    ]
    for (const call of refusals) await expect(call()).rejects.toMatchObject({ problem: { title: "Forbidden" } })
  })
})

describe("a history that has reached its size limit", () => {
  const node = running(["--history-max-size", "128Ki"])
  const { rune, json, apply } = node
  let first = 0
  let marked = 0

  beforeAll(async () => {
    for (let count = 0; count < 60; count++) await apply({ name: "web", env: { BIG: `${count}`.repeat(2_000) } })
    await node.client.apply("services", { name: "stuck", image: "app:1" })
    marked = (await collect(node.client.log({ type: "InstanceUnplaceable" })))[0].index
    await apply({ name: "last" })
    await until("it is trimmed", async () => (await node.client.clusterStatus()).alarms.length > 0)
  })

  it("says so, verifies, and gives the earliest index", async () => {
    const { ok, servers } = await json("log verify")
    first = servers[0].first
    expect([ok, first > 2]).toEqual([true, true])
    expect((await node.client.clusterStatus()).alarms[0]).toContain("Raise --history-max-size")
    const gone = {
      code: 4,
      stderr: expect.stringContaining("older than the history that is kept. The earliest index is"),
    }
    const lines = ["get services --at 1", "log list --from 1", "log show 1", "log list --since 1h"]
    for (const result of await Promise.all(lines.map((line) => rune(line)))) expect(result).toMatchObject(gone)
  })

  it("replays alike from an export, a backup and the stopped directory, which stays as it was", async () => {
    const { dataDir } = node.dev.node
    const { index, stateHash } = await node.client.history.verify()
    const exported = (await rune("log export")).stdout
    node.dev.write("export", exported)
    node.dev.write("tampered", exported.replace('"name":"last"', '"name":"lost"'))
    node.dev.write("key", (await node.client.exportKey()).key)
    await rune("cluster backup backup")
    expect((await rune(`log replay --data-dir ${dataDir}`)).stderr).toContain("A node is running")
    await node.dev.node.stop()

    const before = fingerprintOf(dataDir)
    const sources = ["export", "backup", `--data-dir ${dataDir}`]
    for (const result of await Promise.all(sources.map((source) => json(`log replay ${source} --until ${index}`))))
      expect(result).toEqual({ index, stateHash })
    const [bisected, checked, tampered, never] = await Promise.all([
      json("log replay export --until service/stuck=Unplaceable --print service/stuck"),
      json(`log verify --data-dir ${dataDir}`),
      rune("log verify tampered"),
      rune("log replay export --until service/stuck=Running"),
    ])
    expect(bisected).toMatchObject({ index: marked, services: [{ name: "stuck", status: "Pending" }] })
    expect([checked.ok, never.code]).toEqual([true, 4])
    expect(tampered).toMatchObject({ code: 1, stderr: expect.stringContaining(`Entry ${index} was changed`) })
    expect(fingerprintOf(dataDir)).toBe(before)
  })

  it("comes through a restore and a recovery", async () => {
    const { home } = node.dev
    const restored = new RuneNode({ home, name: "restored", args: ["dev", "--api", "127.0.0.1:0"] })
    onTestFinished(() => restored.stop())
    const where = `--data-dir ${restored.dataDir} --advertise 127.0.0.1`
    expect((await rune(`cluster restore backup ${where} --name dev --key-file key`)).code).toBe(0)
    expect((await rune(`cluster recover ${where}`)).code).toBe(0)
    await restored.start()
    const client = await connect({ config: restored.config })
    const [server] = (await client.history.verify()).servers
    expect(server).toMatchObject({ verdict: "sound", first: expect.toSatisfy((index) => index >= first) })
    expect((await client.get("services", "stuck", { at: marked })).statusReason).toBe("Unplaceable")
  })
})
