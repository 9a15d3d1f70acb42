import { crc32 } from "node:zlib"
import { Packr } from "msgpackr"

export const FORMAT_VERSION = 1
const CHECKSUM_BYTES = 4

// Plain maps: msgpackr's record structures are state that two nodes could disagree on.
const packr = new Packr({ useRecords: false })

export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)

/** The one frame of wire and disk: a CRC-32 of the rest, the format version, then MessagePack. */
export function encode(value: unknown): Uint8Array {
  const body = packr.pack(value)
  const frame = Buffer.allocUnsafe(CHECKSUM_BYTES + 1 + body.length)
  frame[CHECKSUM_BYTES] = FORMAT_VERSION
  frame.set(body, CHECKSUM_BYTES + 1)
  frame.writeUInt32BE(crc32(frame.subarray(CHECKSUM_BYTES)))
  return frame
}

/** Trusts a frame with a good checksum to hold an `A`: only members write frames. */
export function decode<A extends object>(bytes: Uint8Array): A | "Damaged" | "TooNew" {
  const frame = asBuffer(bytes)
  if (frame.length <= CHECKSUM_BYTES || frame.readUInt32BE() !== crc32(frame.subarray(CHECKSUM_BYTES))) return "Damaged"
  if (frame.readUInt8(CHECKSUM_BYTES) > FORMAT_VERSION) return "TooNew"
  return packr.unpack(frame.subarray(CHECKSUM_BYTES + 1))
}
