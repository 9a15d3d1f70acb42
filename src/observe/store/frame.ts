import { crc32 } from "node:zlib"
import type { Portion } from "../../ports/logs.ts"
import { LEVELS, levelOf } from "./level.ts"

/** Where each field of a frame's header is. The position follows, then an entry for each line, then the text. */
const [LENGTH, CHECKSUM, FIRST_SEQUENCE, COUNT, POSITION_BYTES, HEADER_BYTES] = [0, 4, 8, 16, 20, 24]
/** An entry is the line's time and sort in one double, and where its text ends. */
const ENTRY_BYTES = 12
const NEWLINE = 0x0a

/** A line's sort is its level and its stream. */
export const SORTS = LEVELS.flatMap((level) => ["stdout", "stderr"].map((stream) => ({ level, stream })))

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

/** The lines must be in time order. */
export function encodeFrame({ lines, position }: Portion, firstSequence: number): Buffer {
  const text = lines.map((line) => `${line.text}\n`).join("")
  const entriesAt = HEADER_BYTES + Buffer.byteLength(position)
  const textAt = entriesAt + lines.length * ENTRY_BYTES
  const bytes = Buffer.allocUnsafe(textAt + Buffer.byteLength(text))
  const view = viewOf(bytes)
  view.setUint32(LENGTH, bytes.length, true)
  view.setFloat64(FIRST_SEQUENCE, firstSequence, true)
  view.setUint32(COUNT, lines.length, true)
  view.setUint32(POSITION_BYTES, bytes.write(position, HEADER_BYTES), true)
  bytes.write(text, textAt)
  let [entry, end] = [entriesAt, textAt]
  for (const line of lines) {
    end = bytes.indexOf(NEWLINE, end) + 1
    view.setFloat64(entry, line.time * SORTS.length + levelOf(line.text) * 2 + Number(line.stream === "stderr"), true)
    view.setUint32(entry + 8, end - textAt, true)
    entry += ENTRY_BYTES
  }
  view.setUint32(CHECKSUM, crc32(bytes.subarray(FIRST_SEQUENCE)), true)
  return bytes
}

/** The lines of one write. Their text lies in one piece, so that it can be searched without being decoded. */
export class Frame {
  readonly count: number
  readonly firstSequence: number
  readonly text: Buffer
  private readonly view: DataView
  private readonly entriesAt: number

  constructor(readonly bytes: Buffer) {
    this.view = viewOf(bytes)
    this.count = this.view.getUint32(COUNT, true)
    this.firstSequence = this.view.getFloat64(FIRST_SEQUENCE, true)
    this.entriesAt = HEADER_BYTES + this.view.getUint32(POSITION_BYTES, true)
    this.text = bytes.subarray(this.entriesAt + this.count * ENTRY_BYTES)
  }

  get isIntact(): boolean {
    return this.view.getUint32(CHECKSUM, true) === crc32(this.bytes.subarray(FIRST_SEQUENCE))
  }

  get position(): string {
    return this.bytes.toString("utf8", HEADER_BYTES, this.entriesAt)
  }

  timeOf(line: number): number {
    return Math.floor(this.stampOf(line) / SORTS.length)
  }

  sortOf(line: number): number {
    return this.stampOf(line) - this.timeOf(line) * SORTS.length
  }

  startOf(line: number): number {
    return line === 0 ? 0 : this.view.getUint32(this.entriesAt + line * ENTRY_BYTES - 4, true)
  }

  textOf(line: number): string {
    return this.text.toString("utf8", this.startOf(line), this.startOf(line + 1) - 1)
  }

  /** The first line from `low` on that passes a test which all later ones pass too, or else `count`. */
  firstThat(passes: (line: number) => boolean, low = 0): number {
    for (let high = this.count; low < high; ) {
      const middle = (low + high) >>> 1
      if (passes(middle)) high = middle
      else low = middle + 1
    }
    return low
  }

  private stampOf(line: number): number {
    return this.view.getFloat64(this.entriesAt + line * ENTRY_BYTES, true)
  }
}

/** Up to the first that was cut short. */
export function framesIn(bytes: Buffer): Frame[] {
  const frames: Frame[] = []
  for (let at = 0; at + HEADER_BYTES <= bytes.length; ) {
    const length = bytes.readUInt32LE(at + LENGTH)
    const textAt = HEADER_BYTES + bytes.readUInt32LE(at + POSITION_BYTES) + bytes.readUInt32LE(at + COUNT) * ENTRY_BYTES
    if (length < textAt || at + length > bytes.length) break
    frames.push(new Frame(bytes.subarray(at, at + length)))
    at += length
  }
  return frames
}
