import pLimit from "p-limit"
import { sleep, type Time } from "../../ports/time.ts"

/** While others write, bulk work rests this many times as long as it has worked. */
const REST_FACTOR = 4
const LONGEST_REST_MS = 2_000
/** How long after another's entry the cluster counts as busy. */
const BUSY_MS = 1_000
const SLICE_MS = 10

/** Lets bulk work have an idle cluster to itself, and only a fifth of the time of one that others write to. */
export class Pace {
  private readonly inTurn = pLimit(1)
  private ownEntries = 0
  private others = { entries: 0, lookedAt: Number.NEGATIVE_INFINITY, wroteAt: Number.NEGATIVE_INFINITY }

  constructor(
    private readonly time: Time["Service"],
    private readonly lastIndex: () => number,
  ) {}

  /** An entry is about to be written for the bulk work itself. */
  expectEntry(): void {
    // A look at the start of an upload lets its first chunks see whether others write.
    this.isBusy()
    this.ownEntries += 1
  }

  run<Value>(work: () => Promise<Value>): Promise<Value> {
    if (!this.isBusy()) return work()
    return this.inTurn(async () => {
      const startedAt = this.time.monotonic()
      const value = await work()
      await this.rest(startedAt)
      return value
    })
  }

  /** What the reader does with each piece counts as work too. */
  async *over<Piece>(pieces: AsyncIterable<Piece>): AsyncGenerator<Piece> {
    let startedAt = this.time.monotonic()
    for await (const piece of pieces) {
      yield piece
      if (this.time.monotonic() - startedAt < SLICE_MS) continue
      await this.rest(startedAt)
      startedAt = this.time.monotonic()
    }
  }

  private async rest(startedAt: number): Promise<void> {
    const workedMs = this.time.monotonic() - startedAt
    if (this.isBusy()) await sleep(this.time, Math.min(REST_FACTOR * workedMs, LONGEST_REST_MS))
    else await new Promise<void>((resolve) => this.time.soon(resolve))
  }

  private isBusy(): boolean {
    const [now, entries] = [this.time.monotonic(), this.lastIndex() - this.ownEntries]
    const { others } = this
    // What was written since a look long ago says nothing about the present.
    const isNews = entries > others.entries && now - others.lookedAt < BUSY_MS + LONGEST_REST_MS
    this.others = { entries: Math.max(entries, others.entries), lookedAt: now, wroteAt: isNews ? now : others.wroteAt }
    return now - this.others.wroteAt < BUSY_MS
  }
}
