import type { Entry } from "../../domain/entry.ts"
import type { HistoryStore, StoredBatch } from "../ports/history.ts"
import type { Cancel, Time } from "../ports/time.ts"
import { type Batch, entriesOf, isIntact, openBatch } from "./batch.ts"

const FLUSH_BYTES = 1024 * 1024
const FLUSH_AFTER_MS = 1_000

/** Past this many unwanted entries, it is cheaper to seek than to read on. */
const SEEK_BEYOND = 100

/**
 * The committed batches that are kept. It is written lazily: Raft's log has the recent ones, and is trimmed only
 * after a `flush`. A snapshot from the leader leaves a gap, which `fill` closes.
 */
export class History {
  /** There is no gap up to here. */
  completeThrough: number
  /** The unbroken run of batches that this server has itself applied last. */
  private run = { first: 0, last: -1 }
  private unwritten: StoredBatch[] = []
  private unwrittenBytes = 0
  private writing: Promise<void> = Promise.resolve()
  private cancelFlush: Cancel | undefined

  constructor(
    private readonly store: HistoryStore["Service"],
    private readonly time: Time["Service"],
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.completeThrough = store.completeThrough
  }

  append(batch: StoredBatch): void {
    this.run = { first: batch.first === this.run.last + 1 ? this.run.first : batch.first, last: batch.last }
    this.fill(batch)
  }

  fill(batch: StoredBatch): void {
    if (batch.last <= this.completeThrough) return
    if (batch.first === this.completeThrough + 1) this.completeThrough = batch.last
    this.joinRun()
    this.unwritten.push(batch)
    this.unwrittenBytes += batch.bytes.length
    const flush = (): void => void this.flush().catch(this.onFailure)
    if (this.unwrittenBytes >= FLUSH_BYTES) flush()
    else this.cancelFlush ??= this.time.after(FLUSH_AFTER_MS, flush)
  }

  /** Resolves once all that was given so far is on disk. */
  flush(): Promise<void> {
    const { unwritten, completeThrough } = this
    this.cancelFlush?.()
    this.cancelFlush = undefined
    this.unwritten = []
    this.unwrittenBytes = 0
    if (unwritten.length > 0) this.writing = this.writing.then(() => this.store.write(unwritten, completeThrough))
    return this.writing
  }

  /** Resolves once the writes that have begun are done. */
  settled(): Promise<void> {
    return this.writing
  }

  /** The batches that hold entries `from` to `through`. It stops early at a gap. */
  async *batches(from: number, through: number): AsyncGenerator<Batch> {
    await this.flush()
    let next = from
    if (next > through) return
    for await (const bytes of this.store.read(from)) {
      const batch = openBatch(bytes)
      if (batch.first > next) return
      yield batch
      next = batch.last + 1
      if (next > through) return
    }
  }

  /** The entries `from` to `through`, a batch at a time. It stops early at one that is missing or changed. */
  async *runs(from: number, through: number): AsyncGenerator<readonly Entry[]> {
    for await (const batch of this.batches(from, through)) {
      if (!isIntact(batch)) return
      yield entriesOf(batch).filter(({ index }) => index >= from && index <= through)
    }
  }

  /** The entries with these rising indexes, a batch at a time. It stops early at one that is missing or changed. */
  async *pick(indexes: readonly number[]): AsyncGenerator<readonly Entry[]> {
    let at = 0
    const wanted = (): number => indexes[at] ?? Number.POSITIVE_INFINITY
    for (let before = -1; at < indexes.length && at > before; ) {
      before = at
      for await (const batch of this.batches(wanted(), Number.POSITIVE_INFINITY)) {
        if (wanted() > batch.last) continue
        if (!isIntact(batch)) return
        const entries = entriesOf(batch)
        const picked: Entry[] = []
        for (; wanted() <= batch.last; at++) picked.push(entries[wanted() - batch.first] as Entry)
        yield picked
        if (wanted() > batch.last + SEEK_BEYOND) break
      }
    }
  }

  /** Lets go of the entries up to `index`, whether or not they were ever here. */
  async trim(index: number): Promise<void> {
    this.completeThrough = Math.max(this.completeThrough, index)
    this.joinRun()
    const { completeThrough } = this
    this.writing = this.flush().then(() => this.store.write([], completeThrough))
    await this.writing
    await this.store.trim(index)
  }

  private joinRun(): void {
    if (this.completeThrough + 1 >= this.run.first) this.completeThrough = Math.max(this.completeThrough, this.run.last)
  }
}
