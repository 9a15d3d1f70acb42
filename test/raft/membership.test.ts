import { describe, expect, it } from "vitest"
import { Cluster } from "./cluster.ts"
import { reasonOf, streamOf, voters } from "./machine.ts"

const change = async (node, type, id) => reasonOf(await node.cluster.finish(node.raft.change({ type, id })))
const check = (node, type, id) => reasonOf(node.raft.check({ type, id }))

async function addLearner(cluster, id) {
  const node = await cluster.add(id)
  expect(await change(cluster.A, "add", id)).toBe("ok")
  await cluster.converge()
  await cluster.run(10)
  return node
}

describe("membership", () => {
  it("a joiner is silent until a leader contacts it", async () => {
    const cluster = new Cluster()
    const B = await cluster.add("B")
    await cluster.run(3000)
    expect([cluster.sent, B.writes]).toEqual([[], 0])
  })

  it("grows from one voter to three, which outlive the founder", async () => {
    const cluster = await Cluster.of("A")
    const { A } = cluster
    await A.write("early")
    for (const id of "BC") await addLearner(cluster, id)
    for (const id of "BC") expect(await change(A, "promote", id)).toBe("ok")
    await cluster.converge()
    A.crash()
    expect(await cluster.converge()).toEqual(["early"])
    expect(cluster.leader.machine.statuses.at(-1).members).toEqual(voters(..."ABC"))
  })

  it("a learner neither counts towards a commit nor stands for election", async () => {
    const cluster = await Cluster.of("AB")
    const C = await addLearner(cluster, "C")
    cluster.B.crash()
    cluster.A.propose("x")
    await cluster.run(3000)
    expect(cluster.A.texts).toEqual([])
    expect(C.status).toMatchObject({ role: "follower", leader: undefined })
  })

  it("a learner that has not heard of its promotion still votes", async () => {
    const cluster = await Cluster.of("AB")
    const C = await addLearner(cluster, "C")
    cluster.isolate("C")
    expect(await change(cluster.A, "promote", "C")).toBe("ok")
    cluster.A.crash()
    cluster.heal()
    await cluster.converge()
    expect(C.status.members).toEqual(voters(..."ABC"))
  })

  it("promotes only a learner that has caught up", async () => {
    const cluster = await Cluster.of("A")
    const { A } = cluster
    await change(A, "add", "B")
    expect(check(A, "promote", "B")).toBe("NotCaughtUp")
    const B = await addLearner(cluster, "B")
    expect(check(A, "promote", "B")).toBe("ok")
    B.stalled = true
    await A.write("x")
    await cluster.run(200)
    expect(A.status.peers).toMatchObject([{ active: true, caughtUp: false }])
    expect(await change(A, "promote", "B")).toBe("NotCaughtUp")
  })

  it("allows one change at a time, and none before the leader's own commit", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    const first = A.raft.change({ type: "add", id: "D" })
    expect(check(A, "add", "E")).toBe("ChangeInProgress")
    await cluster.finish(first)
    await cluster.run(10)
    A.crash()
    await cluster.elect("B", ({ role }) => role === "leader")
    C.stalled = true
    await cluster.run(200)
    expect(check(B, "add", "E")).toBe("ChangeInProgress")
  })

  it("refuses what would leave no active majority, or no voter", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    C.crash()
    await cluster.run(600)
    expect([..."ABX"].map((id) => check(A, "remove", id))).toEqual([
      "WouldLoseQuorum",
      "WouldLoseQuorum",
      "UnknownMember",
    ])
    expect(check(B, "remove", "C")).toBe("NotLeader")
    expect([await change(A, "remove", "C"), await change(A, "demote", "B")]).toEqual(["ok", "ok"])
    expect(await change(A, "demote", "A")).toBe("WouldLoseQuorum")
  })

  it("accepts a repeated change without writing", async () => {
    const { A } = await Cluster.of("ABC")
    const { lastIndex } = A.status
    expect([await change(A, "add", "B"), await change(A, "promote", "B")]).toEqual(["ok", "ok"])
    expect(A.status).toMatchObject({ lastIndex, members: voters(..."ABC") })
  })

  it("a leader asked to remove itself hands over, and then learns of its removal", async () => {
    const cluster = await Cluster.of("AB")
    const { A, B } = cluster
    expect([check(A, "remove", "A"), await change(A, "remove", "A")]).toEqual(["ok", "NotLeader"])
    await cluster.until(() => B.status.leading)
    expect(await change(B, "remove", "A")).toBe("ok")
    await cluster.run(10)
    cluster.sent = []
    await cluster.run(3000)
    expect([A.status.members, cluster.sent]).toEqual([voters("B"), []])
  })

  it("a voter removed behind its back disturbs nobody", async () => {
    const cluster = await Cluster.of("ABC")
    const { term } = cluster.A.status
    cluster.isolate("C")
    await change(cluster.A, "remove", "C")
    cluster.heal()
    await cluster.run(3000)
    expect(cluster.A.status).toMatchObject({ term, leading: true })
  })

  it("undoes a change that is truncated", async () => {
    const cluster = await Cluster.of("ABC")
    const { A } = cluster
    cluster.isolate("A")
    expect(await change(A, "remove", "C")).toBe("NotLeader")
    expect(A.status.members).toEqual(voters(..."AB"))
    await cluster.until(() => cluster.leader)
    cluster.heal()
    await cluster.converge()
    expect(A.status.members).toEqual(voters(..."ABC"))
  })

  it("a voter that alone holds its own removal leads until that commits", async () => {
    const cluster = await Cluster.of("ABCD")
    const { A, D } = cluster
    cluster.isolate("AD")
    A.raft.change({ type: "remove", id: "D" })
    await cluster.run(10)
    A.crash()
    cluster.heal()
    await cluster.converge()
    expect(cluster.leader.status.members).toEqual(voters(..."ABC"))
    expect(D.machine.statuses.filter(({ role }) => role === "leader").map(({ leading }) => leading)).toEqual([false])
  })

  it("a learner that is needed as a voter, and has the longest log, leads until the others have it", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B } = cluster
    const D = await addLearner(cluster, "D")
    cluster.isolate("A")
    A.raft.change({ type: "promote", id: "D" })
    cluster.drop(({ from, to, type }) => from === "B" && to === "C" && type === "append")
    await cluster.elect("B", () => D.status.leader === "B" && D.status.lastIndex === A.status.lastIndex)
    B.crash()
    await cluster.until(() => A.status.role !== "leader")
    cluster.heal()
    await cluster.converge()
    expect(cluster.leader.status.members).toEqual([...voters(..."ABC"), { id: "D", role: "learner" }])
    expect(D.machine.statuses.filter(({ role }) => role === "leader").map(({ leading }) => leading)).toEqual([false])
  })

  it("shuts the members of another epoch out of a recovered group", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    await A.write("kept")
    for (const node of [B, C]) node.crash()
    const recovered = await cluster.add("B", voters("B"), { epoch: "two", snapshot: streamOf(A.machine.items) })
    await cluster.until(() => recovered.status.leading)
    await cluster.run(2000)
    expect(recovered.status).toMatchObject({ leading: true, members: voters("B") })
    expect(recovered.texts).toEqual(["kept"])
    expect(A.status.leader).toBeUndefined()
  })
})
