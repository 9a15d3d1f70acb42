import { describe, expect, it } from "vitest"
import { Cluster } from "./cluster.ts"
import { bytes, reasonOf, voters } from "./machine.ts"

describe("elections", () => {
  it("three fresh voters elect one leader, which commits an empty record", async () => {
    const cluster = new Cluster()
    for (const id of "ABC") await cluster.add(id, voters(..."ABC"))
    await cluster.converge()
    for (const { status, machine } of cluster.running) {
      expect(status.leader).toBe(cluster.leader.id)
      expect(machine.records.map(({ kind }) => kind)).toEqual(["members", "empty"])
    }
  })

  it("a sole voter leads without waiting for a timeout, but only once its vote is synced", async () => {
    const cluster = new Cluster()
    const A = await cluster.add("A", voters("A"))
    expect(A.machine.statuses).toEqual([])
    A.stalled = true
    await cluster.run(2000)
    expect(A.status.role).toBe("candidate")
    await A.restart()
    await cluster.until(() => A.status.leading, 10)
  })

  it("replaces a dead leader within 650 ms, and typically within 450", async () => {
    const outages = []
    for (let seed = 1; seed <= 60; seed++) {
      const cluster = await Cluster.of("ABC", seed)
      const killedAt = cluster.now
      cluster.A.crash()
      await cluster.until(() => cluster.leader)
      outages.push(cluster.now - killedAt)
    }
    outages.sort((a, b) => a - b)
    expect(outages[30]).toBeLessThan(450)
    expect(outages.at(-1)).toBeLessThan(650)
  })

  it("a leader that has excused itself is waited for, but only for as long as it asked", async () => {
    const cluster = await Cluster.of("ABC")
    const { term } = cluster.A.status
    void cluster.A.raft.excuse(3000)
    await cluster.run(100)
    cluster.isolate("A")
    await cluster.run(2800)
    expect(cluster.running.map(({ status }) => [status.term, status.leader])).toEqual(Array(3).fill([term, "A"]))
    await cluster.until(() => cluster.B.status.term > term, 1500)
  })

  it("an idle group holds no election and writes nothing", async () => {
    const cluster = await Cluster.of("ABC")
    const observe = () => cluster.running.map(({ writes, status }) => [writes, status.term])
    const before = observe()
    await cluster.run(10_000)
    expect(observe()).toEqual(before)
  })

  it("a member that was cut off disturbs no term", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, C } = cluster
    const { term } = A.status
    cluster.isolate("C")
    await cluster.run(3000)
    expect(C.status).toMatchObject({ term, leader: undefined })
    cluster.heal()
    await cluster.run(1000)
    expect(C.status).toMatchObject({ term, leader: "A", role: "follower" })
  })

  it("a member that sees its peer but not the leader cannot depose it", async () => {
    const cluster = await Cluster.of("ABC")
    const { term } = cluster.A.status
    cluster.drop(({ from, to }) => from === "A" && to === "C")
    await cluster.run(5000)
    expect(cluster.A.status).toMatchObject({ term, leading: true })
  })

  it("a stale log fails its pre-vote", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    const { term } = A.status
    cluster.isolate("C")
    await A.write("kept")
    A.crash()
    cluster.heal()
    const lift = cluster.drop(({ from, type }) => from === "B" && type === "preVote")
    await cluster.run(3000)
    expect([B.status.term, C.status.term]).toEqual([term, term])
    lift()
    expect(await cluster.converge()).toEqual(["kept"])
  })

  it("a leader that can send but not hear resigns, and the others move on", async () => {
    const cluster = await Cluster.of("ABC")
    cluster.drop(({ to }) => to === "A")
    await cluster.until(() => cluster.leader && cluster.leader !== cluster.A, 2500)
    expect(reasonOf(cluster.A.raft.propose(bytes("late")))).toBe("NotLeader")
  })

  it("a leader linked to only one of four followers does not block the majority", async () => {
    const cluster = await Cluster.of("ABCDE")
    cluster.E.crash()
    cluster.drop(({ from, to }) => [from, to].includes("A") && ![from, to].includes("B"))
    await cluster.until(() => cluster.leader && cluster.leader !== cluster.A, 3000)
    await cluster.leader.write("through")
  })

  it("a vote is granted only once synced, and is remembered after a crash", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    const term = A.status.term + 1
    A.crash()
    C.stalled = true
    await cluster.elect("B", () => C.status.term === term)
    await cluster.run(100)
    const grants = () => cluster.sent.filter((packet) => packet.type === "voteGranted" && packet.term === term)
    expect(grants()).toEqual([])
    C.stalled = false
    await cluster.until(() => grants().length > 0)
    await C.restart()
    expect((await C.disk.load()).head).toMatchObject({ term, vote: B.id })
  })

  it("a member whose term ran ahead is brought back", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, C } = cluster
    C.crash()
    const { head } = await C.disk.load()
    await C.disk.write({ head: { ...head, term: 40 }, records: [] })
    await A.write("missed")
    await C.start()
    expect(await cluster.converge()).toEqual(["missed"])
  })

  it("a follower that was stalled counts its stall as one tick", async () => {
    const cluster = await Cluster.of("ABC")
    cluster.C.frozen = true
    cluster.isolate("C")
    await cluster.run(5000)
    cluster.C.frozen = false
    await cluster.run(100)
    expect(cluster.C.status).toMatchObject({ role: "follower", leader: "A" })
  })

  it.each(["ABC", "B", "C"])("elects and keeps a leader when %s sync slower than a timeout", async (slow) => {
    const cluster = await Cluster.of("ABC")
    const { term } = cluster.A.status
    for (const id of slow) cluster[id].syncMs = 900
    await cluster.A.write("slow")
    expect(cluster.A.status.term).toBe(term)
    cluster.A.crash()
    await cluster.until(() => cluster.leader, 6000)
  })

  it("ignores another epoch, and bytes that are no message", async () => {
    const cluster = new Cluster()
    for (const id of "AB") await cluster.add(id, voters(..."ABC"))
    const C = await cluster.add("C", voters(..."ABC"), { epoch: "other" })
    for (const junk of [bytes(""), bytes("not a frame")]) C.receive(junk)
    await cluster.run(3000)
    expect(cluster.leader).toBeDefined()
    expect(C.status).toMatchObject({ term: 1, leader: undefined, lastIndex: 1 })
  })
})

describe("leadership transfer", () => {
  it("commits what was proposed, refuses more, and needs no timeout", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, C } = cluster
    A.propose("before")
    const transfer = A.raft.transfer("C")
    expect(reasonOf(A.raft.propose(bytes("during")))).toBe("NotLeader")
    expect(reasonOf(await cluster.finish(transfer, 30))).toBe("ok")
    expect(await cluster.converge()).toEqual(["before"])
    expect(cluster.leader).toBe(C)
  })

  it("picks the voter with the longest log", async () => {
    const cluster = await Cluster.of("ABC")
    cluster.B.stalled = true
    await cluster.A.write("ahead")
    await cluster.finish(cluster.A.raft.transfer())
    expect(cluster.A.status.leader).toBe("C")
  })

  it("hands over when its own disk hangs, and does not stand while it does", async () => {
    const cluster = await Cluster.of("ABC")
    const { A } = cluster
    A.stalled = true
    await A.write("on the others' disks")
    await cluster.run(2500)
    expect(cluster.leader).toBe(A)
    await cluster.until(() => cluster.leader && cluster.leader !== A, 1000)
    cluster.isolate("A")
    await cluster.run(2000)
    expect(A.status.role).toBe("follower")
  })

  it("keeps the lead when every disk hangs", async () => {
    const cluster = await Cluster.of("ABC")
    for (const node of cluster.running) node.stalled = true
    cluster.A.propose("pending")
    await cluster.run(10_000)
    expect(cluster.leader).toBe(cluster.A)
  })

  it("gives up on a successor that dies, and leads again with nothing left unapplied", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    const { term } = A.status
    A.stalled = B.stalled = true
    A.propose("pending")
    const transfer = A.raft.transfer("C")
    C.crash()
    expect(reasonOf(await cluster.finish(transfer, 1100))).toBe("TransferFailed")
    expect(A.status).toMatchObject({ role: "leader", leading: false })
    A.stalled = B.stalled = false
    await cluster.until(() => A.status.leading)
    expect([A.texts, A.status.term]).toEqual([["pending"], term])
  })

  it("refuses a stranger, a silent voter and a caller that does not lead", async () => {
    const cluster = await Cluster.of("ABC")
    const { A, B, C } = cluster
    C.crash()
    await cluster.run(600)
    const outcomes = await Promise.all([
      A.raft.transfer("X"),
      A.raft.transfer("C"),
      B.raft.transfer(),
      A.raft.transfer("A"),
    ])
    expect(outcomes.map(reasonOf)).toEqual(["UnknownMember", "TransferFailed", "NotLeader", "ok"])
  })
})
