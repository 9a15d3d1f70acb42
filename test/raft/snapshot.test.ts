import { describe, expect, it } from "vitest"
import { collect } from "../support/collect.ts"
import { Cluster, KiB, MiB, watch } from "./cluster.ts"
import { bytes, ListMachine, streamOf, voters } from "./machine.ts"

const bulk = (count) => Array.from({ length: count }, (_, number) => Buffer.alloc(600 * KiB, `item ${number}`))
const piecesTo = (cluster, id) => cluster.sent.filter(({ to, piece }) => to === id && piece !== undefined)

/** C is cut off, and has missed more than the others keep behind their snapshots. */
async function leftBehind(seed = 1) {
  const cluster = await Cluster.of("ABC", seed)
  cluster.isolate("C")
  await cluster.run(11_000)
  await cluster.A.write(...bulk(20), "", "small")
  await cluster.run(10)
  await cluster.finish(Promise.all([cluster.A.snapshot(), cluster.B.snapshot()]))
  cluster.heal()
  return cluster
}

describe("snapshots", () => {
  it("replace the log on disk, with the members as of their index", async () => {
    const cluster = await Cluster.of("A")
    const { A } = cluster
    await A.write("one")
    const index = A.status.applied
    await cluster.finish(A.raft.change({ type: "add", id: "B" }))
    const saving = A.raft.snapshot(index, streamOf([bytes("one")]))
    await A.write("two")
    await cluster.finish(saving)
    const { head, records } = await A.disk.load()
    expect(head.checkpoint).toEqual({ index, term: A.status.term, members: voters("A") })
    expect(records.map(({ kind }) => kind)).toEqual(["members", "data"])
    await A.restart()
    await cluster.until(() => A.status.leading)
    expect([A.texts, A.machine.restores, A.status.members.length]).toEqual([["one", "two"], 1, 2])
  })

  it("are refused for a record that has not been applied", async () => {
    const { A } = await Cluster.of("A")
    await expect(A.raft.snapshot(A.propose("x").index, streamOf([]))).rejects.toThrow("has not been applied")
  })

  it("can found a group", async () => {
    const cluster = new Cluster()
    const A = await cluster.add("A", voters("A"), { snapshot: streamOf([bytes("restored")]) })
    await cluster.add("B")
    await cluster.until(() => A.status.leading)
    await cluster.finish(A.raft.change({ type: "add", id: "B" }))
    expect(await cluster.converge()).toEqual(["restored"])
  })

  it("are not sent to a follower that is only a little behind", async () => {
    const cluster = await Cluster.of("ABC")
    cluster.isolate("C")
    await cluster.run(11_000)
    await cluster.A.write("missed")
    await cluster.finish(cluster.A.snapshot())
    cluster.heal()
    await cluster.converge()
    expect(cluster.C.machine.restores).toBe(0)
  })

  it("catch up a follower, each piece once, and streaming resumes without another write", async () => {
    const cluster = await leftBehind()
    const { A, C } = cluster
    await cluster.converge()
    const pieces = piecesTo(cluster, "C").map(({ piece }) => piece)
    expect(pieces).toEqual([...pieces.keys()])
    expect(C.machine.items.map(({ length }) => length)).toEqual(A.machine.items.map(({ length }) => length))
    await cluster.until(() => A.status.peers.every(({ match }) => match === A.status.lastIndex), 100)
    await C.restart()
    expect(C.machine.items).toHaveLength(22)
  })

  it.each([1, 2, 3])("survive loss, duplication and reordering (seed %i)", async (seed) => {
    const cluster = await leftBehind(seed)
    const { random } = cluster
    cluster.delays = ({ from, to }) =>
      [from, to].includes("C") ? [random() * 40, random() * 40].filter(() => random() < 0.5) : [1]
    await cluster.converge()
    expect(cluster.C.machine.restores).toBe(1)
  })

  it("are sent no faster than they are acknowledged", async () => {
    const cluster = await leftBehind()
    cluster.drop(({ type }) => type === "receipt")
    await cluster.run(3000)
    expect(piecesTo(cluster, "C")).toHaveLength(8)
    cluster.heal()
    await cluster.converge()
  })

  it("survive a newer snapshot on the leader, which keeps the records that come next", async () => {
    const cluster = await leftBehind()
    const { A, C } = cluster
    const first = A.status.snapshotIndex
    cluster.drop(({ piece }) => piece > 10)
    await cluster.until(() => piecesTo(cluster, "C").length > 10)
    await A.write(...bulk(30))
    await cluster.finish(A.snapshot())
    await cluster.run(500)
    cluster.heal()
    await cluster.converge()
    expect([C.machine.restores, C.status.snapshotIndex]).toEqual([1, first])
    await cluster.run(100)
    await expect(collect(A.disk.readSnapshot(first))).rejects.toMatchObject({ reason: "Damaged" })
  })

  it.each(["A", "C"])("start again when %s restarts half way", async (id) => {
    const cluster = await leftBehind()
    await cluster.until(() => piecesTo(cluster, "C").length > 20)
    await cluster[id].restart()
    await cluster.until(() => cluster.C.machine.restores === 1, 2000)
    await cluster.converge()
  })

  it("leave a member able to restart after a crash at any moment of the install", async () => {
    for (let ms = 0; ms < 14; ms++) {
      const cluster = new Cluster()
      const A = await cluster.add("A", voters("A"), { snapshot: streamOf([bytes("state")]) })
      const B = await cluster.add("B")
      await cluster.until(() => A.status.leading)
      A.raft.change({ type: "add", id: "B" })
      await cluster.run(ms)
      await B.restart()
      expect(await cluster.converge()).toEqual(["state"])
    }
  })

  it("are not acknowledged until the write that names them is synced", async () => {
    const cluster = await leftBehind()
    const { A, C } = cluster
    await cluster.until(() => C.status.snapshotIndex > 0)
    C.stalled = true
    await cluster.run(500)
    expect(A.status.peers.find(({ id }) => id === "C").match).toBeLessThan(A.status.snapshotIndex)
  })

  it("of a follower are ignored once the leader's has overtaken them", async () => {
    const cluster = await leftBehind()
    const { A, C } = cluster
    let release = (_chunk) => {}
    const gate = new Promise((resolve) => {
      release = resolve
    })
    async function* slow() {
      yield await gate
    }
    const saving = C.raft.snapshot(C.status.applied, slow())
    await cluster.converge()
    release(bytes("stale"))
    await cluster.finish(saving)
    expect(C.status.snapshotIndex).toBe(A.status.snapshotIndex)
    await C.restart()
    expect(C.status.snapshotIndex).toBe(A.status.snapshotIndex)
    await cluster.converge()
  })

  it("hold back records, and acknowledgements beyond the backlog, while the machine restores", async () => {
    const cluster = await leftBehind()
    const { A, C } = cluster
    let restored = false
    C.machine.restore = async (chunks) => {
      while (!restored) await new Promise((resolve) => cluster.schedule(10, resolve))
      await ListMachine.prototype.restore.call(C.machine, chunks)
    }
    await cluster.until(() => C.status.snapshotIndex > 0)
    const [item] = bulk(1)
    for (let count = 0; count < 130; count++) await A.write(item)
    await cluster.run(500)
    expect(C.machine.items).toHaveLength(0)
    expect((C.status.lastIndex - C.status.snapshotIndex) * item.length).toBeLessThan(70 * MiB)
    restored = true
    await cluster.converge()
  })

  it("do not hold up a stop", async () => {
    const cluster = await leftBehind()
    const { A, B, C } = cluster
    await cluster.until(() => piecesTo(cluster, "C").length > 20)
    await A.write("more")
    async function* endless() {
      for (;;) yield await new Promise((resolve) => cluster.schedule(1, () => resolve(bytes("x"))))
    }
    const saving = watch(A.raft.snapshot(A.status.applied, endless()))
    await cluster.finish(Promise.all([A, B, C].map(({ raft }) => raft.stop())), 100)
    expect(saving).toEqual({ settled: true, value: undefined })
  })
})
