import { appendFileSync, existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { parse } from "yaml"
import { allLines, shell } from "../src/observe/support.ts"
import { TestCluster } from "../support/cluster.ts"
import { BUSYBOX, createHost } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { startReceiver } from "../support/receiver.ts"
import { startDev } from "../support/rune.ts"
import { until } from "../support/until.ts"

describe("one node's output", () => {
  let dev: Awaited<ReturnType<typeof startDev>>
  let client: Awaited<ReturnType<typeof dev.client>>
  beforeAll(async () => {
    dev = await startDev()
    client = await dev.client()
    await client.cast({
      services: [
        shell("web", 'echo "level=info ms=5"; echo "level=error ms=500"; exec sleep 600', {
          labels: { "app.tier": "front" },
        }),
        shell("vault", "echo hidden; exec sleep 600", { namespace: "other" }),
      ],
      policies: [{ name: "own", rules: [{ resource: "logs", verbs: ["get"], namespace: "default" }] }],
    })
    await until("the lines are stored", async () => (await allLines(client, "{}")).length === 3)
  })
  afterAll(() => dev.destroy())

  it("is searched, counted and saved from the CLI", async () => {
    const logs = (...args) => dev.rune(["logs", ...args])
    const query = '{app_tier="front"} | logfmt | ms > 100'
    expect((await logs("--query", query, "--since", "1h", "--save", "slow")).stdout).toMatch(
      /^\[web-0-\w+\] level=error ms=500\n$/,
    )
    expect(await client.get("savedviews", "slow")).toMatchObject({
      logql: query,
      range: "60m",
      createdBy: "user:admin",
    })
    expect((await logs("--view", "slow", "--tail", "1", "--no-prefix")).stdout).toBe("level=error ms=500\n")
    expect((await logs("--query", "sum by (app_tier) (count_over_time({}[1h]))")).stdout).toMatch(
      /\{app_tier="front"\} .* 2\n/,
    )
    expect(await logs("--query", "{service=web}")).toMatchObject({
      code: 6,
      stderr: expect.stringContaining("column 10"),
    })
    const { series } = await client.observe.histogram({ query: '{service="web"}' })
    expect(series.map(({ labels, values }) => [labels.level, values.reduce((a, b) => a + b)])).toEqual([
      ["error", 1],
      ["info", 1],
    ])
  })

  it("is shown only where the caller may read it", async () => {
    const { secret } = await client.access.issueToken({ name: "own", subjectId: "own", policies: ["own"] })
    const ask = (path) => fetch(`${client.server}/v1/logs/${path}`, { headers: { authorization: `Bearer ${secret}` } })
    expect((await (await ask("search?query={}")).json()).items.map(({ labels }) => labels.service)).toEqual([
      "web",
      "web",
    ])
    expect((await (await ask("labels")).json()).labels).toMatchObject({ namespace: ["default"], app_tier: ["front"] })
    expect((await (await ask('series?query=rate({namespace="other"}[1h])')).json()).series).toEqual([])
    expect((await ask("search?query={}&namespace=other")).status).toBe(403)
  })

  it("is there once across a crash of rune, and after its service has gone", async () => {
    const [gate, done] = [join(dev.home, "gate"), join(dev.home, "done")]
    const script = `seq 1 20000; until [ -e ${gate} ]; do sleep 0.05; done; seq 20001 30000; printf last; touch ${done}; exec sleep 600`
    await client.apply("services", shell("count", script))
    await until("some lines are stored", async () => (await client.observe.search({ query: '{service="count"}' })).next)
    await dev.node.stop("SIGKILL")
    appendFileSync(gate, "")
    await until("the rest is written", () => existsSync(done))
    await dev.node.start()
    client = await dev.client()
    await client.delete("services", "count")
    await until("it has gone", async () => (await client.list("services")).length === 1)
    const numbers = Array.from({ length: 30_000 }, (_, at) => `${at + 1}`)
    expect((await allLines(client, '{service="count"}')).join()).toBe([...numbers, "last"].join())
  })

  it("comes with metrics and the host's counters", async () => {
    const { token } = Object.values(parse(readFileSync(dev.config, "utf8")).contexts)[0]
    const text = await (
      await fetch(`${client.server}/metrics`, { headers: { authorization: `Bearer ${token}` } })
    ).text()
    for (const sample of [
      "raft_is_leader",
      "raft_commit_seconds_count",
      'pipeline_commands_total{outcome="success"}',
      'scheduler_placed_instances{node="dev"}',
      'runner_call_seconds_count{runtime="process",call="stop",outcome="ok"}',
      "logs_stored_bytes",
      "host_memory_size_bytes",
    ])
      expect(Number(text.split(`\nrunelog_${sample} `)[1]?.split("\n")[0]), sample).toBeGreaterThan(0)
    const { items } = await client.observe.hosts()
    expect(items.map(({ name, memUsed, diskFreeBytes }) => [name, memUsed > 0, diskFreeBytes > 0])).toEqual([
      ["dev", true, true],
    ])
  })
})

describeWith(["root", "ip", "dockerd", "busybox"], "a container's output", () => {
  it("is there once across a crash of rune, and after the container has gone", async () => {
    const host = await createHost()
    onTestFinished(() => host.destroy())
    const { DOCKER_HOST } = await host.startDocker()
    const dev = await startDev({ env: { DOCKER_HOST } })
    onTestFinished(dev.destroy)
    const script = "trap 'echo bye $i; exit' TERM; i=0; while :; do echo $i; echo $i >&2; i=$((i+1)); usleep 5000; done"
    let client = await dev.client()
    await client.apply("services", { name: "web", image: BUSYBOX, command: "sh", args: ["-c", script] })
    await until("some lines are stored", async () => (await allLines(client, "{}")).length > 20)
    await dev.node.stop("SIGKILL")
    await dev.node.start()
    client = await dev.client()
    const engine = await until(
      "the engine is known",
      async () => (await client.observe.hosts()).items[0].containers.docker,
    )
    expect(engine).toMatchObject({ containerNum: 1 })
    await client.delete("services", "web")
    await until("it has gone", async () => (await client.list("services")).length === 0)
    for (const stream of ["stdout", "stderr"]) {
      const lines = await allLines(client, `{stream="${stream}"} != "bye" != "Terminated"`)
      expect(lines).toEqual(lines.map((_, at) => `${at}`))
      expect([`bye ${lines.length}`, `bye ${lines.length - 1}`]).toContain(...(await allLines(client, '{} |= "bye"')))
    }
  }, 120_000)
})

describeWith(["nats-server"], "an alert", () => {
  it("fires and resolves once each across a leader's death, and not while its lines are out of reach", async () => {
    const [cluster, receiver] = [new TestCluster(), await startReceiver()]
    onTestFinished(() => cluster.destroy().then(receiver.close))
    await cluster.addServers([1, 2, 3].map((host) => ({ address: `127.0.77.${host}` })))
    const [leader, flag] = [await cluster.leader(), join(cluster.home, "mended")]
    const script = `until [ -e ${flag} ]; do echo ERROR boom; sleep 0.2; done; exec sleep 600`
    const file = {
      secret: { name: "hook", data: { token: "planted-token" } },
      service: shell("web", script, { mode: "global" }),
      channel: { name: "ops", url: receiver.url, headers: { Authorization: `Bearer \${secret:default/hook/token}` } },
    }
    await cluster.must("cast", cluster.write("app.json", JSON.stringify(file)))
    expect(await cluster.must("channel", "test", "ops")).toContain("answered 200")

    // The notice is in the log, but no receiver has taken it, when the leader dies.
    receiver.answer = () => [503]
    const alertRule = {
      name: "boom",
      logql: '{level="error"}',
      window: "2s",
      interval: "1s",
      for: "1s",
      channels: ["ops"],
    }
    await cluster.must("cast", cluster.write("rule.json", JSON.stringify({ alertRule })))
    await until("it is tried", () => receiver.calls.some(({ status }) => status === 503))
    await leader.crash()
    receiver.answer = () => [200]
    appendFileSync(flag, "")
    const client = await cluster.client()
    const taken = () =>
      receiver.calls
        .filter(({ status }) => status === 200)
        .slice(1)
        .map(({ body }) => JSON.parse(body).state)
    await until("it is told", () => taken().length > 0)
    const quiet = await until("the others' windows have long been empty", async () => {
      const report = await client.observe.series({ query: 'sum(count_over_time({level="error"}[9s]))' })
      return report.series.length === 0 && report
    })
    expect(quiet.unanswered.map(({ node }) => node)).toEqual([leader.name])
    expect(await client.get("alertrules", "boom")).toMatchObject({ state: "firing", undelivered: [] })

    await leader.start()
    await until("it resolves", () => taken().length > 1)
    expect(taken()).toEqual(["firing", "resolved"])
    expect(receiver.calls.at(-1).headers.authorization).toBe("Bearer planted-token")
    const log = await cluster.json("log", "list")
    expect(JSON.stringify(log)).not.toContain("planted-token")
    const types = log.flatMap(({ events }) => events.map(({ type }) => type))
    expect(types.filter((type) => /^Alert(Pended|Fired|Resolved)/.test(type))).toEqual([
      "AlertPended",
      "AlertFired",
      "AlertResolved",
    ])
  }, 240_000)
})
