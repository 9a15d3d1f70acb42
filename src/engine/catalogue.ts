import { crc32 } from "node:zlib"
import type { Filter } from "../../domain/history/model.ts"
import { type Segment, SegmentWriter, wordsIn, wordsSought } from "../../projections/history/segment.ts"
import type { Shelf } from "../ports/history.ts"
import type { Applied } from "./ledger.ts"
import { Drawer, END } from "./shelf.ts"

/** How much has been indexed since the first entry. Only differences mean anything. */
export interface Totals {
  /** Entries or changes, whichever a batch has more of: what it costs to replay. */
  readonly work: number
  readonly bytes: number
}

/** Tells whether a segment is worth reading. */
interface Sieve {
  readonly first: number
  readonly last: number
  /** The CRC-32 of each of its words, as 32-bit integers. */
  readonly words: Uint8Array
  readonly totals: Totals
}

/** Small enough that encoding or decoding one never delays a heartbeat. */
const SEGMENT_WORK = 2_048

/** Finds entries without reading the log. The newest segment is in memory, and is built again after a restart. */
export class Catalogue {
  totals: Totals = { work: 0, bytes: 0 }
  private writer = new SegmentWriter(1)
  private workWhenSealed = 0
  private readonly unsaved = new Set<Segment>()
  private readonly segments: Drawer<Segment>
  private readonly sieves: Drawer<Sieve>

  constructor(private readonly shelf: Shelf) {
    this.segments = new Drawer(shelf, "segment")
    this.sieves = new Drawer(shelf, "sieve")
  }

  async open(): Promise<void> {
    const sieve = await this.sieves.last()
    this.totals = sieve?.totals ?? this.totals
    this.startAfter(sieve?.last ?? 0)
  }

  /** The last entry that it has. */
  get through(): number {
    return this.writer.segment.last
  }

  get isFull(): boolean {
    return this.totals.work - this.workWhenSealed >= SEGMENT_WORK
  }

  add({ batch, entries, changes, edition }: Applied): void {
    this.writer.add(entries, changes, edition.state)
    const { work, bytes } = this.totals
    this.totals = { work: work + Math.max(entries.length, changes.length), bytes: bytes + batch.bytes.length }
  }

  /** Closes the segment at once, and gives the work of saving it. */
  seal(): () => Promise<void> {
    const { segment } = this.writer
    const { first, last } = segment
    const record = this.segments.record(last, segment)
    const words = new Uint8Array(Uint32Array.from(wordsIn(segment), (word) => crc32(word)).buffer)
    const totals = { ...this.totals, bytes: this.totals.bytes + record[1].length + words.length }
    this.totals = totals
    this.unsaved.add(segment)
    this.startAfter(last)
    return async () => {
      await this.shelf.put([record, this.sieves.record(last, { first, last, words, totals })])
      this.unsaved.delete(segment)
    }
  }

  /** The segments that may have a match of any of the filters among the entries `from` to `through`. */
  async *search(filters: readonly Filter[], from: number, through: number, reverse = false): AsyncGenerator<Segment> {
    const inMemory = [...this.unsaved, this.writer.segment]
    const savedThrough = (inMemory[0]?.first ?? 1) - 1
    const recent = inMemory.filter(({ first, last }) => last >= from && first <= through)
    if (reverse) yield* recent.toReversed()
    yield* this.saved(filters, from, Math.min(through, savedThrough), reverse)
    if (!reverse) yield* recent
  }

  /** Forgets the entries up to `index`, which ends a segment or lies beyond them all. */
  async trim(index: number): Promise<void> {
    if (this.through < index) this.startAfter(index)
    // The last sieve has the totals, so it stays.
    await this.sieves.clearBefore(index)
    await this.segments.clearBefore(index + 1)
  }

  private async *saved(
    filters: readonly Filter[],
    from: number,
    through: number,
    reverse: boolean,
  ): AsyncGenerator<Segment> {
    if (from > through) return
    const sought = filters.map((filter) => wordsSought(filter).map((word) => crc32(word)))
    let end = through
    for await (const { last } of this.sieves.scan(through, END)) {
      end = last
      break
    }
    for await (const sieve of this.sieves.scan(from, end, reverse)) {
      const words = new Uint32Array(Uint8Array.from(sieve.words).buffer)
      if (sought.some((all) => all.every((word) => words.includes(word))))
        yield* this.segments.scan(sieve.last, sieve.last)
    }
  }

  private startAfter(index: number): void {
    this.writer = new SegmentWriter(index + 1)
    this.workWhenSealed = this.totals.work
  }
}
