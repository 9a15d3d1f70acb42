import { createHash } from "node:crypto"
import { Packr } from "msgpackr"
import { FORMAT_VERSION } from "../../domain/cluster/model.ts"
import type { Entry } from "../../domain/entry.ts"
import type { StoredBatch } from "../ports/history.ts"

/**
 * A batch is `hash (32) | previous hash (32) | version (1) | first index (6) | entry count (4) | entries`.
 * The hash is the SHA-256 of all that follows it, so each batch vouches for the whole log before it.
 */
const AT = { previous: 32, version: 64, first: 65, count: 71, entries: 75 } as const

export const GENESIS_HASH = "0".repeat(64)

export interface Batch extends StoredBatch {
  readonly hash: string
  readonly previousHash: string
}

/** Structures are defined inside each batch. Shared ones would decode wrongly on another server. */
const packr = new Packr({ useRecords: true })

const view = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
const digestOf = (bytes: Uint8Array): Buffer => createHash("sha256").update(bytes.subarray(AT.previous)).digest()

export function encodeBatch(entries: readonly Entry[], previousHash: string): Batch {
  const body = packr.pack(entries)
  const bytes = Buffer.allocUnsafe(AT.entries + body.length)
  bytes.write(previousHash, AT.previous, "hex")
  bytes.writeUInt8(FORMAT_VERSION, AT.version)
  bytes.writeUIntBE(entries[0]?.index ?? 0, AT.first, 6)
  bytes.writeUInt32BE(entries.length, AT.count)
  body.copy(bytes, AT.entries)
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

export const entriesOf = ({ bytes }: Batch): Entry[] => packr.unpack(bytes.subarray(AT.entries))
