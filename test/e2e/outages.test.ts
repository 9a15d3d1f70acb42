import { expect, it } from "vitest"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"
import {
  cast,
  clusterForTest,
  expectRefusal,
  identities,
  instancesOf,
  isRunning,
  places,
  sleeper,
  untilNode,
  untilReady,
} from "./support.ts"

const on = (instances, name) => instances.find(({ nodeName }) => nodeName === name)

/** Three servers and the named agents. */
async function clusterWith(...agents) {
  const all = places(83, 3 + agents.length)
  const cluster = await clusterForTest().addServers(all.slice(0, 3))
  await Promise.all(agents.map((name, at) => cluster.add("agent", name, all[3 + at])))
  return cluster
}

describeWith(["nats-server"], "outages", () => {
  it("replace a silent node's instances, but not at-most-one ones, nor those of a node that said goodbye", async () => {
    const cluster = await clusterWith("resting", "frozen", "dead")
    await cast(cluster, sleeper("worker", 6), sleeper("single", 6, { atMostOne: true }))
    const workers = await untilReady(cluster, "worker", 6)
    const singles = await untilReady(cluster, "single", 6)

    // It falls silent first, so it would be given up no later than the others.
    expect(await cluster.node("resting").stop("SIGTERM")).toBe(0)
    cluster.node("frozen").signal("SIGSTOP")
    await cluster.node("dead").crash()
    const replaced = await untilReady(cluster, "worker", 6, ({ nodeName }) => !["frozen", "dead"].includes(nodeName))
    expect(await cluster.json("get", "nodes")).toMatchObject([
      { name: "dead", status: "NotReady", statusReason: "HeartbeatTimeout" },
      { name: "frozen", status: "NotReady", statusReason: "HeartbeatTimeout" },
      { name: "resting", status: "NotReady", statusReason: "Restarting" },
      { status: "Ready" },
      { status: "Ready" },
      { status: "Ready" },
    ])
    expect(on(replaced, "resting").id).toBe(on(workers, "resting").id)
    const held = await instancesOf(cluster, "single")
    expect(identities(held)).toEqual(identities(singles))
    expect(on(held, "dead").status).toBe("Unknown")

    expect(isRunning(on(workers, "frozen"))).toBe(true)
    cluster.node("frozen").signal("SIGCONT")
    await cluster.node("resting").start()
    await untilNode(cluster, "frozen", ({ status }) => status === "Ready")
    await until("the returned node has stopped what was replaced", () => !isRunning(on(workers, "frozen")))

    expectRefusal(await cluster.rune(["node", "remove", "dead"]), /may still be running.*force/, 5)
    await cluster.must("node", "remove", "dead", "--force")
    const freed = await untilReady(cluster, "single", 6, ({ nodeName }) => nodeName !== "dead")
    const undisturbed = [...singles.filter(({ nodeName }) => nodeName !== "dead"), on(workers, "resting")]
    expect(identities([...freed, ...replaced])).toEqual(expect.arrayContaining(identities(undisturbed)))
    expect(undisturbed.filter((one) => !isRunning(one))).toEqual([])
  })

  it("leave stale reads, logs and restarts in place working without quorum", async () => {
    const cluster = await clusterWith("a1")
    const agent = cluster.node("a1")
    await cast(cluster, sleeper("worker", 4))
    const crashed = on(await untilReady(cluster, "worker", 4), "a1")
    const down = [cluster.node("s2"), cluster.node("s3")]
    await Promise.all(down.map((node) => node.crash()))

    const [read, write] = await Promise.all([cluster.rune(["get", "services"]), cluster.rune(["scale", "worker", "9"])])
    expectRefusal(read, /--stale.*rune logs/, 7)
    expectRefusal(write, /applied/, 7)
    expect(await cluster.json("get", "services", "--stale")).toMatchObject([{ name: "worker", scale: 4 }])
    expect((await cluster.json("cluster", "status")).alarms.join()).toContain("There is no leader")
    expect(await cluster.must("logs", `instance/${crashed.name}`)).toBe("I am up\n")
    expect((await cluster.rune(["logs", "worker", "--no-prefix"])).stdout).toBe("I am up\n".repeat(2))

    process.kill(crashed.pid, "SIGKILL")
    const { pid } = await until("it is restarted", () => agent.workloads.find(({ pid }) => pid !== crashed.pid))
    await Promise.all(down.map((node) => node.start()))
    await until("the cluster has heard of the restart", async () => {
      const same = (await instancesOf(cluster, "worker")).find(({ id }) => id === crashed.id)
      return same.pid === pid && same.metadata.restartCount === 1
    })
  })

  it("disturb no workload when every server stops", async () => {
    const cluster = await clusterWith("a1")
    const servers = cluster.nodes.slice(0, 3)
    await cast(cluster, sleeper("worker", 4))
    const before = await untilReady(cluster, "worker", 4)

    for (const signal of ["SIGKILL", "SIGTERM"]) {
      await Promise.all(servers.map((node) => node.stop(signal)))
      expect(before.every(isRunning)).toBe(true)
      await Promise.all(servers.map((node) => node.start()))
      // A node that starts a further process has dealt with those that it found.
      await cast(cluster, sleeper(signal.toLowerCase(), 4))
      expect(identities(await untilReady(cluster, "worker", 4))).toEqual(identities(before))
      expect(before.every(isRunning)).toBe(true)
    }
    expect(cluster.nodes.flatMap((node) => node.workloads)).toHaveLength(12)
  })
})
