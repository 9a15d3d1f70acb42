import { createHash } from "node:crypto"
import type { FileHandle } from "node:fs/promises"
import { FORMAT_VERSION } from "../../domain/cluster/model.ts"
import { assertKnownVersion } from "./batch.ts"
import type { History } from "./history.ts"
import { type Edition, writeSnapshot } from "./snapshot.ts"

/**
 * A backup is a signature line, then parts of `kind (1) | length (4) | bytes`: the sealed certificate authority,
 * the snapshot's chunks, the history's batches, and the SHA-256 of all before it.
 */
const SIGNATURE = "runelog backup "
const PART_KINDS = ["authority", "snapshot", "history", "digest"] as const
const PART_HEADER_BYTES = 5

export interface Part {
  readonly kind: (typeof PART_KINDS)[number]
  readonly bytes: Uint8Array
}

const signatureOf = (version: number): Buffer => Buffer.from(`${SIGNATURE}${String(version).padStart(4, "0")}\n`)

function frame({ kind, bytes }: Part): Buffer {
  const header = Buffer.alloc(PART_HEADER_BYTES, PART_KINDS.indexOf(kind))
  header.writeUInt32BE(bytes.length, 1)
  return Buffer.concat([header, bytes])
}

async function* partsOf(edition: Edition, history: History, sealedAuthority: string): AsyncGenerator<Part> {
  yield { kind: "authority", bytes: Buffer.from(sealedAuthority) }
  for await (const bytes of writeSnapshot(edition)) yield { kind: "snapshot", bytes }
  let chainHash = ""
  for await (const { bytes, hash } of history.batches(1, edition.state.index)) {
    yield { kind: "history", bytes }
    chainHash = hash
  }
  if (chainHash !== edition.chainHash) throw new Error("The history does not reach the state.")
}

/** The state and the history up to exactly the same entry. */
export async function* writeBackup(
  edition: Edition,
  history: History,
  sealedAuthority: string,
): AsyncGenerator<Uint8Array> {
  const digest = createHash("sha256")
  yield signatureOf(FORMAT_VERSION)
  for await (const part of partsOf(edition, history, sealedAuthority)) {
    const framed = frame(part)
    digest.update(framed)
    yield framed
  }
  yield frame({ kind: "digest", bytes: digest.digest() })
}

/** Throws, at the latest at its end, if the file is not a whole backup. */
export async function* readBackup(file: FileHandle): AsyncGenerator<Part> {
  const { size } = await file.stat()
  const damaged = new Error("The backup is truncated or damaged. Use another copy.")
  let position = 0
  async function take(length: number): Promise<Buffer> {
    if (position + length > size) throw damaged
    const { buffer } = await file.read(Buffer.allocUnsafe(length), 0, length, position)
    position += length
    return buffer
  }

  const signature = (await take(Math.min(size, signatureOf(0).length))).toString()
  if (!signature.startsWith(SIGNATURE)) throw new Error("This is not a file from `rune cluster backup`.")
  assertKnownVersion(Number(signature.slice(SIGNATURE.length)))
  const digest = createHash("sha256")
  for (;;) {
    const header = await take(PART_HEADER_BYTES)
    const kind = PART_KINDS[header.readUInt8(0)]
    const bytes = await take(header.readUInt32BE(1))
    if (kind === "digest" && digest.digest().equals(bytes) && position === size) return
    if (kind === undefined || kind === "digest") throw damaged
    digest.update(header).update(bytes)
    yield { kind, bytes }
  }
}
