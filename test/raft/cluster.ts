import { setImmediate as microtasksDone } from "node:timers/promises"
import * as Result from "effect/Result"
import { expect } from "vitest"
import { decode } from "../../raft/codec.ts"
import { initialise, memoryStore, StorageError, startRaft } from "../../raft/index.ts"
import { seeded } from "../support/seeded.ts"
import { bytes, ListMachine, streamOf, voters } from "./machine.ts"

export const KiB = 1024
export const MiB = 1024 * KiB

/** A member's machine room. Its `disk` holds only what was synced, and so is what survives a crash. */
class Node {
  disk = memoryStore()
  /** While true, writes do not complete. */
  stalled = false
  full = false
  syncMs = 1
  writes = 0
  /** While true, no task of the member runs and no message is read. */
  frozen = false
  timing = {}
  life = undefined

  constructor(cluster, id) {
    this.cluster = cluster
    this.id = id
  }

  get status() {
    return this.raft.status()
  }

  get texts() {
    return this.machine.texts
  }

  async start(machine = new ListMachine()) {
    const { cluster, disk, id, timing } = this
    const life = {}
    this.life = life
    this.machine = machine
    const after = (ms, task, blocked = () => this.frozen) => {
      let cancelled = false
      const run = () => {
        if (cancelled || this.life !== life) return
        if (blocked()) cluster.schedule(5, run)
        else task()
      }
      cluster.schedule(ms, run)
      return () => {
        cancelled = true
      }
    }
    const synced = async () => {
      await new Promise((resolve) => after(this.syncMs, resolve, () => this.stalled || this.frozen))
      if (this.full) throw new StorageError("Failed", "No space left")
    }
    const store = {
      ...disk,
      write: async (batch) => {
        this.writes++
        await synced()
        await disk.write(batch)
      },
      saveSnapshot: (index, chunks) =>
        disk.saveSnapshot(
          index,
          (async function* () {
            yield* chunks
            await synced()
          })(),
        ),
      // Looks the snapshot up for every chunk, so that dropping one in use is noticed.
      async *readSnapshot(index) {
        for await (const chunk of disk.readSnapshot(index)) {
          await disk.readSnapshot(index).next()
          yield chunk
        }
      },
    }
    const transport = {
      send: (to, data) => this.life === life && cluster.post(id, to, data),
      listen: (receive) => {
        this.receive = (data) => (this.frozen ? after(0, () => receive(data)) : this.life === life && receive(data))
        return () => {}
      },
    }
    const clock = { monotonic: () => cluster.now, after, soon: (task) => after(0, task) }
    this.raft = await cluster.finish(
      startRaft({ id, store, transport, clock, random: cluster.random, machine, timing }),
    )
  }

  crash() {
    this.life = undefined
    this.stalled = this.frozen = false
  }

  async restart() {
    this.crash()
    await this.start()
  }

  propose(data) {
    return Result.getOrThrow(this.raft.propose(typeof data === "string" ? bytes(data) : data))
  }

  /** Proposes, and waits until this member has applied it. */
  async write(...items) {
    const { index } = items.map((item) => this.propose(item)).at(-1)
    await this.cluster.until(() => this.status.applied >= index)
  }

  snapshot() {
    return this.raft.snapshot(this.status.applied, streamOf([...this.machine.items]))
  }
}

/** Members running the shipped driver on a fake clock, network and disk. Checks safety after every step. */
export class Cluster {
  now = 0
  nodes = {}
  /** Every message sent, without its payload. */
  sent = []
  /** Messages for which any of these is true are lost. */
  filters = []
  /** When each copy of a message arrives. */
  delays = (_packet) => [1]
  #tasks = []
  #leaders = new Map()
  #applied = new Map()
  #checked = new WeakMap()

  constructor(seed = 1) {
    this.random = seeded(seed)
  }

  /** Voters named by letters, with A leading and everything applied. */
  static async of(letters, seed = 1) {
    const cluster = new Cluster(seed)
    for (const id of letters) await cluster.add(id, voters(...letters))
    await cluster.elect("A")
    await cluster.run(100)
    return Object.assign(cluster, cluster.nodes)
  }

  get running() {
    return Object.values(this.nodes).filter((node) => node.life && node.raft)
  }

  get leader() {
    return this.running.filter(({ status }) => status.leading).sort((a, b) => b.status.term - a.status.term)[0]
  }

  async add(id, members = [], founding = {}) {
    const node = new Node(this, id)
    this.nodes[id] = node
    node.epoch = founding.epoch ?? "one"
    Result.getOrThrow(await initialise(node.disk, { epoch: node.epoch, members, ...founding }))
    await node.start()
    return node
  }

  schedule(ms, task) {
    const at = this.now + ms
    this.#tasks.splice(this.#tasks.findLastIndex((other) => other.at <= at) + 1, 0, { at, task })
  }

  post(from, to, data) {
    if (data.length >= 900 * KiB) throw new Error(`A message of ${data.length} bytes is too large`)
    const { term, message } = decode(data)
    const { records, piece, ...rest } = message
    const packet = { ...rest, from, to, term, size: data.length, records: records?.length, piece: piece?.number }
    this.sent.push(packet)
    if (this.filters.some((filter) => filter(packet))) return
    for (const ms of this.delays(packet)) this.schedule(ms, () => this.nodes[to]?.receive?.(data))
  }

  /** Returns a function that lifts this filter again. */
  drop(filter) {
    this.filters.push(filter)
    return () => {
      this.filters = this.filters.filter((other) => other !== filter)
    }
  }

  /** Cuts these members off from all the others. */
  isolate(letters) {
    return this.drop(({ from, to }) => letters.includes(from) !== letters.includes(to))
  }

  heal() {
    this.filters = []
  }

  /** Lets nobody else ask for votes until this member has the role. */
  async elect(id, done = (status) => status.leading) {
    const lift = this.drop(({ from, type }) => type === "preVote" && from !== id)
    await this.until(() => done(this.nodes[id].status))
    lift()
  }

  async until(probe, limitMs = 60_000) {
    const deadline = this.now + limitMs
    await microtasksDone()
    while (!probe()) {
      const next = this.#tasks.shift()
      if (!next || next.at > deadline) throw new Error(`Not within ${limitMs} simulated ms: ${probe}`)
      this.now = next.at
      next.task()
      await microtasksDone()
      this.#checkSafety()
    }
    return probe()
  }

  run(ms) {
    return this.finish(new Promise((resolve) => this.schedule(ms, resolve)), ms)
  }

  async finish(promise, limitMs = undefined) {
    const watched = watch(promise)
    await this.until(() => watched.settled, limitMs)
    return promise
  }

  /** Waits until every running member of the leader's group has applied its whole log, and gives their state. */
  async converge() {
    const group = () => this.running.filter(({ id }) => this.leader.status.members.some((member) => member.id === id))
    await this.until(
      () => this.leader && group().every(({ status }) => status.applied === this.leader.status.lastIndex),
    )
    const state = Buffer.concat(this.leader.machine.items)
    for (const { machine } of group()) {
      expect(machine.items.length).toBe(this.leader.machine.items.length)
      expect(Buffer.concat(machine.items).equals(state)).toBe(true)
    }
    return state.length < 64 * KiB ? this.leader.texts : undefined
  }

  #checkSafety() {
    const agree = (seen, key, value, what) => {
      if ((seen.get(key) ?? value) !== value) throw new Error(`${what} ${key}: ${seen.get(key)} and ${value}`)
      seen.set(key, value)
    }
    for (const { id, epoch, status, machine, full } of this.running) {
      if (machine.failure && !full && !machine.mayFail) throw machine.failure
      if (status.role === "leader") agree(this.#leaders, `${status.term} of ${epoch}`, id, "Two leaders in term")
      for (const { index, term } of machine.records.slice(this.#checked.get(machine))) {
        agree(this.#applied, `${index} of ${epoch}`, term, "Two terms applied at index")
      }
      this.#checked.set(machine, machine.records.length)
    }
  }
}

export function watch(promise) {
  const watched = { settled: false, value: undefined }
  const settle = (value) => Object.assign(watched, { settled: true, value })
  promise.then(settle, settle)
  return watched
}
