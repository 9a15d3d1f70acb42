import { describe, expect, it } from "vitest"
import { MAX_RECORD_BYTES } from "../../raft/index.ts"
import { LINGER_MS } from "../../raft/limits.ts"
import { Cluster, KiB, MiB } from "./cluster.ts"
import { bytes, ListMachine, reasonOf } from "./machine.ts"

const numbered = (prefix, count) => Array.from({ length: count }, (_, number) => `${prefix}${number}`)
const sum = (packets) => packets.reduce((total, { size }) => total + size, 0)

describe("replication", () => {
  it("applies the proposer's own bytes, and tells followers of the commit at once", async () => {
    const cluster = await Cluster.of("ABC")
    const data = bytes("mine")
    cluster.A.propose(data)
    await cluster.until(() => cluster.running.every(({ texts }) => texts.length === 1), 4)
    expect(cluster.A.machine.items[0]).toBe(data)
  })

  it("batches what is proposed together, and pipelines what is not", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    B.stalled = C.stalled = true
    const { writes } = A
    cluster.sent = []
    for (const item of numbered("a", 100)) A.propose(item)
    await cluster.run(5)
    A.propose("later")
    await cluster.run(5)
    expect(cluster.sent.filter(({ to, records }) => to === "B" && records).map(({ records }) => records)).toEqual([
      100, 1,
    ])
    expect(A.writes - writes).toBe(2)
  })

  it.each([
    ["A", "A", false],
    ["ABC", "BC", false],
    ["ABC", "AB", false],
    ["ABC", "A", true],
    ["ABCD", "CD", false],
  ])("of %s with the disks of %s stalled, commits: %s", async (letters, stalled, commits) => {
    const cluster = await Cluster.of(letters)
    for (const id of stalled) cluster[id].stalled = true
    cluster.A.propose("x")
    await cluster.run(3000)
    expect(cluster.A.status.leading).toBe(true)
    expect(cluster.A.texts).toEqual(commits ? ["x"] : [])
    for (const id of stalled) cluster[id].stalled = false
    expect(await cluster.converge()).toEqual(["x"])
  })

  it.each(["append", "accepted"])("recovers from a lost %s without another write", async (lost) => {
    const cluster = await Cluster.of("ABC")
    cluster.drop(({ type }) => type === lost)
    cluster.A.propose("x")
    await cluster.run(20)
    cluster.heal()
    await cluster.until(() => cluster.running.every(({ texts }) => texts.length === 1), 70)
  })

  it("repairs a long divergent log in a few round trips", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    cluster.isolate("A")
    for (const item of numbered("lost", 300)) A.propose(item)
    await cluster.elect("B")
    await B.write(...numbered("b", 200))
    await cluster.finish(B.raft.transfer("C"))
    await cluster.until(() => C.status.leading)
    await C.write(...numbered("c", 200))
    cluster.sent = []
    cluster.heal()
    expect(await cluster.converge()).toEqual([...numbered("b", 200), ...numbered("c", 200)])
    expect(cluster.sent.filter(({ type }) => type === "rejected").length).toBeLessThanOrEqual(2)
    await A.restart()
    expect(await cluster.converge()).toHaveLength(400)
  })

  it("does not commit an earlier term's record by counting its copies", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, C } = cluster
    const { commit } = A.status
    cluster.isolate("A")
    // Too large to share an append with the empty record that will follow it.
    const { index } = A.propose(new Uint8Array(MiB))
    cluster.drop(({ from, type }) => from === "C" && type === "append")
    await cluster.elect("C", ({ role }) => role === "leader")
    await cluster.run(5)
    C.crash()
    cluster.heal()
    cluster.drop(({ type, previous, records }) => type === "append" && records > 0 && previous.index === index)
    await cluster.elect("A", ({ peers }) => peers.some(({ match }) => match === index))
    await cluster.run(200)
    expect(A.status.commit).toBe(commit)
    A.crash()
    cluster.heal()
    await C.start()
    expect(await cluster.converge()).toEqual([])
  })

  it("does not let a write in flight vouch for the record that replaced its own", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B } = cluster
    cluster.isolate("A")
    A.stalled = true
    const { index } = A.propose("replaced")
    await cluster.elect("B")
    cluster.heal()
    await cluster.until(() => A.status.leader === "B" && A.status.commit === index)
    A.syncMs = 500
    A.stalled = false
    await cluster.run(300)
    expect(B.status.peers.find(({ id }) => id === "A").match).toBeLessThan(index)
    await cluster.until(() => B.status.peers.every(({ match }) => match === index))
    expect((await A.disk.load()).records.at(-1)).toMatchObject({ index, kind: "empty" })
  })

  it("sends a frozen follower a bounded amount, and catches it up afterwards", async () => {
    const cluster = await Cluster.of("ABC")
    cluster.C.frozen = true
    cluster.sent = []
    for (let count = 0; count < 100; count++) await cluster.A.write(new Uint8Array(200 * KiB))
    await cluster.run(2000)
    expect(sum(cluster.sent.filter(({ to }) => to === "C"))).toBeLessThan(5 * MiB)
    cluster.C.frozen = false
    await cluster.converge()
  })

  it("refuses proposals beyond its backlog, and records beyond the largest", async () => {
    const cluster = await Cluster.of("A")
    const { A } = cluster
    expect(reasonOf(A.raft.propose(new Uint8Array(MAX_RECORD_BYTES + 1)))).toBe("TooLarge")
    const data = new Uint8Array(MAX_RECORD_BYTES)
    expect([1, 2, 3].map(() => reasonOf(A.raft.propose(data)))).toEqual(["ok", "ok", "Overloaded"])
    await cluster.run(100)
    expect(reasonOf(A.raft.propose(data))).toBe("ok")
  })

  it("carries a 20 MiB record over a slow, lossy link with no election and few copies", async () => {
    const cluster = await Cluster.of("AB")
    const { term } = cluster.A.status
    let busyUntil = 0
    cluster.delays = ({ to, size }) => {
      if (to !== "B") return [1]
      busyUntil = Math.max(busyUntil, cluster.now) + size / (5 * KiB)
      return cluster.random() < 0.1 ? [] : [busyUntil - cluster.now]
    }
    cluster.sent = []
    await cluster.A.write("before", Buffer.alloc(20 * MiB, "pattern"), "after")
    await cluster.converge()
    expect(cluster.A.status.term).toBe(term)
    expect(sum(cluster.sent)).toBeLessThan(26 * MiB)
  })

  it("does not take a member that lost its disk for a healthy one", async () => {
    const cluster = await Cluster.of("ABC")
    cluster.C.crash()
    await cluster.add("C")
    await cluster.run(1000)
    expect(cluster.A.status.peers.find(({ id }) => id === "C")).toMatchObject({ active: false, caughtUp: false })
  })
})

describe("starting and stopping", () => {
  it("restarts without a quorum into what it knew to be committed", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    await A.write("one")
    await A.write("two")
    await cluster.converge()
    await cluster.finish(B.raft.stop())
    cluster.drop(() => true)
    await B.start()
    await C.restart()
    expect([B.texts, C.texts]).toEqual([["one", "two"], ["one"]])
  })

  it("applies a long backlog in slices", async () => {
    const cluster = await Cluster.of("A")
    const { A } = cluster
    for (const item of numbered("", 5000)) A.propose(item)
    await cluster.until(() => A.machine.items.length > 0)
    expect(A.machine.items.length).toBeLessThan(5000)
    await cluster.converge()
    await cluster.finish(A.raft.stop())
    await A.start()
    expect(A.texts).toEqual(numbered("", 5000))
  })

  it("tells a deposed leader's machine before applying its successor's records", async () => {
    const cluster = await Cluster.of("ABC")
    const { A } = cluster
    A.frozen = true
    await cluster.elect("B")
    await cluster.B.write("theirs")
    const leading = []
    A.machine.apply = () => leading.push(A.machine.statuses.at(-1).leading)
    A.frozen = false
    await cluster.until(() => leading.length === 2)
    expect(leading).toEqual([false, false])
  })

  it("answers everything waiting, and everything later, with Stopped", async () => {
    const cluster = await Cluster.of("ABC")
    const { raft } = cluster.A
    cluster.isolate("A")
    const calls = () => [raft.read(), raft.change({ type: "add", id: "D" }), raft.transfer()]
    const waiting = calls()
    await cluster.finish(raft.stop())
    const outcomes = await Promise.all([...waiting, ...calls(), raft.propose(bytes("x"))])
    expect(outcomes.map(reasonOf)).toEqual(Array(7).fill("Stopped"))
    expect(raft.status().leading).toBe(false)
  })

  it("stops for good on a full disk, having acknowledged nothing", async () => {
    const cluster = await Cluster.of("AB")
    const { A, B } = cluster
    B.full = true
    A.propose("x")
    await cluster.until(() => B.machine.failure)
    cluster.sent = []
    await cluster.run(2000)
    expect([B.machine.failure.reason, A.texts]).toEqual(["Failed", []])
    expect(cluster.sent.filter(({ from }) => from === "B")).toEqual([])
    await cluster.finish(B.raft.stop())
  })

  it("stops when the machine throws, and will not start on it either", async () => {
    const cluster = await Cluster.of("A")
    const { A } = cluster
    const broken = {
      mayFail: true,
      apply() {
        throw new Error("poison")
      },
    }
    Object.assign(A.machine, broken)
    A.propose("x")
    await cluster.until(() => A.machine.failure)
    expect(A.machine.failure.message).toBe("poison")
    await expect(A.start(Object.assign(new ListMachine(), broken))).rejects.toMatchObject({ reason: "Failed" })
  })
})

describe("a busy leader", () => {
  async function busyCluster() {
    const cluster = await Cluster.of("ABC")
    for (const item of numbered("warm", 50)) await cluster.A.write(item)
    cluster.sent = []
    return cluster
  }
  const appendsTo = ({ sent }, id) => sent.filter(({ to, type }) => to === id && type === "append").length

  it("sends each record at once to one follower, and gathers the other's", async () => {
    const cluster = await busyCluster()
    for (const item of numbered("a", 100)) await cluster.A.write(item)
    const [spared, needed] = [appendsTo(cluster, "B"), appendsTo(cluster, "C")].sort((a, b) => a - b)
    expect(spared).toBeLessThan(30)
    expect(needed).toBeLessThan(130)
    await cluster.until(() => cluster.running.every(({ texts }) => texts.length === 150), LINGER_MS + 5)
  })

  it.each(["B", "C"])("waits once, and briefly, when %s stalls", async (id) => {
    const cluster = await busyCluster()
    const { now } = cluster
    cluster.nodes[id].frozen = true
    for (const item of numbered("a", 10)) await cluster.A.write(item)
    expect(cluster.now - now).toBeLessThanOrEqual(LINGER_MS + 10 * 3)
  })

  it.each(["B", "C"])("holds nothing back from %s when it reads or is attended", async (id) => {
    const cluster = await busyCluster()
    const { A, nodes } = cluster
    for (const item of numbered("a", 20)) {
      A.raft.attend(id)
      await A.write(item)
      await cluster.until(() => nodes[id].texts.at(-1) === item, 2)
    }
    for (const item of numbered("b", 50)) {
      await A.write(item)
      await cluster.finish(nodes[id].raft.read(), 5)
    }
  })
})
