import { createHash } from "node:crypto"
import { crc32 } from "node:zlib"
import { Packr, Unpackr } from "msgpackr"
import { FORMAT_VERSION } from "../../domain/cluster/format.ts"
import type { Entry } from "../../domain/entry.ts"
import type { StoredBatch } from "../ports/history.ts"

/**
 * A batch is `hash (32) | previous hash (32) | version (1) | first index (6) | entry count (4) | entries | marks`.
 * The hash is the SHA-256 of all that follows it, so each batch vouches for the whole log before it.
 * Each entry has a mark, `length (4) | CRC-32 (4)`, which only serves to tell which of them was changed.
 */
const AT = { previous: 32, version: 64, first: 65, count: 71, entries: 75 } as const
const MARK_BYTES = 8

export const GENESIS_HASH = "0".repeat(64)

export interface Batch extends StoredBatch {
  readonly hash: string
  readonly previousHash: string
}

const packr = new Packr({ useRecords: true, sequential: true })
const unpackr = new Unpackr({ useRecords: true })

const view = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
const digestOf = (bytes: Uint8Array): Buffer => createHash("sha256").update(bytes.subarray(AT.previous)).digest()

export function encodeBatch(entries: readonly Entry[], previousHash: string, format = FORMAT_VERSION): Batch {
  // Structures are defined inside each batch. Shared ones would decode wrongly on another server.
  packr.clearSharedData()
  const marks = Buffer.allocUnsafe(entries.length * MARK_BYTES)
  const packed = entries.map((entry, at) => {
    const part = packr.pack(entry)
    marks.writeUInt32BE(crc32(part), marks.writeUInt32BE(part.length, at * MARK_BYTES))
    return part
  })
  const bytes = Buffer.concat([Buffer.allocUnsafe(AT.entries), ...packed, marks])
  bytes.write(previousHash, AT.previous, "hex")
  bytes.writeUInt8(format, AT.version)
  bytes.writeUIntBE(entries[0]?.index ?? 0, AT.first, 6)
  bytes.writeUInt32BE(entries.length, AT.count)
  digestOf(bytes).copy(bytes)
  return openBatch(bytes)
}

export function assertKnownVersion(version: number): void {
  if (version > FORMAT_VERSION)
    throw new Error(`The data has format ${version}, and this rune knows only ${FORMAT_VERSION}. Run a newer rune.`)
}

/** Reads the header only. */
export function openBatch(bytes: Uint8Array): Batch {
  const header = view(bytes)
  assertKnownVersion(header.readUInt8(AT.version))
  const first = header.readUIntBE(AT.first, 6)
  return {
    bytes,
    first,
    last: first + header.readUInt32BE(AT.count) - 1,
    hash: header.toString("hex", 0, AT.previous),
    previousHash: header.toString("hex", AT.previous, AT.version),
  }
}

export const isIntact = ({ bytes, hash }: Batch): boolean => digestOf(bytes).toString("hex") === hash

const marksAt = ({ bytes, first, last }: Batch): number => bytes.length - (last - first + 1) * MARK_BYTES

export const entriesOf = (batch: Batch): Entry[] =>
  unpackr.unpackMultiple(batch.bytes.subarray(AT.entries, marksAt(batch))) as Entry[]

/** Says what is wrong with a batch that is not intact, and that should begin at `first`. */
export function damageIn(batch: Batch, first = batch.first): { readonly index: number; readonly message: string } {
  const bytes = view(batch.bytes)
  const marks = marksAt(batch)
  let start: number = AT.entries
  for (let mark = marks, index = first; marks >= AT.entries && mark < bytes.length; mark += MARK_BYTES, index++) {
    const end = start + bytes.readUInt32BE(mark)
    if (crc32(bytes.subarray(start, end)) !== bytes.readUInt32BE(mark + 4))
      return { index, message: `Entry ${index} was changed.` }
    start = end
  }
  return { index: first, message: `The batch that begins with entry ${first} was changed.` }
}
