import { type FileHandle, open, readFile, rm, stat, truncate, writeFile } from "node:fs/promises"
import { unlessMissing, writeAtomically } from "../../ports/files.ts"
import { OUTPUT_FILE_BYTES } from "../folders.ts"
import { runTool } from "./tools.ts"

/** Both streams go to one file, which keeps their order. */
export const OUTPUT_FILE = "output.log"

export const NEWLINE = 0x0a
const CHUNK_BYTES = 64 * 1024
const MAX_AWAITED_BYTES = 50 * OUTPUT_FILE_BYTES
const BLOCK_BYTES = 512

/** It says that older output has been dropped. For a live file it has the inode, and where the rest begins. */
export const markOf = (path: string): string => `${path}.trimmed`

/** Output keeps its offset for good, and the oldest becomes a hole. */
export class OutputFile {
  private knownStart = 0

  private constructor(
    private readonly path: string,
    private readonly handle: FileHandle,
  ) {}

  static async open(path: string): Promise<OutputFile | undefined> {
    const handle = await open(path).catch(unlessMissing)
    return handle && new OutputFile(path, handle)
  }

  /** What is kept. Asked after a read, it tells whether that may have met the hole. */
  async extent(): Promise<{ readonly start: number; readonly size: number }> {
    const mark = await readFile(markOf(this.path), "latin1").catch(unlessMissing)
    const { ino, size } = await this.handle.stat()
    const [file, start = 0] = mark?.split(" ").map(Number) ?? []
    if (file === ino) this.knownStart = start
    // The workload can empty the file itself.
    if (this.knownStart > size) this.knownStart = 0
    return { start: this.knownStart, size }
  }

  async read(position: number, length = CHUNK_BYTES): Promise<Buffer> {
    const { buffer, bytesRead } = await this.handle.read(Buffer.allocUnsafe(length), 0, length, position)
    return buffer.subarray(0, bytesRead)
  }

  async startOfLast(lines: number): Promise<number> {
    const { start: first, size } = await this.extent()
    if (lines === 0) return size
    let found = 0
    // The last byte is skipped, since a final newline starts no line.
    for (let end = size - 1; end > first; ) {
      const start = Math.max(end - CHUNK_BYTES, first)
      const chunk = await this.read(start, end - start)
      for (let at = chunk.length - 1; at >= 0; at--)
        if (chunk[at] === NEWLINE && ++found === lines) return start + at + 1
      end = start
    }
    return first
  }

  close(): Promise<void> {
    return this.handle.close()
  }
}

export async function withOutput<Value>(
  path: string,
  use: (file: OutputFile) => Promise<Value>,
): Promise<Value | undefined> {
  const file = await OutputFile.open(path)
  return file && use(file).finally(() => file.close())
}

/** Frees the disk under a live file's oldest output. Unlike emptying the file, that cannot meet a write. */
export class Cap {
  private start = 0
  private work: Promise<void> | undefined

  constructor(
    private readonly path: string,
    /** How far the collector has read. The rest is kept for it, within a bound. */
    public collected = Number.POSITIVE_INFINITY,
  ) {}

  enforce(): void {
    this.work ??= this.shorten()
      // It comes round again.
      .catch(() => {})
      .finally(() => {
        this.work = undefined
      })
  }

  async idle(): Promise<void> {
    await this.work
  }

  private async shorten(): Promise<void> {
    const { path } = this
    const { ino, size, blocks } = await stat(path)
    if (size < this.start) await rm(markOf(path), { force: true })
    if (size < this.start) this.start = 0
    const wanted = Math.max(Math.min(size, this.collected), size - MAX_AWAITED_BYTES) - OUTPUT_FILE_BYTES
    if (wanted - this.start < OUTPUT_FILE_BYTES) return
    const lineAfter = async (file: OutputFile): Promise<number> =>
      Math.max((await file.extent()).start, wanted + (await file.read(wanted)).indexOf(NEWLINE) + 1)
    const start = (await withOutput(path, lineAfter)) ?? wanted
    const mark = (): Promise<void> => writeAtomically(markOf(path), `${ino} ${start}`, 0o600)
    const punch = (): Promise<unknown> => runTool("fallocate", ["--punch-hole", "--length", `${start}`, path])
    // Readers must hear of the hole first, but on a full disk it has to make room for that.
    await mark().catch(() => punch().then(mark))
    // Not every file system has holes, and none may fill up.
    await punch().catch(() => (blocks * BLOCK_BYTES > 2 * MAX_AWAITED_BYTES ? truncate(path) : undefined))
    this.start = start
  }
}

/** Leaves only the end of the output. The file is replaced, so that a reader can finish the old one. */
export const trimOutput = (path: string, keptBytes: number): Promise<void> =>
  withOutput(path, async (file) => {
    const { start, size } = await file.extent()
    if (size <= keptBytes) return
    const kept = await file.read(Math.max(start, size - keptBytes), keptBytes)
    await writeAtomically(path, kept.subarray(kept.subarray(0, -1).indexOf(NEWLINE) + 1), 0o600)
    await writeFile(markOf(path), "")
  })
