import { describe, expect, it } from "vitest"
import { Cluster, watch } from "./cluster.ts"
import { reasonOf } from "./machine.ts"

describe("linearizable reads", () => {
  it("are immediate on a sole voter", async () => {
    const { A } = await Cluster.of("A")
    expect(reasonOf(await A.raft.read())).toBe("ok")
  })

  it.each(["follower", "learner"])("on a %s wait until it has applied what was committed", async (role) => {
    const cluster = await Cluster.of("ABC")
    const { A, C } = cluster
    if (role === "learner") await cluster.finish(A.raft.change({ type: "demote", id: "C" }))
    cluster.drop(({ to, type }) => to === "C" && type === "append")
    await A.write("fresh")
    const read = C.raft.read().then((outcome) => [reasonOf(outcome), C.texts])
    await cluster.run(100)
    cluster.heal()
    expect(await cluster.finish(read)).toEqual(["ok", ["fresh"]])
  })

  it("share one question and one round among thousands of callers, and write nothing", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B } = cluster
    const { writes } = A
    cluster.sent = []
    const outcomes = await cluster.finish(Promise.all(Array.from({ length: 5000 }, () => B.raft.read())), 5)
    expect(new Set(outcomes.map(reasonOf))).toEqual(new Set(["ok"]))
    expect(cluster.sent.length).toBeLessThanOrEqual(10)
    expect(A.writes).toBe(writes)
  })

  it("do not join a question that is already out", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, C } = cluster
    cluster.delays = ({ type }) => [type === "readConfirmed" ? 20 : 1]
    const first = C.raft.read()
    await cluster.run(5)
    cluster.drop(({ to, type }) => to === "C" && type === "append")
    await A.write("fresh")
    const second = watch(C.raft.read())
    await cluster.finish(first)
    await cluster.run(100)
    expect(second.settled).toBe(false)
  })

  it.each(["read", "readConfirmed", "accepted"])("survive a lost %s", async (lost) => {
    const cluster = await Cluster.of("ABC")
    cluster.drop(({ type }) => type === lost)
    const read = cluster.B.raft.read()
    await cluster.run(120)
    cluster.heal()
    expect(reasonOf(await cluster.finish(read))).toBe("ok")
  })

  it("ride out an election", async () => {
    const cluster = await Cluster.of("ABC")
    cluster.A.crash()
    expect(reasonOf(await cluster.finish(cluster.B.raft.read()))).toBe("ok")
  })

  it("fail in bounded time on a deposed leader, even when old answers reach it", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B } = cluster
    cluster.delays = ({ to }) => (to === "A" ? [1, 700] : [1])
    await cluster.finish(A.raft.read())
    await cluster.run(200)
    cluster.isolate("A")
    await cluster.elect("B")
    await B.write("fresh")
    expect(A.status.leading).toBe(true)
    expect(reasonOf(await cluster.finish(A.raft.read(), 1600))).toBe("NoQuorum")
  })

  it("are not confirmed by learners", async () => {
    const cluster = await Cluster.of("ABC")
    await cluster.finish(cluster.A.raft.change({ type: "demote", id: "C" }))
    cluster.isolate("B")
    expect(reasonOf(await cluster.finish(cluster.A.raft.read()))).toBe("NoQuorum")
  })

  it("wait for a new leader's first commit", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    cluster.drop(({ from, type, records }) => from === "A" && type === "append" && records === 0)
    await A.write("acknowledged")
    for (const node of [A, B, C]) node.crash()
    await B.start()
    await C.start()
    await cluster.elect("B", ({ role }) => role === "leader")
    C.stalled = true
    expect(B.texts).toEqual([])
    const read = B.raft.read().then((outcome) => [reasonOf(outcome), B.texts])
    await cluster.run(300)
    C.stalled = false
    expect(await cluster.finish(read)).toEqual(["ok", ["acknowledged"]])
  })

  it("do not take an answer meant for the member before it restarted", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, C } = cluster
    cluster.delays = ({ type }) => [type === "readConfirmed" ? 100 : 1]
    C.raft.read()
    await cluster.run(10)
    cluster.isolate("C")
    await cluster.finish(C.raft.stop())
    await A.write("fresh")
    await C.start()
    expect(reasonOf(await cluster.finish(C.raft.read()))).toBe("NoQuorum")
  })
})
