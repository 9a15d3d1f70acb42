import { hash, randomBytes } from "node:crypto"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { cast, clusterForTest, places, sleeper, untilReady } from "../e2e/support.ts"
import { describeWith } from "../support/needs.ts"
import { writeIpk } from "../support/packages.ts"

const SIZE = 200_000_000

describeWith(["root", "nats-server"], "a 200 MB package", () => {
  it("is pushed through the loss of the leader, and mounted after the loss of another server", async () => {
    const [first, second, third, fourth] = places(97, 4)
    const cluster = await clusterForTest().addServers([first, second, third])
    await cluster.add("agent", "a1", { ...fourth, args: ["--label", "mounts=yes"] })
    const noise = randomBytes(SIZE)
    const file = writeIpk(cluster.home, [{ path: "noise", text: noise }], { name: "large" })
    const client = await cluster.client({ timeoutMs: 60_000 })
    const leader = await cluster.leader()
    expect(client.server).toContain(leader.address)

    let crash: Promise<void> | undefined
    const { package: pushed, sentBytes } = await client.packages.push(file, {
      onProgress({ bytes }) {
        if (bytes > SIZE / 2) crash ??= leader.crash()
      },
    })
    await crash
    expect(leader.isRunning).toBe(false)
    expect(pushed).toMatchObject({ status: "Ready", size: sentBytes, unpackedSize: SIZE })

    // Of the two that took the later chunks, only one is left.
    await leader.start()
    const lost = cluster.nodes.find(({ address }) => client.server.includes(address))
    await lost.crash()
    const mountPath = join(cluster.home, "mounted")
    const mounting = { packages: [{ name: "large", mountPath }], affinity: { required: ["mounts=yes"] } }
    await cast(cluster, sleeper("user", 2, mounting))
    for (const { pid } of await untilReady(cluster, "user", 2))
      expect(hash("sha256", readFileSync(`/proc/${pid}/root${mountPath}/noise`))).toBe(hash("sha256", noise))
    expect(readdirSync(join(cluster.node("a1").dataDir, "archives"))).toEqual([pushed.checksum.slice(7)])
  })
})
