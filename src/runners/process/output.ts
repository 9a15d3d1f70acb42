import { existsSync } from "node:fs"
import { type FileHandle, open, rm, writeFile } from "node:fs/promises"
import { StringDecoder } from "node:string_decoder"
import { type OutputQuery, TRUNCATED } from "../../contract/output.ts"
import { capFile, unlessMissing, writeAtomically } from "../../ports/files.ts"
import { sleep, type Time } from "../../ports/time.ts"
import { OUTPUT_FILE_BYTES } from "../folders.ts"
import type { Line } from "../runtime.ts"

/** Both streams go to one file, which keeps their order. Capping moves its older part to `output.log.1`. */
export const OUTPUT_FILE = "output.log"

/** An empty file that says the output was trimmed. */
const markOf = (path: string): string => `${path}.trimmed`

const CHUNK_BYTES = 64 * 1024
const MAX_LINE_CHARS = 16 * 1024
const MAX_AWAITED_BYTES = 50 * OUTPUT_FILE_BYTES
const FOLLOW_POLL_MS = 100
const NEWLINE = 0x0a

const openIfThere = (path: string): Promise<FileHandle | undefined> => open(path).catch(unlessMissing)

const sizeOf = async (file: FileHandle | undefined): Promise<number> => (await file?.stat())?.size ?? 0

async function readAt(file: FileHandle | undefined, position: number, length = CHUNK_BYTES): Promise<Buffer> {
  const buffer = Buffer.allocUnsafe(length)
  return buffer.subarray(0, (await file?.read(buffer, 0, length, position))?.bytesRead ?? 0)
}

/** The older file and the current one, read as if they were one. */
class Log {
  private constructor(
    private readonly older: FileHandle | undefined,
    private readonly current: FileHandle | undefined,
    /** Where the current file begins. */
    readonly seam: number,
  ) {}

  static async open(path: string): Promise<Log> {
    const older = await openIfThere(`${path}.1`)
    return new Log(older, await openIfThere(path), await sizeOf(older))
  }

  async size(): Promise<number> {
    return this.seam + (await sizeOf(this.current))
  }

  /** Up to a chunk, and never across the seam. */
  read(position: number, length?: number): Promise<Buffer> {
    return position < this.seam
      ? readAt(this.older, position, length)
      : readAt(this.current, position - this.seam, length)
  }

  async startOfLast(lines: number): Promise<number> {
    const size = await this.size()
    if (lines === 0) return size
    let found = 0
    // The last byte is skipped, since a final newline starts no line.
    for (let end = size - 1; end > 0; ) {
      const start = Math.max(end - CHUNK_BYTES, end > this.seam ? this.seam : 0)
      const chunk = await this.read(start, end - start)
      for (let at = chunk.length - 1; at >= 0; at--)
        if (chunk[at] === NEWLINE && ++found === lines) return start + at + 1
      end = start
    }
    return 0
  }

  async close(): Promise<void> {
    await Promise.all([this.older?.close(), this.current?.close()])
  }
}

/** Keeps a live output file small, and counts how often, so that readers can find their place again. */
export class Cap {
  private times = Promise.resolve(0)
  private isBusy = false

  constructor(
    private readonly path: string,
    /** The collector may still need the older file, so the current one may grow for a while. */
    public isAwaited = false,
  ) {}

  enforce(): void {
    if (this.isBusy) return
    this.isBusy = true
    this.times = this.times.then(async (times) => {
      // It truncates even when the copy fails.
      const wasCapped = await capFile(this.path, this.isAwaited ? MAX_AWAITED_BYTES : OUTPUT_FILE_BYTES).catch(
        () => true,
      )
      this.isBusy = false
      return wasCapped ? times + 1 : times
    })
  }

  /** Answers once no capping is under way. */
  count(): Promise<number> {
    return this.times
  }
}

export interface Following {
  readonly time: Time["Service"]
  readonly signal: AbortSignal
  readonly isWriting: () => boolean
  readonly cap: Cap | undefined
}

async function* chunksOf(
  path: string,
  { follow, tail }: OutputQuery,
  following: Following,
): AsyncIterable<Buffer | typeof TRUNCATED> {
  let cappings = await following.cap?.count()
  let log = await Log.open(path)
  try {
    let position = tail === undefined ? 0 : await log.startOfLast(tail)
    if (position === 0 && existsSync(markOf(path))) yield TRUNCATED
    let end = follow ? Number.POSITIVE_INFINITY : await log.size()
    while (position < end && !following.signal.aborted) {
      // Asked before reading, so that the last words are not missed.
      const mayGrow = follow && following.isWriting()
      const chunk = await log.read(position)
      const cappingsNow = await following.cap?.count()
      if (cappingsNow !== cappings) {
        // The current file has become the older one. A reader that is further behind has lost its place.
        position = cappingsNow === (cappings ?? 0) + 1 ? Math.max(0, position - log.seam) : 0
        end -= log.seam
        cappings = cappingsNow
        await log.close()
        log = await Log.open(path)
        position = Math.min(position, log.seam)
      } else if (chunk.length > 0) {
        position += chunk.length
        yield chunk
      } else if (mayGrow) await sleep(following.time, FOLLOW_POLL_MS)
      else return
    }
  } finally {
    await log.close()
  }
}

const lineOf = (text: string): Line => ({ stream: "stdout", text: text.endsWith("\r") ? text.slice(0, -1) : text })

export async function* readOutput(path: string, query: OutputQuery, following: Following): AsyncIterable<Line[]> {
  const decoder = new StringDecoder()
  let unfinished = ""
  for await (const chunk of chunksOf(path, query, following)) {
    if ("stream" in chunk) {
      yield [chunk]
      continue
    }
    const texts = (unfinished + decoder.write(chunk)).split("\n")
    unfinished = (texts.at(-1)?.length ?? 0) > MAX_LINE_CHARS ? "" : (texts.pop() ?? "")
    if (texts.length > 0) yield texts.map(lineOf)
  }
  unfinished += decoder.end()
  if (unfinished !== "") yield [lineOf(unfinished)]
}

/** Leaves only the end of the output. The file is replaced, so that a reader can finish the old one. */
export async function trimOutput(path: string, keptBytes: number): Promise<void> {
  const log = await Log.open(path)
  try {
    const start = Math.max(0, (await log.size()) - keptBytes)
    if (start === 0) return
    const first = await log.read(start, keptBytes)
    const kept = Buffer.concat([first, await log.read(start + first.length, keptBytes)])
    await writeAtomically(path, kept.subarray(kept.subarray(0, -1).indexOf(NEWLINE) + 1), 0o600)
    await writeFile(markOf(path), "")
    await rm(`${path}.1`, { force: true })
  } finally {
    await log.close()
  }
}
