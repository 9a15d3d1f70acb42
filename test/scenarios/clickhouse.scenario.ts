import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { allLines, shell } from "../src/observe/support.ts"
import { describeWith } from "../support/needs.ts"
import { removeDir, scratchDir, startDev } from "../support/rune.ts"
import { until } from "../support/until.ts"
import { freePort } from "../support/web.ts"

const AWKWARD = `it's \\' OR 1=1 -- é%_`

const configOf = (folder, port) => `<yandex>
  <logger><level>error</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host><http_port>${port}</http_port>
  <path>${folder}/data/</path><mark_cache_size>5368709120</mark_cache_size><users_config>config.xml</users_config>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default>
    <password>p@ss</password><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks>
  </default></users>
</yandex>`

describeWith(["clickhouse-server"], "ClickHouse as the back end", () => {
  const folder = scratchDir()
  const lines = [...Array.from({ length: 5_000 }, (_, at) => `${at + 1}`), `ERROR ${AWKWARD}`]
  let dev: Awaited<ReturnType<typeof startDev>>
  let client: Awaited<ReturnType<typeof dev.client>>
  let server: ReturnType<typeof spawn> | undefined

  beforeAll(async () => {
    const port = await freePort()
    writeFileSync(join(folder, "config.xml"), configOf(folder, port))
    const dsn = `clickhouse://default:\${PASSWORD}@127.0.0.1:${port}/shop`
    writeFileSync(
      join(folder, "runefile.yaml"),
      JSON.stringify({ log: { format: "json" }, observability: { backend: "clickhouse", clickhouse: { dsn } } }),
    )
    dev = await startDev({ args: ["--config", join(folder, "runefile.yaml")], env: { PASSWORD: "p%40ss" } })
    client = await dev.client()
    const web = shell("web", `cat ${dev.write("text", `${lines.join("\n")}\n`)}; exec sleep 600`, {
      labels: { tier: "front" },
    })
    await client.apply("services", web)
  })
  afterAll(async () => {
    await dev?.destroy()
    if (server?.kill("SIGKILL")) await once(server, "exit")
    removeDir(folder)
  })

  it("is named while it is down, and gets every line once it is up", async () => {
    const missing = async () => (await client.observe.search({ query: "{}" })).unanswered.map(({ node }) => node)
    await until("the node and the back end are missed", async () => (await missing()).join() === "clickhouse,dev")
    server = spawn("clickhouse-server", [`--config-file=${join(folder, "config.xml")}`], {
      cwd: folder,
      stdio: "ignore",
    })
    await until("it has the lines", async () => (await allLines(client, "{}")).length === lines.length)
    expect(await allLines(client, '{tier="front"}')).toEqual(lines)
    await until("nobody is missed", async () => (await missing()).length === 0)
    const warning = dev.node.output.split("\n").find((line) => line.includes("Lines wait"))
    expect(JSON.parse(warning)).toMatchObject({ level: "warn", node: "dev", component: "observe" })
    expect(dev.node.output).not.toMatch(/p%40ss|p@ss/)
  })

  it("takes users' text as text", async () => {
    expect(await allLines(client, `{level=~"err.*"} |= \`${AWKWARD}\` !~ "^4"`)).toEqual([`ERROR ${AWKWARD}`])
    expect(await allLines(client, `{service=\`${AWKWARD}\`}`)).toEqual([])
    expect(await allLines(client, '{tier!="front"}')).toEqual([])
    expect(await allLines(client, "{} |~ `^499\\d$` != `9\\`")).toHaveLength(10)
    await expect(client.observe.search({ query: "{} | json" })).rejects.toThrow("ClickHouse back end lacks")
  })

  it("counts, and lists labels", async () => {
    const { series } = await client.observe.histogram({ query: "{}" })
    expect(series.map(({ labels, values }) => [labels.level, values.reduce((a, b) => a + b)])).toEqual([
      ["error", 1],
      ["unknown", 5_000],
    ])
    const bytes = await client.observe.series({ query: "sum by (tier) (bytes_over_time({}[1h]))" })
    expect(bytes.series).toEqual([{ labels: { tier: "front" }, values: [Buffer.byteLength(lines.join(""))] }])
    expect((await client.observe.labels()).labels).toMatchObject({ service: ["web"], node: ["dev"], tier: ["front"] })
  })

  it("holds a line once although it was sent twice", async () => {
    await dev.node.stop("SIGKILL")
    const logs = join(dev.node.dataDir, "logs")
    for (const id of readdirSync(logs)) rmSync(join(logs, id, "sent-to-clickhouse"))
    await dev.node.start()
    client = await dev.client()
    await until("it has all been sent again", async () => (await client.observe.labels()).unanswered.length === 0)
    const { series } = await client.observe.series({ query: "sum(count_over_time({}[1h]))" })
    expect(series[0].values).toEqual([lines.length])
  })
})
