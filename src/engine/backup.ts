import { createHash } from "node:crypto"
import { type FileHandle, open } from "node:fs/promises"
import { Readable } from "node:stream"
import { formatOf } from "../../domain/cluster/model.ts"
import type { Archive } from "./archive.ts"
import { assertKnownVersion } from "./batch.ts"
import { type Edition, FIRST_EDITION, readSnapshot, writeSnapshot } from "./snapshot.ts"

/**
 * A backup is a signature line, then parts of `kind (1) | length (4) | bytes`: the sealed certificate authority,
 * the chunks of each blob with an empty one after them, the snapshot's chunks, those of the state that a trimmed
 * history begins after, the history's batches, and the SHA-256 of all before it.
 */
const SIGNATURE = "runelog backup "
const PART_KINDS = ["authority", "snapshot", "history", "digest", "origin", "blob"] as const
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

type Blobs = AsyncIterable<AsyncIterable<Uint8Array>>

async function* contentsOf(
  edition: Edition,
  archive: Archive,
  sealedAuthority: string,
  blobs: Blobs,
): AsyncGenerator<Part> {
  yield { kind: "authority", bytes: Buffer.from(sealedAuthority) }
  for await (const blob of blobs) {
    for await (const bytes of blob) yield { kind: "blob", bytes }
    yield { kind: "blob", bytes: new Uint8Array() }
  }
  for await (const bytes of writeSnapshot(edition)) yield { kind: "snapshot", bytes }
  const { origin, history, milestones } = archive
  if (origin.index > 0)
    for await (const bytes of writeSnapshot(await milestones.load(origin))) yield { kind: "origin", bytes }
  let { chainHash } = origin
  for await (const { bytes, hash } of history.batches(origin.index + 1, edition.state.index)) {
    yield { kind: "history", bytes }
    chainHash = hash
  }
  if (chainHash !== edition.chainHash) throw new Error("The history does not reach the state.")
}

/** The state and the history up to exactly the same entry. */
export async function* writeBackup(
  edition: Edition,
  archive: Archive,
  sealedAuthority: string,
  blobs: Blobs,
): AsyncGenerator<Uint8Array> {
  const digest = createHash("sha256")
  yield signatureOf(formatOf(edition.state))
  for await (const part of archive.untrimmed(() => contentsOf(edition, archive, sealedAuthority, blobs))) {
    const framed = frame(part)
    digest.update(framed)
    yield framed
  }
  yield frame({ kind: "digest", bytes: digest.digest() })
}

/** Throws, at the latest at its end, if the file is not a whole backup. */
async function* readBackup(file: FileHandle): AsyncGenerator<Part> {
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

/** Reads to the end, so that damage anywhere in the file is found. */
export async function* partsOf(path: string, kind: Part["kind"]): AsyncGenerator<Uint8Array> {
  for await (const part of partsIn(path)) if (part.kind === kind) yield part.bytes
}

/** Each blob must be read to its end before the next is asked for. */
export async function* blobsOf(path: string): Blobs {
  const chunks = partsOf(path, "blob")
  async function* from(first: Uint8Array): AsyncGenerator<Uint8Array> {
    for (let chunk: Uint8Array | undefined = first; chunk?.length; chunk = (await chunks.next()).value) yield chunk
  }
  for await (const first of chunks) yield from(first)
}

async function* partsIn(path: string): AsyncGenerator<Part> {
  const file = await open(path)
  try {
    yield* readBackup(file)
  } finally {
    await file.close()
  }
}

export async function isBackup(path: string): Promise<boolean> {
  const file = await open(path)
  const { buffer } = await file.read(Buffer.alloc(SIGNATURE.length)).finally(() => file.close())
  return buffer.toString() === SIGNATURE
}

/** The state that the backup's history begins after. */
export async function originOfBackup(path: string): Promise<Edition> {
  const chunks: Uint8Array[] = []
  for await (const { kind, bytes } of partsIn(path)) {
    if (kind === "history") break
    if (kind === "origin") chunks.push(bytes)
  }
  return chunks.length > 0 ? readSnapshot(Readable.from(chunks)) : FIRST_EDITION
}
