import { existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"
import {
  cast,
  clusterForTest,
  direct,
  expectRefusal,
  identities,
  instancesOf,
  isRunning,
  logOf,
  places,
  rolesIn,
  sleeper,
  untilReady,
  withClient,
} from "./support.ts"
import { startWriter } from "./writer.ts"

const [first, second, third, fourth, fifth, sixth, seventh] = places(84, 7)

/** The log of a new epoch may still call a node ready that has not found its way back. */
const untilHeardFrom = (cluster, name) =>
  until(`${name} answers`, async () => {
    const findings = await withClient(cluster, (client) => client.checkup())
    return findings.some(({ subject, level }) => subject === `node ${name}` && level === "ok")
  })

describeWith(["nats-server"], "recovery", () => {
  it("restores a backup that was taken under writes", async () => {
    const cluster = clusterForTest()
    const lost = await cluster.add("server", "s1", first)
    await cluster.add("agent", "a1", second)
    await cast(cluster, sleeper("known", 2))
    const known = (await untilReady(cluster, "known", 2)).find(({ nodeName }) => nodeName === "a1")
    const key = cluster.write("cluster.key", await cluster.must("cluster", "key", "export"))

    const writer = await startWriter(cluster)
    await writer.progress(200)
    const acknowledgedBefore = Math.max(...writer.acknowledged.values())
    await cluster.must("cluster", "backup", "whole.backup")
    await writer.progress()
    await writer.stop()
    await cast(cluster, sleeper("unknown", 2))
    const unknown = (await untilReady(cluster, "unknown", 2)).find(({ nodeName }) => nodeName === "a1")
    const oldLog = await logOf(cluster)
    await lost.destroy()
    rmSync(lost.dataDir, { recursive: true })

    const target = ["--data-dir", lost.dataDir, "--name", "s1", "--advertise", first.address]
    const restore = (file, ...flags) => cluster.rune(["cluster", "restore", file, ...target, ...flags])
    const bytes = readFileSync(join(cluster.home, "whole.backup"))
    const wrongKey = cluster.write("wrong.key", Buffer.alloc(32, 1).toString("base64"))
    expectRefusal(await restore("whole.backup"), /needs the cluster key with fingerprint \w+.*--key-file/)
    expectRefusal(await restore("whole.backup", "--key-file", wrongKey), /fingerprint \w+, and this key's is/)
    expectRefusal(
      await restore(cluster.write("cut.backup", bytes.subarray(0, -100)), "--key-file", key),
      /truncated or damaged/,
    )
    expect(existsSync(lost.dataDir)).toBe(false)
    const restored = await restore("whole.backup", "--key-file", key)
    const index = Number(/restored as of index (\d+)/.exec(restored.stdout)[1])
    expect(index).toBeGreaterThan(acknowledgedBefore)
    expectRefusal(await restore("whole.backup", "--key-file", key), /Restore into an empty directory/)

    await lost.start()
    const log = await logOf(cluster)
    expect(log.slice(0, index)).toEqual(oldLog.slice(0, index))
    expect(log[index]).toMatchObject({ actor: "system:restore", command: { type: "StartEpoch" } })

    // An agent that starts something for the new epoch has also seen that the epoch lacks the other workload.
    await untilHeardFrom(cluster, "a1")
    await cast(cluster, sleeper("later", 2))
    expect((await instancesOf(cluster, "later")).map(({ nodeName }) => nodeName)).toContain("a1")
    expect((await cluster.json("cluster", "status")).alarms.join()).toContain("rune cluster confirm")
    expect(isRunning(unknown)).toBe(true)

    await cluster.must("cluster", "confirm")
    await until("the unknown workload is removed", () => !isRunning(unknown))
    expect(identities(await untilReady(cluster, "known", 2, isRunning))).toContainEqual(identities([known])[0])
  })

  it("recovers from one survivor at a new address, and fences the old members", async () => {
    const cluster = await clusterForTest().addServers([first, second, third])
    await cluster.add("agent", "a1", fourth)
    await cast(cluster, sleeper("worker", 4))
    const kept = (await untilReady(cluster, "worker", 4)).filter(({ nodeName }) => ["s3", "a1"].includes(nodeName))
    const [s1, s2, survivor] = cluster.nodes
    const recover = () =>
      cluster.rune(["cluster", "recover", "--data-dir", survivor.dataDir, "--advertise", fifth.address])
    expectRefusal(await recover(), /is locked by another rune/)
    const oldLog = await logOf(cluster)
    const copy = await direct(cluster, survivor)
    await until("the survivor has the log", async () => (await copy.log()).length >= oldLog.length)
    await Promise.all([s1.destroy(), s2.destroy(), survivor.crash()])

    expect((await recover()).stdout).toContain("The cluster is recovered")
    await cluster.define("server", "s3", fifth).start()
    cluster.config = survivor.config
    await cluster.must("admin", "recover-token", "--data-dir", survivor.dataDir)
    expect(await rolesIn(cluster)).toEqual({ s3: "voter" })
    expect((await logOf(cluster)).slice(0, oldLog.length)).toEqual(oldLog)

    // The agent knows only addresses that are gone. A new token in its file tells it the new one.
    await cluster.joinFlags("agent", "a1")
    await Promise.all([cluster.add("server", "s4", sixth), cluster.add("server", "s5", seventh)])
    await cluster.untilVoters(3)
    await untilHeardFrom(cluster, "a1")
    await cluster.must("cluster", "confirm")
    const workers = await untilReady(cluster, "worker", 4, isRunning)
    expect(identities(workers)).toEqual(expect.arrayContaining(identities(kept)))

    const directions = await cluster.joinFlags("server", "s1")
    expectRefusal(await s1.launch(directions).outcome(), /not a member of this cluster/)

    // Two old members are a majority of the old cluster. What they do stays among them.
    await Promise.all([s1.start(), s2.start()])
    const old = await direct(cluster, s1)
    expect((await old.call("/v1/namespaces/default")).status).toBe(401)
    expect(await rolesIn(cluster)).toEqual({ s3: "voter", s4: "voter", s5: "voter" })
    expect(identities(await untilReady(cluster, "worker", 4, isRunning))).toEqual(identities(workers))
  })

  it("gives the owner of a server's data a new admin token, and logs that", async () => {
    const cluster = clusterForTest()
    const server = await cluster.add("server", "s1", first)
    rmSync(server.config)
    expect((await cluster.rune(["get", "nodes"])).code).toBe(3)

    const credential = await cluster.must("admin", "recover-token", "--data-dir", server.dataDir)
    const env = { RUNE_CLI_CONFIG: "", RUNE_TOKEN: credential }
    const { stdout } = await cluster.rune(["log", "list", "-o", "json"], { env })
    expect(JSON.parse(stdout).at(-1)).toMatchObject({ actor: "system:recover-token", outcome: "success" })
    expect((await cluster.rune(["get", "nodes"])).code).toBe(0)
  })
})
