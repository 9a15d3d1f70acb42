import { initialise, memoryStore } from "../../raft/index.ts"
import { memoryShelf } from "../support/shelf.ts"

export const EPOCH = "first"

const HANG_POLL_MS = 20

/** One Raft member's log and history. It holds only what was synced, and so is what survives a crash. */
export class Disk {
  maxSyncMs = 2
  hangsUntil = 0
  /** Raft's head, and the records after its checkpoint. */
  log = undefined
  /** Batches by their first index. */
  history = new Map()
  completeThrough = 0
  shelf = new Map()
  #store = memoryStore()
  #writers = new Set()

  /** `onWrite` is given the log as it was, each time that it changes. */
  constructor(world, memberId, onWrite) {
    this.world = world
    this.memberId = memberId
    this.onWrite = onWrite
  }

  async format(members) {
    await initialise(this.#store, { epoch: EPOCH, members })
    await this.#noteWrite()
  }

  get last() {
    return this.log.records.at(-1) ?? this.log.head.checkpoint
  }

  get membership() {
    return this.log.records.findLast(({ kind }) => kind === "members") ?? this.log.head.checkpoint
  }

  termAt(index) {
    const { checkpoint } = this.log.head
    return index === checkpoint.index ? checkpoint.term : this.log.records[index - checkpoint.index - 1]?.term
  }

  holds({ index, term }) {
    return index < this.log.head.checkpoint.index || this.termAt(index) === term
  }

  isWritingFor(process) {
    return [...this.#writers].some((writer) => writer.process === process)
  }

  raftStore(process) {
    const store = this.#store
    return {
      ...store,
      write: (batch) => this.#sync(process, () => store.write(batch).then(() => this.#noteWrite())),
      async *readSnapshot(index) {
        for await (const chunk of store.readSnapshot(index)) {
          await process.sleep(1)
          yield chunk
        }
      },
      saveSnapshot: async (index, chunks) => {
        const whole = []
        for await (const chunk of chunks) whole.push(chunk)
        await this.#sync(process, () => store.saveSnapshot(index, whole))
      },
    }
  }

  historyStore(process) {
    const { history, world } = this
    return {
      completeThrough: this.completeThrough,
      write: (batches, completeThrough) =>
        this.#sync(process, () => {
          const newest = Math.max(0, ...history.keys())
          if (batches.some(({ first }) => first < newest && !history.has(first))) world.count("history backfilled")
          for (const batch of batches) history.set(batch.first, batch)
          this.completeThrough = completeThrough
        }),
      async *read(from) {
        const found = [...history.values()].filter(({ last }) => last >= from).sort((a, b) => a.first - b.first)
        await process.sleep(1)
        for (const { bytes } of found) yield bytes
      },
      trim: (through) =>
        this.#sync(process, () => {
          for (const { first, last } of history.values()) if (last <= through) history.delete(first)
        }),
      shelf: memoryShelf(this.shelf, (land) => this.#sync(process, land)),
    }
  }

  /** A crash before the write lands loses it. One just after keeps a write that was never confirmed. */
  async #sync(process, land) {
    const writer = { process }
    this.#writers.add(writer)
    await process.sleep(this.world.between(1, this.maxSyncMs))
    while (this.world.now < this.hangsUntil) await process.sleep(HANG_POLL_MS)
    await land()
    this.#writers.delete(writer)
    await process.sleep(1)
  }

  async #noteWrite() {
    const before = this.log
    this.log = await this.#store.load()
    this.onWrite(this, before)
  }
}
