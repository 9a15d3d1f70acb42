import { execFile } from "node:child_process"
import { once } from "node:events"
import { createServer } from "node:net"
import { promisify } from "node:util"
import { expect, it, onTestFinished } from "vitest"
import { findNatsServer } from "../../src/cluster/nats/host.ts"
import { createNetwork } from "../support/hosts.ts"
import { describeWith } from "../support/needs.ts"
import { RUNE } from "../support/rune.ts"
import { clusterForTest, expectRefusal, places } from "./support.ts"

const [place] = places(86, 1)

describeWith(["nats-server"], "a server on a busy host", () => {
  it("names the NATS port that is taken", async () => {
    const holder = createServer().listen(7865, place.address)
    onTestFinished(() => holder.close())
    await once(holder, "listening")
    const server = clusterForTest().define("server", "s1", place)
    expectRefusal(await server.launch().outcome(), `${place.address}:7865: the port is in use. Stop what holds it`)
  })
})

describeWith(["root", "nats-server", "ip", "nft"], "a host that lacks something", () => {
  it("is told how to install nats-server", async () => {
    const { home } = clusterForTest()
    // In a mount namespace of its own, a file that cannot be run covers the program.
    const hidden = ["--mount", "sh", "-c", 'mount --bind /dev/null "$0" && exec "$@"', findNatsServer().success]
    const server = [
      process.execPath,
      RUNE,
      "server",
      "--data-dir",
      home,
      "--advertise",
      place.address,
      "--network",
      "local",
    ]
    const failure = await promisify(execFile)("unshare", [...hidden, ...server], { timeout: 60_000 }).catch(
      (error) => error,
    )
    expectRefusal(failure, /needs nats-server.*apt-get install nats-server/)
  })

  it("has a blocked port named by doctor", async () => {
    const network = await createNetwork(2)
    onTestFinished(network.destroy)
    const [near, far] = network.hosts
    const cluster = clusterForTest({ clientHost: near })
    await cluster.add("server", "s1", { host: near })
    const agent = await cluster.add("agent", "a1", { host: far })
    const problems = async (args, options) => {
      const { code, stdout } = await cluster.rune(["doctor", "-o", "json", ...args], options)
      const found = JSON.parse(stdout).filter(({ level }) => level === "problem")
      expect(code).toBe(found.length > 0 ? 1 : 0)
      // How full the machine's disk is is not the test's to decide.
      return found.filter(({ subject }) => subject !== "disk")
    }
    const block = (port) =>
      near.exec("nft", [
        `flush chain ip faults arrivals; add rule ip faults arrivals ip saddr ${far.address} tcp dport ${port} drop`,
      ])
    expect(await problems([])).toEqual([])

    await block(7861)
    expect(await problems([])).toMatchObject([
      { subject: "node a1", remedy: expect.stringContaining(`allow TCP to ${near.address}:7861`) },
    ])

    await block(7864)
    expect(await problems(["--data-dir", agent.dataDir], { host: far })).toMatchObject([
      { subject: "ports", remedy: expect.stringContaining(`allow TCP to ${near.address}:7864`) },
      { subject: "node a1", message: "It does not answer." },
    ])
  })
})
