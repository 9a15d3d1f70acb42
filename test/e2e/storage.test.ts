import { execFileSync } from "node:child_process"
import { randomBytes } from "node:crypto"
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"
import {
  cast,
  clusterForTest,
  direct,
  expectRefusal,
  identities,
  isRunning,
  logOf,
  places,
  sleeper,
  untilReady,
  withClient,
} from "./support.ts"
import { startWriter } from "./writer.ts"

const servers = places(85, 3)

/** Random, so that neither compression nor the sharing of templates makes it smaller. */
const ballast = (name, bytes) => sleeper(name, 0, { env: { BALLAST: randomBytes(bytes * 0.75).toString("base64") } })

function damageLog({ dataDir }) {
  const folder = join(dataDir, "raft", "log")
  const path = join(
    folder,
    readdirSync(folder).findLast((name) => name.endsWith(".log")),
  )
  const bytes = readFileSync(path)
  bytes[bytes.length >> 1] ^= 0xff
  writeFileSync(path, bytes)
}

describeWith(["nats-server"], "storage", () => {
  it("refuses to start on a damaged log, until the server has rejoined", async () => {
    const cluster = await clusterForTest().addServers(servers)
    await cast(cluster, sleeper("worker", 3))
    const before = await untilReady(cluster, "worker", 3)
    const damaged = cluster.node("s3")
    await damaged.stop()
    damageLog(damaged)
    // The first attempt must not repair away the evidence.
    for (const _ of [1, 2])
      expectRefusal(await damaged.launch().outcome(), /is damaged.*rune cluster rejoin --data-dir/)

    await cluster.must("cluster", "rejoin", "--data-dir", damaged.dataDir)
    await damaged.start()
    await cluster.untilVoters(3)
    await cluster.node("s2").crash()
    await cast(cluster, sleeper("idle", 0))
    const [log, copy] = [await logOf(cluster), await direct(cluster, damaged)]
    await until("it has the whole log", async () => (await copy.log()).length >= log.length)
    expect((await copy.log()).slice(0, log.length)).toEqual(log)
    const { servers: verdicts } = await cluster.json("log", "verify")
    expect(verdicts.map(({ name, verdict }) => `${name} ${verdict}`)).toEqual(["s1 sound", "s2 unchecked", "s3 sound"])
    const own = before.filter(({ nodeName }) => nodeName === "s3")
    expect(identities(await cluster.json("get", "instances"))).toContainEqual(identities(own)[0])
    expect(own.map(isRunning)).toEqual([true])
  })

  it("brings a new server up to 100 MB of state and its whole history, while writes go on", async () => {
    const cluster = clusterForTest()
    const founder = await cluster.add("server", "s1", servers[0])
    await cluster.add("server", "s2", servers[1])
    await withClient(cluster, async (client) => {
      for (let at = 0; at < 200; at++) await client.apply("services", ballast(`ballast-${at}`, 500_000))
    })
    const snapshotsOf = ({ dataDir }) => readdirSync(join(dataDir, "raft", "snapshots"))
    await until("the start of the log is compacted", () => snapshotsOf(founder).some((name) => /^\d+$/.test(name)))

    const writer = await startWriter(cluster)
    await writer.progress()
    const joiner = await cluster.add("server", "s3", servers[2])
    await cluster.untilVoters(3)
    await writer.progress()
    await writer.stop()

    const copy = await direct(cluster, joiner)
    const last = Math.max(...writer.acknowledged.values())
    const log = await until("the history is backfilled", async () => {
      const entries = await copy.log()
      return entries.length >= last && entries
    })
    expect(snapshotsOf(joiner)).not.toEqual([])
    expect(log.every(({ index }, at) => index === at + 1)).toBe(true)
    expect(log.filter(({ command }) => command.type === "ApplyService")).toHaveLength(200)
    writer.expectExactlyOnceIn(log)
    const { body } = await copy.call("/v1/namespaces/default/services/ballast-0?stale=true")
    expect(body.env.BALLAST).toHaveLength(500_000)
    expect((await cluster.json("cluster", "status")).alarms).toEqual([])
  }, 240_000)

  it("goes on writing past a frozen follower and a watcher that never reads", async () => {
    const cluster = await clusterForTest().addServers(servers)
    const leader = await cluster.leader()
    const frozen = cluster.nodes.findLast((node) => node !== leader)
    const watch = await (await direct(cluster, leader)).open("/v1/watch")
    onTestFinished(() => watch.destroy())
    watch.on("error", () => {})
    expect(watch.statusCode).toBe(200)
    frozen.signal("SIGSTOP")

    // Far more than the sockets between them can hold.
    const client = await cluster.client({ servers: [`http://${leader.address}:7861`], timeoutMs: 60_000 })
    onTestFinished(() => client.close())
    for (let round = 0; round < 100; round++) await client.apply("services", ballast("churn", 400_000))

    frozen.signal("SIGCONT")
    const thawed = await direct(cluster, frozen)
    await until("the follower has caught up", async () => {
      const { body } = await thawed.call("/v1/namespaces/default/services/churn?stale=true")
      return body.metadata.generation === 100
    })
  })
})

describeWith(["root", "nats-server"], "a full disk", () => {
  it("acknowledges nothing that it could not keep", async () => {
    const cluster = clusterForTest()
    const server = cluster.define("server", "s1", servers[0])
    mkdirSync(server.dataDir)
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", server.dataDir])
    onTestFinished(async () => {
      await server.destroy()
      execFileSync("umount", ["-l", server.dataDir])
    })
    await server.start()

    const { call } = await direct(cluster, server)
    const acknowledged = []
    for (let at = 0; at < 100; at++) {
      const body = ballast(`ballast-${at}`, 100_000)
      const answer = await call(`/v1/namespaces/default/services/${body.name}`, { method: "PUT", body }).catch(() => {})
      if (answer?.status !== 201) break
      acknowledged.push(body.name)
    }
    expect(acknowledged.length).toBeGreaterThan(5)
    expectRefusal(await server.outcome(), /the log cannot be kept.*space.*Check the disk/is)
    expectRefusal(await server.launch().outcome(), /space/i)

    execFileSync("mount", ["-o", "remount,size=64m", server.dataDir])
    await server.start()
    expect((await cluster.json("get", "services")).map(({ name }) => name)).toEqual(
      expect.arrayContaining(acknowledged),
    )
  })
})
