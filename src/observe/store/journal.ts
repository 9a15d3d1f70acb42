import { appendFile, mkdir, open, readdir, readFile, rm, stat, truncate, writeFile } from "node:fs/promises"
import { basename, join } from "node:path"
import pLimit from "p-limit"
import { unlessMissing, writeAtomically } from "../../ports/files.ts"
import type { Origin, Portion } from "../../ports/logs.ts"
import { encodeFrame, framesIn } from "./frame.ts"

const ORIGIN_FILE = "origin.json"
const ENDED_FILE = "ended"
/** Its number, and the time of its first line. */
const SEGMENT_NAME = /^(\d+)-(\d+)\.v1$/
const SEGMENT_BYTES = 1024 * 1024
const SEGMENT_MS = 6 * 3_600_000
/** A file's time of change is no earlier than its last line's, but for the coarseness of the disk's clock. */
const FILE_CLOCK_SLACK_MS = 1_000

export interface Segment {
  readonly number: number
  readonly path: string
  /** No line is earlier, and none is later. */
  readonly from: number
  to: number
  bytes: number
  /** It holds only a position. */
  readonly isBookmark: boolean
}

interface Tail {
  readonly sequence: number
  readonly time: number
  readonly position?: string
}

/** Nothing, if it has been deleted meanwhile. */
export async function readSegment({ path, bytes }: Segment, start = 0, into?: Buffer): Promise<Buffer> {
  const length = Math.max(0, bytes - start)
  const buffer = into && into.length >= length ? into : Buffer.allocUnsafe(length)
  const file = await open(path).catch(unlessMissing)
  const read = await file?.read(buffer, 0, length, start).finally(() => file.close())
  return buffer.subarray(0, read?.bytesRead ?? 0)
}

/** One workload's folder: append-only segments whose names and times of change are all the index there is. */
export class Journal {
  readonly id: string
  segments: readonly Segment[] = []
  hasEnded = false
  private tail: Tail | undefined
  private readonly inTurn = pLimit(1)

  constructor(
    readonly folder: string,
    readonly origin: Origin,
  ) {
    this.id = basename(folder)
  }

  static async load(folder: string): Promise<Journal> {
    const journal = new Journal(folder, JSON.parse(await readFile(join(folder, ORIGIN_FILE), "utf8")))
    const names = await readdir(folder)
    const segments: Segment[] = []
    for (const [name, number, from] of names.map((name) => SEGMENT_NAME.exec(name) ?? [])) {
      if (!name) continue
      const path = join(folder, name)
      const { size: bytes, mtimeMs } = await stat(path)
      const to = Math.ceil(mtimeMs) + FILE_CLOCK_SLACK_MS
      segments.push({ number: Number(number), path, from: Number(from), to, bytes, isBookmark: from === "0" })
    }
    journal.segments = segments.sort((a, b) => a.number - b.number)
    journal.hasEnded = names.includes(ENDED_FILE)
    return journal
  }

  position(): Promise<string | undefined> {
    return this.inTurn(async () => (await this.recover()).position)
  }

  /** Times are kept in order and out of the future. Gives the number of bytes written. */
  write({ lines, position }: Portion, now: number): Promise<number> {
    return this.inTurn(async () => {
      const tail = await this.recover()
      let { time } = tail
      const ordered = lines.map(({ stream, text, time: told }) => {
        time = Math.max(time, Math.min(told, now))
        return { stream, text, time }
      })
      return this.append({ lines: ordered, position }, tail)
    })
  }

  end(): Promise<void> {
    return this.inTurn(async () => {
      if (this.segments.length > 0) await writeFile(join(this.folder, ENDED_FILE), "")
      this.hasEnded = true
    })
  }

  /** Deletes a segment. While the workload may be read again, its position stays. */
  drop(segment: Segment): Promise<void> {
    return this.inTurn(async () => {
      const tail = segment === this.segments.at(-1) && !this.hasEnded ? await this.recover() : undefined
      if (tail?.position) await this.append({ lines: [], position: tail.position }, tail, true)
      await this.remove(segment)
    })
  }

  private async remove(segment: Segment): Promise<void> {
    await rm(segment.path, { force: true })
    this.segments = this.segments.filter((other) => other !== segment)
  }

  private async append(portion: Portion, tail: Tail, isAfresh = false): Promise<number> {
    const { lines, position } = portion
    const [from, to] = [lines[0]?.time ?? 0, lines.at(-1)?.time ?? tail.time]
    const last = this.segments.at(-1)
    if (!last) {
      await mkdir(this.folder, { recursive: true, mode: 0o700 })
      await writeAtomically(join(this.folder, ORIGIN_FILE), JSON.stringify(this.origin), 0o600)
    }
    const number = (last?.number ?? 0) + 1
    const segment =
      last && !isAfresh && last.bytes < SEGMENT_BYTES && from - last.from < SEGMENT_MS
        ? last
        : { number, path: join(this.folder, `${number}-${from}.v1`), from, to, bytes: 0, isBookmark: from === 0 }
    if (segment !== last) this.segments = [...this.segments, segment]
    const frame = encodeFrame(portion, tail.sequence)
    // A write that fails may leave a part of the frame, which the next one must first cut off.
    this.tail = undefined
    await appendFile(segment.path, frame, { mode: 0o600 })
    this.tail = { sequence: tail.sequence + lines.length, time: to, position }
    Object.assign(segment, { to, bytes: segment.bytes + frame.length })
    return frame.length
  }

  /** Finds the last whole frame, and removes what a crash left after it. */
  private async recover(): Promise<Tail> {
    for (let segment = this.segments.at(-1); segment && !this.tail; segment = this.segments.at(-1)) {
      const frames = framesIn(await readSegment(segment))
      const damaged = frames.findIndex((frame) => !frame.isIntact)
      const whole = damaged < 0 ? frames : frames.slice(0, damaged)
      const [last, timed] = [whole.at(-1), whole.findLast(({ count }) => count > 0)]
      if (!last) await this.remove(segment)
      else {
        segment.bytes = whole.reduce((sum, { bytes }) => sum + bytes.length, 0)
        if ((await stat(segment.path)).size > segment.bytes) await truncate(segment.path, segment.bytes)
        const time = timed?.timeOf(timed.count - 1) ?? 0
        this.tail = { sequence: last.firstSequence + last.count, time, position: last.position }
      }
    }
    return this.tail ?? { sequence: 0, time: 0 }
  }
}
