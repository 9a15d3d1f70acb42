import { open, stat } from "node:fs/promises"
import pLimit from "p-limit"
import { Bell } from "../../ports/bell.ts"
import { unlessMissing } from "../../ports/files.ts"
import type { Portion, WrittenLine } from "../../ports/logs.ts"
import type { Tapping } from "../collector.ts"
import type { Following } from "./output.ts"

const POLL_MS = 250
/** A longer line is cut in pieces. */
const CHUNK_BYTES = 256 * 1024
const CHUNK_LINES = 2_500
const NEWLINE = 0x0a

interface Position {
  /** The inode of the current file. Trimming replaces it, once all of it has been read. */
  readonly file: number
  /** Tells one older file from the next. */
  readonly older: string
  readonly isInOlder: boolean
  readonly offset: number
}

/** However many processes write, few chunks arrive in one turn of the event loop. */
const inTurn = pLimit(2)

const readChunk = (path: string, offset: number, length: number): Promise<Buffer> =>
  inTurn(async () => {
    const file = await open(path).catch(unlessMissing)
    const read = await file?.read(Buffer.allocUnsafe(length), 0, length, offset).finally(() => file.close())
    return read?.buffer.subarray(0, read.bytesRead) ?? Buffer.alloc(0)
  })

/** How much of a chunk is whole lines. One without any is cut between two characters if it is full. */
function lengthOfLines(chunk: Buffer): number {
  let end = 0
  for (let lines = 0, at = chunk.indexOf(NEWLINE); at >= 0 && lines < CHUNK_LINES; at = chunk.indexOf(NEWLINE, end)) {
    end = at + 1
    lines += 1
  }
  if (end > 0 || chunk.length < CHUNK_BYTES) return end
  const lastCharacter = chunk.subarray(-4).findLastIndex((byte) => byte >> 6 !== 0b10)
  return chunk.length - 4 + Math.max(0, lastCharacter)
}

const linesIn = (bytes: Buffer, time: number): WrittenLine[] =>
  bytes
    .toString("utf8", 0, bytes.length - Number(bytes.at(-1) === NEWLINE))
    .split("\n")
    .map((text) => ({ time, stream: "stdout", text: text.endsWith("\r") ? text.slice(0, -1) : text }))

/** A process's lines have no times, so each gets that of the last write before it was read. */
export async function* tapFile(path: string, tapping: Tapping, following: Following): AsyncIterable<Portion> {
  const { time, signal, isWriting, cap } = following
  const bell = new Bell(time)
  signal.addEventListener("abort", () => bell.ring())
  let place: Position | undefined = tapping.position && JSON.parse(tapping.position)
  let older = { cappings: -1, id: "", size: 0, mtimeMs: 0 }
  let stopAt: number | undefined
  while (!signal.aborted) {
    // Asked before reading, so that the last words are not missed.
    const mayGrow = isWriting()
    const cappings = (await cap?.count()) ?? 0
    if (cappings !== older.cappings) {
      const { ino, size = 0, mtimeMs = 0 } = (await stat(`${path}.1`).catch(unlessMissing)) ?? {}
      older = { cappings, id: ino === undefined ? "" : `${ino} ${mtimeMs}`, size, mtimeMs }
    }
    const current = await stat(path).catch(unlessMissing)
    if (!current) return
    if (cappings !== ((await cap?.count()) ?? 0)) continue
    const here = { file: current.ino, older: older.id }
    if (place && place.file !== here.file) {
      place = { ...here, isInOlder: false, offset: current.size }
      yield { lines: [], position: JSON.stringify(place) }
    }
    // What was the current file is now the older one.
    if (place?.older !== older.id)
      place = { ...here, isInOlder: true, offset: place?.isInOlder === false ? place.offset : 0 }
    if (place.isInOlder ? place.offset >= older.size : place.offset > current.size)
      place = { ...here, isInOlder: false, offset: 0 }
    const { isInOlder, offset }: Position = place
    if (cap) cap.isAwaited = isInOlder

    const { size, mtimeMs } = isInOlder ? older : current
    const wanted = Math.min(CHUNK_BYTES, size - offset)
    const chunk = wanted > 0 ? await readChunk(isInOlder ? `${path}.1` : path, offset, wanted) : Buffer.alloc(0)
    // Capping can fall in the middle of a line, whose end then begins the current file.
    const isSplit = isInOlder && lengthOfLines(chunk) === 0
    const next = isSplit ? await readChunk(path, 0, CHUNK_BYTES) : Buffer.alloc(0)
    if (cappings !== ((await cap?.count()) ?? 0)) continue
    const ending = next.subarray(0, next.indexOf(NEWLINE) + 1)
    const isLast = !mayGrow || next.length === CHUNK_BYTES || ending.length > 0
    const length = lengthOfLines(chunk) || (isLast ? chunk.length : 0)
    if (length > 0) {
      place = { ...here, isInOlder: isInOlder && !isSplit, offset: isSplit ? ending.length : offset + length }
      const lines = linesIn(isSplit ? Buffer.concat([chunk, ending]) : chunk.subarray(0, length), Math.floor(mtimeMs))
      yield { lines, position: JSON.stringify(place) }
    }
    if (!isInOlder) stopAt ??= size
    const isAtEnd = length === 0 || (!isInOlder && offset + length >= size)
    if (!tapping.follow && (isAtEnd || (!isInOlder && offset + length >= (stopAt ?? 0)))) return
    if (isAtEnd && !mayGrow) return
    if (isAtEnd && !signal.aborted) await bell.wait(POLL_MS)
  }
}
