import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Result from "effect/Result"
import { connect } from "nats"
import { expect, it, onTestFinished } from "vitest"
import { initialise, natsTransport, openLevelStore, startRaft } from "../../raft/index.ts"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"
import { bytes, ListMachine, streamOf, text, voters } from "./machine.ts"

const MiB = 1024 * 1024

const clock = {
  monotonic: () => performance.now(),
  soon: (task) => void setImmediate(task),
  after(ms, task) {
    const timer = setTimeout(task, ms)
    return () => clearTimeout(timer)
  },
}

async function scratch() {
  const folder = await mkdtemp(join(tmpdir(), "raft-nats-"))
  onTestFinished(() => rm(folder, { recursive: true }))
  return folder
}

async function natsServer(wanted = -1) {
  const folder = await scratch()
  const child = spawn("nats-server", ["-a", "127.0.0.1", "-p", String(wanted), "--ports_file_dir", folder], {
    stdio: "ignore",
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  })
  const exited = once(child, "exit")
  const kill = () => child.kill("SIGKILL") && exited
  onTestFinished(kill)
  const port = await until("NATS listens", async () => {
    const [name] = await readdir(folder)
    return new URL(JSON.parse(await readFile(join(folder, name), "utf8")).nats[0]).port
  })
  return { port, child, kill }
}

async function client({ port }) {
  const connection = await connect({ servers: `127.0.0.1:${port}`, maxReconnectAttempts: -1, reconnectTimeWait: 20 })
  onTestFinished(() => connection.close())
  return connection
}

async function listener(server, id) {
  const connection = await client(server)
  const received = []
  const stop = natsTransport(connection, id).listen((data) => received.push(data))
  await connection.flush()
  return { connection, received, stop }
}

async function member(server, id, members) {
  const store = Result.getOrThrow(await openLevelStore(await scratch()))
  Result.getOrThrow(await initialise(store, { epoch: "one", members }))
  const machine = new ListMachine()
  const transport = natsTransport(await client(server), id)
  const raft = await startRaft({ id, store, transport, clock, random: Math.random, machine })
  onTestFinished(() => raft.stop().then(() => store.close()))
  return { id, raft, machine }
}

describeWith(["nats-server"], "Raft over NATS", () => {
  it("delivers only to the addressee, with no reply subject, until it stops listening", async () => {
    const server = await natsServer()
    const [b, b2, sender] = [await listener(server, "B"), await listener(server, "B-2"), await client(server)]
    const seen = []
    sender.subscribe("raft.>", { callback: (_, { subject, reply }) => seen.push([subject, reply || undefined]) })
    const transport = natsTransport(sender, "A")
    transport.send("B", bytes("first"))
    await until("it arrives", () => b.received.length)
    b.stop()
    transport.send("B", bytes("unheard"))
    transport.send("B-2", bytes("last"))
    await until("the last arrives", () => b2.received.length && seen.length === 3)
    await b.connection.flush()
    expect([b.received.map(text), b2.received.map(text)]).toEqual([["first"], ["last"]])
    expect(seen).toEqual([
      ["raft.B", undefined],
      ["raft.B", undefined],
      ["raft.B-2", undefined],
    ])
  })

  it.each(["frozen", "killed"])("buffers a bounded amount while its server is %s, then resumes", async (fault) => {
    const server = await natsServer()
    const [b, sender] = [await listener(server, "B"), await client(server)]
    const transport = natsTransport(sender, "A")
    if (fault === "frozen") server.child.kill("SIGSTOP")
    else await server.kill()
    const payload = new Uint8Array(MiB / 2)
    for (let count = 0; count < 400; count++) transport.send("nobody", payload)
    expect(sender.stats().outBytes).toBeLessThan(34 * MiB)
    if (fault === "frozen") server.child.kill("SIGCONT")
    else await natsServer(server.port)
    await until("messages flow again", () => {
      transport.send("B", bytes("again"))
      return b.received.length
    })
  })

  it("drops what is sent on a closed connection", async () => {
    const connection = await client(await natsServer())
    const transport = natsTransport(connection, "A")
    const stop = transport.listen(() => {})
    await connection.close()
    expect(() => transport.send("B", bytes("late"))).not.toThrow()
    expect(stop).not.toThrow()
  })

  it("grows a group on LevelDB through a 100 MiB snapshot, and survives its leader", async () => {
    const server = await natsServer()
    const all = [await member(server, "A", voters("A")), await member(server, "B", []), await member(server, "C", [])]
    const [a, b, c] = all
    // A busy machine may hold an election at any point, so every step finds the leader anew.
    const onLeader = (what, act) =>
      until(what, async () => Result.isSuccess(await act(all.find(({ raft }) => raft.status().leading).raft)))
    const large = randomBytes(20 * MiB)
    for (let count = 1; count <= 5; count++) {
      await onLeader("a record is taken", (raft) => raft.propose(large))
      await until("it is applied", () => a.machine.items.length === count)
    }
    await a.raft.snapshot(a.raft.status().applied, streamOf([...a.machine.items]))
    for (const type of ["add", "promote"]) {
      for (const { id } of [b, c]) await onLeader(`${type} ${id}`, (raft) => raft.change({ type, id }))
    }
    await onLeader("a large record is replicated", async (raft) => {
      Result.getOrThrow(raft.propose(large))
      await until("B has it", () => b.machine.items.length >= 6, 20_000)
      return Result.void
    })
    await a.raft.stop()
    await until("a survivor has taken a write", () => {
      for (const { raft } of [b, c]) raft.propose(bytes("after"))
      return [b, c].every(({ machine }) => machine.items.at(-1)?.length === 5)
    })
    for (const { raft, machine } of [b, c]) {
      await until("a read succeeds", async () => Result.isSuccess(await raft.read()))
      expect(machine.restores).toBeGreaterThan(0)
      expect(machine.items.slice(0, 6).map((item) => large.equals(item))).toEqual(Array(6).fill(true))
    }
  })
})
