import { readFile, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { Counter } from "prom-client"
import { type Backoff, delayAfter } from "../../../domain/core/backoff.ts"
import { messageOf } from "../../contract/thrown.ts"
import { Bell } from "../../ports/bell.ts"
import { framesIn, SORTS } from "../store/frame.ts"
import { type Journal, readSegment } from "../store/journal.ts"
import type { Labels } from "../store/sieve.ts"
import type { LogStore } from "../store/store.ts"
import type { Backend, Shipped } from "./backend.ts"

const ROUND_EVERY_MS = 500
const BACKOFF: Backoff = { firstMs: 500, maxMs: 15_000 }
const WRITE_TIMEOUT_MS = 30_000
const BATCH_LINES = 2_000
const BATCH_BYTES = 1024 * 1024
/** A node that is further behind is named in answers. */
const MAX_LAG_MS = 5_000

const linesForwarded = new Counter({
  name: "runelog_logs_forwarded_lines_total",
  help: "Lines sent to Loki or ClickHouse, by whether it took them.",
  labelNames: ["outcome"],
})

/** How far a journal has been sent. */
type Mark = readonly [segment: number, offset: number]

/** Copies the store to a back end. The store is the buffer, so an outage costs no memory and is bounded by its size. */
export class Forwarder {
  private readonly marks = new WeakMap<Journal, Mark>()
  private readonly closed = new AbortController()
  private readonly bell: Bell
  private batch = { lines: [] as Shipped[], bytes: 0, marks: new Map<Journal, Mark>() }
  private sentUpTo = Number.NEGATIVE_INFINITY
  private trouble: string | undefined

  constructor(
    private readonly store: LogStore,
    readonly backend: Backend,
    private readonly node: string,
  ) {
    this.bell = new Bell(store.options.time)
    void this.run()
  }

  /** Why the back end lacks some of this node's lines, if it does. */
  get arrears(): string | undefined {
    if (this.trouble) return `it cannot write to ${this.backend.name}: ${this.trouble}`
    const isLate = this.store.options.time.monotonic() - this.sentUpTo > MAX_LAG_MS
    return isLate ? `it is behind with writing to ${this.backend.name}` : undefined
  }

  close(): void {
    this.closed.abort()
    this.bell.ring()
  }

  private async run(): Promise<void> {
    const { time, warn } = this.store.options
    for (let failures = 0; !this.closed.signal.aborted; ) {
      const startedAt = time.monotonic()
      this.trouble = await this.round().then(() => undefined, messageOf)
      if (this.closed.signal.aborted) return
      failures = this.trouble ? failures + 1 : 0
      if (failures === 0) this.sentUpTo = startedAt
      if (failures === 1) warn(`Lines wait on this node, since ${this.arrears}`)
      await this.bell.wait(Math.max(ROUND_EVERY_MS, delayAfter(BACKOFF, failures)))
    }
  }

  private async round(): Promise<void> {
    for (const journal of await this.store.journals()) {
      const [number, offset] = this.marks.get(journal) ?? (await this.loadMark(journal))
      let bySort: readonly Labels[] | undefined
      for (const segment of journal.segments) {
        let end = segment.number === number ? offset : 0
        if (segment.number < number || end >= segment.bytes) continue
        bySort ??= SORTS.map((sort) => ({ ...journal.origin, node: this.node, ...sort }))
        for (const frame of framesIn(await readSegment(segment, end))) {
          for (let line = 0; line < frame.count; line++) {
            const [time, text, labels] = [frame.timeOf(line), frame.textOf(line), bySort[frame.sortOf(line)] as Labels]
            this.batch.lines.push({ time, text, labels, workloadId: journal.id, sequence: frame.firstSequence + line })
          }
          end += frame.bytes.length
          this.batch.bytes += frame.bytes.length
          this.batch.marks.set(journal, [segment.number, end])
          if (this.batch.lines.length >= BATCH_LINES || this.batch.bytes >= BATCH_BYTES) await this.send()
        }
      }
    }
    await this.send()
  }

  private async send(): Promise<void> {
    const { lines, marks } = this.batch
    if (marks.size === 0) return
    this.batch = { lines: [], bytes: 0, marks: new Map() }
    const signal = AbortSignal.timeout(WRITE_TIMEOUT_MS)
    this.closed.signal.throwIfAborted()
    const refusal = lines.length > 0 ? await this.backend.write(lines, signal) : undefined
    linesForwarded.inc({ outcome: refusal ? "refused" : "taken" }, lines.length)
    if (refusal) this.store.options.warn(`Some lines were refused by ${this.backend.name}: ${refusal}`)
    for (const [journal, mark] of marks) {
      this.marks.set(journal, mark)
      // Without it, lines are only sent again.
      await writeFile(this.markFileOf(journal), mark.join(" ")).catch(() => {})
    }
  }

  private markFileOf({ folder }: Journal): string {
    return join(folder, `sent-to-${this.backend.name}`)
  }

  private async loadMark(journal: Journal): Promise<Mark> {
    const written = await readFile(this.markFileOf(journal), "utf8").catch(() => "")
    const [segment = 0, offset = 0] = written.split(" ").map(Number)
    this.marks.set(journal, [segment, offset])
    return [segment, offset]
  }
}
