import * as Schema from "effect/Schema"
import { Packr } from "msgpackr"

export const MAX_CHUNK_BYTES = 256 * 1024
export const MAX_VALUE_BYTES = 32 * 1024 * 1024

/** A stream's input follows its request as plain chunks, and an empty one ends it. */
export const END_OF_INPUT = new Uint8Array()

const Name = Schema.String.check(Schema.isMaxLength(256))
const Chunk = Schema.Uint8Array.check(Schema.makeFilter((bytes) => bytes.length <= MAX_CHUNK_BYTES))

const Mode = Schema.Literals(["notify", "call", "stream"])
export type Mode = typeof Mode.Type

/** A piece of one direction of an exchange. `more` continues a value and `value` completes it. */
const Part = Schema.Struct({
  kind: Schema.Literals(["more", "value", "end", "Refused", "Overloaded", "Failed"]),
  offset: Schema.Natural,
  bytes: Chunk,
})
export type Part = typeof Part.Type

const Message = Schema.Union([
  Part,
  /** Shows life, reveals lost parts, and lets the other side send up to the offset `limit`. */
  Schema.Struct({ kind: Schema.Literal("pulse"), sent: Schema.Natural, limit: Schema.Natural }),
  Schema.Struct({ kind: Schema.Literal("cancel") }),
])
export type Message = typeof Message.Type

/** Starts an exchange. A request too large to come along follows in parts. */
const Open = Schema.Struct({
  kind: Schema.Literal("open"),
  session: Name,
  id: Schema.Natural,
  mode: Mode,
  method: Name,
  size: Schema.Natural.check(Schema.isLessThanOrEqualTo(MAX_VALUE_BYTES)),
  request: Schema.NullOr(Chunk),
})
export type Open = typeof Open.Type

const ToCallee = Schema.Union([
  Schema.Struct({ kind: Schema.Literal("hello"), boot: Name }),
  Open,
  Schema.Struct({ kind: Schema.Literal("ask"), session: Name, id: Schema.Natural, message: Message }),
])
export type ToCallee = typeof ToCallee.Type

const ToCaller = Schema.Union([
  Schema.Struct({ kind: Schema.Literal("welcome"), boot: Name, session: Name }),
  Schema.Struct({ kind: Schema.Literal("unwelcome"), boot: Name }),
  Schema.Struct({ kind: Schema.Literal("expired"), session: Name }),
  Schema.Struct({ kind: Schema.Literal("reply"), session: Name, id: Schema.Natural, message: Message }),
])
export type ToCaller = typeof ToCaller.Type

export type Frame = ToCallee | ToCaller
const isFrame = Schema.is(Schema.Union([...ToCallee.members, ...ToCaller.members]))

// Without `structuredClone: false` a peer could send values that contain themselves.
const frames = new Packr({ useRecords: false, structuredClone: false })
const values = new Packr({ useRecords: true, structuredClone: false })

export const encodeFrame = (frame: Frame): Uint8Array => frames.pack(frame)

export const decodeFrame = (bytes: Uint8Array): Frame | undefined => {
  try {
    const frame: unknown = frames.unpack(bytes)
    return isFrame(frame) ? frame : undefined
  } catch {
    return undefined
  }
}

export const encodeValueOrThrow = (value: unknown): Uint8Array => {
  const bytes = values.pack(value)
  if (bytes.length > MAX_VALUE_BYTES) throw new Error(`${bytes.length} bytes exceed the limit of 32 MiB between nodes`)
  return bytes
}

export const decodeValueOrThrow = (bytes: Uint8Array): unknown => values.unpack(bytes)
