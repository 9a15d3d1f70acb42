import { stat } from "node:fs/promises"
import pLimit from "p-limit"
import { Bell } from "../../ports/bell.ts"
import { unlessMissing } from "../../ports/files.ts"
import type { Portion, WrittenLine } from "../../ports/logs.ts"
import type { Tapping } from "../collector.ts"
import type { Following } from "./output.ts"
import { type Cap, NEWLINE, withOutput } from "./output-file.ts"

const POLL_MS = 250
/** A longer line is cut in pieces. */
const CHUNK_BYTES = 256 * 1024
const CHUNK_LINES = 2_500

interface Position {
  /** The inode of the file. Trimming replaces it, once all of it has been read. */
  readonly file: number
  readonly offset: number
}

/** However many processes write, few chunks arrive in one turn of the event loop. */
const inTurn = pLimit(2)

/** It begins later than was asked if that part has been dropped. */
const readChunk = (path: string, wanted: number, end: number): Promise<{ offset: number; chunk: Buffer } | undefined> =>
  inTurn(() =>
    withOutput(path, async (file) => {
      for (let offset = wanted; ; ) {
        const chunk = await file.read(offset, Math.max(0, Math.min(CHUNK_BYTES, end - offset)))
        // A hole reads as zeros, which output seldom has.
        const start = chunk.includes(0) ? (await file.extent()).start : 0
        if (start <= offset) return { offset, chunk }
        offset = start
      }
    }),
  )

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
export async function* tapFile(
  path: string,
  tapping: Tapping,
  following: Following,
  cap?: Cap,
): AsyncIterable<Portion> {
  const { time, signal, isWriting } = following
  const bell = new Bell(time)
  signal.addEventListener("abort", () => bell.ring())
  let place: Position | undefined = tapping.position && JSON.parse(tapping.position)
  let stopAt: number | undefined
  while (!signal.aborted) {
    // Asked before reading, so that the last words are not missed.
    const mayGrow = isWriting()
    const current = await stat(path).catch(unlessMissing)
    if (!current) return
    const { ino: file, size, mtimeMs } = current
    if (place && place.file !== file) {
      place = { file, offset: size }
      yield { lines: [], position: JSON.stringify(place) }
    }
    if (!place || place.offset > size) place = { file, offset: 0 }
    if (cap) cap.collected = place.offset
    const read = place.offset < size ? await readChunk(path, place.offset, size) : undefined
    const length = read ? lengthOfLines(read.chunk) || (mayGrow ? 0 : read.chunk.length) : 0
    if (read) place = { file, offset: read.offset + length }
    if (read && length > 0)
      yield { lines: linesIn(read.chunk.subarray(0, length), Math.floor(mtimeMs)), position: JSON.stringify(place) }
    stopAt ??= size
    const isAtEnd = length === 0 || place.offset >= size
    if (tapping.follow ? isAtEnd && !mayGrow : isAtEnd || place.offset >= stopAt) return
    if (isAtEnd && !signal.aborted) await bell.wait(POLL_MS)
  }
}
