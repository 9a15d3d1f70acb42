import { readdir, rm } from "node:fs/promises"
import { join } from "node:path"
import pLimit from "p-limit"
import { Counter } from "prom-client"
import { messageOf } from "../../contract/thrown.ts"
import { unlessMissing } from "../../ports/files.ts"
import type { LogSink, Origin, Portion, WrittenLine } from "../../ports/logs.ts"
import { type Cancel, every, sleep, type Time } from "../../ports/time.ts"
import { Journal } from "./journal.ts"
import { surplusOf } from "./retention.ts"

const FLUSH_AFTER_MS = 200
const FRAME_LINES = 2_000
const FRAME_CHARS = 128 * 1024
const SWEEP_EVERY_MS = 60_000
/** It is swept too whenever this share of its size has been written. */
const SWEEP_AT_SHARE = 0.05
const WARN_EVERY_MS = 60_000

const linesTaken = new Counter({
  name: "runelog_logs_lines_total",
  help: "Lines of workloads' output, by whether the disk took them.",
  labelNames: ["outcome"],
})

export interface StoreOptions {
  readonly folder: string
  readonly retentionMs: number
  readonly maxBytes: number
  readonly time: Time["Service"]
  readonly warn: (message: string) => void
}

interface Unwritten {
  readonly lines: WrittenLine[]
  readonly cancelFlush: Cancel
  chars: number
  position: string
}

/** One node's lines. They are not synced: after a power cut, reading goes on from the last position that survived. */
export class LogStore implements LogSink {
  isCaughtUp = false
  private readonly byId = new Map<string, Journal>()
  private readonly unwritten = new Map<Journal, Unwritten>()
  private readonly loaded: Promise<void>
  private readonly stopSweeping: Cancel
  private readonly sweeps = pLimit(1)
  /** However many workloads write, few frames are encoded in a turn of the event loop, and Raft's disk has threads left. */
  private readonly writes = pLimit(2)
  private bytesSinceSweep = 0
  private warnedAt = Number.NEGATIVE_INFINITY
  private readonly complain = (error: unknown): undefined => {
    const { time, warn, folder } = this.options
    if (time.monotonic() - this.warnedAt < WARN_EVERY_MS) return
    this.warnedAt = time.monotonic()
    warn(`Workloads' output may be missing from ${folder}: ${messageOf(error)}`)
  }

  constructor(readonly options: StoreOptions) {
    this.loaded = this.load().catch(this.complain)
    this.stopSweeping = every(options.time, SWEEP_EVERY_MS, () => void this.sweep())
    void this.sweep()
  }

  async journals(): Promise<readonly Journal[]> {
    await this.loaded
    return [...this.byId.values()]
  }

  async placeOf(workloadId: string): ReturnType<LogSink["placeOf"]> {
    await this.loaded
    const journal = this.byId.get(workloadId)
    if (!journal) return undefined
    await this.flush(journal)
    return { origin: journal.origin, position: await this.writes(() => journal.position()) }
  }

  async append(workloadId: string, origin: Origin, { lines, position }: Portion): Promise<void> {
    await this.loaded
    const { folder, time } = this.options
    const journal = this.byId.get(workloadId) ?? new Journal(join(folder, workloadId), origin)
    this.byId.set(workloadId, journal)
    const held = this.unwritten.get(journal) ?? {
      lines: [],
      chars: 0,
      position,
      cancelFlush: time.after(FLUSH_AFTER_MS, () => void this.flush(journal)),
    }
    this.unwritten.set(journal, held)
    held.position = position
    for (const line of lines) {
      held.lines.push(line)
      held.chars += line.text.length
    }
    if (held.lines.length < FRAME_LINES && held.chars < FRAME_CHARS) return
    await this.flush(journal)
    // Writers wait for a sweep that has fallen behind, or the store would outgrow its size.
    while (this.sweeps.pendingCount > 0) await sleep(time, 10)
  }

  async end(workloadId: string): Promise<void> {
    await this.loaded
    await this.byId.get(workloadId)?.end().catch(this.complain)
  }

  sweep(): Promise<void> {
    this.bytesSinceSweep = 0
    const { time, retentionMs, maxBytes } = this.options
    return this.sweeps(async () => {
      const journals = await this.journals()
      for (const [journal, segment] of surplusOf(journals, time.now() - retentionMs, maxBytes))
        await journal.drop(segment).catch(this.complain)
      for (const { id, folder, hasEnded, segments } of journals)
        if (hasEnded && segments.length === 0 && this.byId.delete(id))
          await rm(folder, { recursive: true, force: true })
    }).catch(this.complain)
  }

  async close(): Promise<void> {
    this.stopSweeping()
    await Promise.all([...this.unwritten.keys()].map((journal) => this.flush(journal)))
    await this.sweeps(() => {})
  }

  private async flush(journal: Journal): Promise<void> {
    const held = this.unwritten.get(journal)
    if (!held) return
    held.cancelFlush()
    this.unwritten.delete(journal)
    const bytes = await this.writes(() => journal.write(held, this.options.time.now())).catch(this.complain)
    linesTaken.inc({ outcome: bytes === undefined ? "dropped" : "stored" }, held.lines.length)
    this.bytesSinceSweep += bytes ?? 0
    if (this.bytesSinceSweep > this.options.maxBytes * SWEEP_AT_SHARE) void this.sweep()
  }

  private async load(): Promise<void> {
    const loadOne = async (id: string): Promise<void> => {
      const folder = join(this.options.folder, id)
      const journal = await Journal.load(folder).catch(unlessMissing)
      // Without its origin, a folder was cut short as it was made or deleted.
      if (journal) this.byId.set(id, journal)
      else await rm(folder, { recursive: true, force: true })
    }
    const ids = (await readdir(this.options.folder).catch(unlessMissing)) ?? []
    await Promise.all(ids.map((id) => this.writes(loadOne, id).catch(this.complain)))
  }
}
