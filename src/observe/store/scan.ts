import { setImmediate as yieldToOthers } from "node:timers/promises"
import type { Span } from "../../ports/logs.ts"
import type { Selection } from "../plan.ts"
import type { Fields } from "./fields.ts"
import { type Frame, framesIn } from "./frame.ts"
import { type Journal, readSegment, type Segment } from "./journal.ts"
import { type Labels, Sieve } from "./sieve.ts"
import type { LogStore } from "./store.ts"

/** Commands wait this long for a search, once for each turn of the event loop that they take. */
const SLICE_MS = 2
const BUFFER_BYTES = 1536 * 1024
const READ_AHEAD = 2

export interface Chosen {
  readonly journal: Journal
  readonly segment: Segment
  readonly labels: readonly (Labels | undefined)[]
}

/** Returns false if the rest of the segment is of no use. */
type Visit = (frame: Frame, line: number, labels: Labels, fields: Fields | undefined, journal: Journal) => boolean

/** One pass over the lines that a selection takes, in slices. Its owner may narrow `span` as it goes. */
export class Scan {
  span: Span
  private readonly sieve: Sieve
  private sliceEndsAt = performance.now() + SLICE_MS

  constructor(
    private readonly store: LogStore,
    node: string,
    selection: Selection,
    private readonly signal: AbortSignal,
    private readonly isBackward = false,
  ) {
    const { time, retentionMs } = store.options
    this.span = { from: Math.max(selection.from, time.now() - retentionMs), to: selection.to }
    this.sieve = new Sieve(selection, node)
  }

  /** The segments that may hold such lines, the most promising first. */
  async choose(): Promise<Chosen[]> {
    const chosen: Chosen[] = []
    for (const journal of await this.store.journals()) {
      const segments = journal.segments.filter((segment) => this.overlaps(segment))
      if (segments.length === 0) continue
      const labels = this.sieve.labelsOf(journal.origin)
      if (labels.some(Boolean)) for (const segment of segments) chosen.push({ journal, segment, labels })
      if (this.isSliceOver()) await this.pause()
    }
    return chosen.sort(({ segment: a }, { segment: b }) => (this.isBackward ? b.to - a.to : a.from - b.from))
  }

  async run(visit: Visit, afterSegment?: () => void): Promise<void> {
    const chosen = await this.choose()
    const buffers: Buffer[] = []
    const read = (at: number): Promise<Buffer> | undefined => {
      const segment = chosen[at]?.segment
      if (!segment || !this.overlaps(segment)) return undefined
      const slot = at % (READ_AHEAD + 1)
      buffers[slot] ??= Buffer.allocUnsafe(BUFFER_BYTES)
      const reading = readSegment(segment, 0, buffers[slot])
      // It is not awaited if the search ends first.
      reading.catch(() => {})
      return reading
    }
    const readings = Array.from({ length: READ_AHEAD }, (_, at) => read(at))
    for (const [at, one] of chosen.entries()) {
      const bytes = await readings.shift()
      readings.push(read(at + READ_AHEAD))
      if (!bytes) continue
      const frames = framesIn(bytes)
      for (const frame of this.isBackward ? frames.reverse() : frames) if (!(await this.sift(frame, one, visit))) break
      afterSegment?.()
    }
  }

  private async sift(frame: Frame, { journal, labels: bySort }: Chosen, visit: Visit): Promise<boolean> {
    const { span, sieve, isBackward } = this
    if (this.isSliceOver()) await this.pause()
    const first = frame.firstThat((line) => frame.timeOf(line) >= span.from)
    const end = frame.firstThat((line) => frame.timeOf(line) >= span.to, first)
    const candidates = sieve.candidatesIn(frame, first, end)
    const count = candidates?.length ?? end - first
    for (let done = 0; done < count; done++) {
      const at = isBackward ? count - 1 - done : done
      const line = candidates?.[at] ?? first + at
      const labels = bySort[frame.sortOf(line)]
      if (!labels) continue
      const fields: Fields | undefined = sieve.steps.length > 0 ? new Map() : undefined
      if (fields) {
        if (this.isSliceOver()) await this.pause()
        const text = frame.textOf(line)
        if (!sieve.steps.every((step) => step(text, labels, fields))) continue
      }
      if (!visit(frame, line, labels, fields, journal)) return false
    }
    return true
  }

  private overlaps({ from, to, isBookmark }: Segment): boolean {
    return !isBookmark && from < this.span.to && to >= this.span.from
  }

  private isSliceOver(): boolean {
    return performance.now() > this.sliceEndsAt
  }

  private async pause(): Promise<void> {
    await yieldToOthers()
    this.signal.throwIfAborted()
    this.sliceEndsAt = performance.now() + SLICE_MS
  }
}
