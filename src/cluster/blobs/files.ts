import { createHash, randomUUID } from "node:crypto"
import { fsync, openSync } from "node:fs"
import { type FileHandle, mkdir, open, opendir, rename, rm, stat, statfs, utimes } from "node:fs/promises"
import { join } from "node:path"
import { promisify } from "node:util"
import * as Schema from "effect/Schema"
import pLimit from "p-limit"
import { type BlobRef, Digest } from "../../../domain/blob/model.ts"
import { coalesced } from "../../ports/coalesce.ts"
import { CHUNK_BYTES } from "./contract.ts"

/** Syncing as it goes keeps the log's own syncs from waiting behind gigabytes. */
const SYNC_EVERY_BYTES = 4 * 1024 * 1024
/** The log shares the disk, and a server stops when that cannot grow. */
const SPARED_BYTES = 256 * 1024 * 1024

const DRAFTS = "drafts"

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>

export const isDigest = Schema.is(Digest)

const unlessAbsent = (error: NodeJS.ErrnoException): undefined => {
  if (error.code !== "ENOENT") throw error
  return undefined
}

/** All that matters has been read or synced by then, so nobody waits for it. */
const closeSoon = (file: FileHandle | Promise<FileHandle>): void =>
  void Promise.resolve(file)
    .then((opened) => opened.close())
    .catch(() => {})

async function* chunksOf(file: FileHandle, offset: number, size: number): AsyncGenerator<Uint8Array> {
  for (let position = offset; position < size; ) {
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - position))
    const { bytesRead } = await file.read(buffer, 0, buffer.length, position)
    if (bytesRead === 0) return
    position += bytesRead
    yield buffer.subarray(0, bytesRead)
  }
}

/** One server's copies: a file for each, named by its digest. */
export class BlobFiles {
  private readonly drafts: string
  /** Keeps a removal from falling between the renewal of a file and the look at its age. */
  private readonly inTurn = pLimit(1)
  /** Leaves threads of Node's pool to the log. */
  private readonly syncing = pLimit(2)

  /** One sync serves all the renames before it. */
  private readonly syncFolder = coalesced(() => promisify(fsync)(this.descriptor))

  private constructor(
    private readonly folder: string,
    /** Of the folder. It is open for as long as the process lives. */
    private readonly descriptor: number,
  ) {
    this.drafts = join(folder, DRAFTS)
  }

  static async open(dataDir: string): Promise<BlobFiles> {
    const folder = join(dataDir, "blobs")
    await rm(join(folder, DRAFTS), { recursive: true, force: true })
    await mkdir(join(folder, DRAFTS), { recursive: true, mode: 0o700 })
    return new BlobFiles(folder, openSync(folder, "r"))
  }

  async write(chunks: Chunks): Promise<BlobRef> {
    const draft = join(this.drafts, randomUUID())
    const opening = open(draft, "wx", 0o600)
    try {
      const [file] = await Promise.all([opening, this.assertRoom()])
      const blob = await this.fill(file, chunks)
      await this.inTurn(() => rename(draft, this.pathOf(blob.digest)))
      await this.syncFolder()
      return blob
    } catch (error) {
      await Promise.allSettled([opening])
      await rm(draft, { force: true })
      throw error
    } finally {
      closeSoon(opening)
    }
  }

  /** Gives `null` alone if there is no sound copy. A damaged one is moved aside, so that repair sees a gap. */
  async *read(digest: string, offset = 0): AsyncGenerator<Uint8Array | null> {
    const file = await open(this.pathOf(digest), "r").catch(unlessAbsent)
    if (!file) return yield null
    try {
      const { size } = await file.stat()
      const hash = createHash("sha256")
      let last: Uint8Array = new Uint8Array()
      for await (last of chunksOf(file, 0, size)) hash.update(last)
      if (hash.digest("hex") === digest)
        return yield* last.length === size && offset < size ? [last.subarray(offset)] : chunksOf(file, offset, size)
      await rename(this.pathOf(digest), `${this.pathOf(digest)}.damaged`).catch(unlessAbsent)
      yield null
    } finally {
      closeSoon(file)
    }
  }

  async has(digest: string): Promise<boolean> {
    return (await stat(this.pathOf(digest)).catch(unlessAbsent)) !== undefined
  }

  /** Makes a copy as young as a new one, and tells whether there is one. */
  renew(digest: string): Promise<boolean> {
    const now = new Date()
    return this.inTurn(() => utimes(this.pathOf(digest), now, now).then(() => true, unlessAbsent)).then(Boolean)
  }

  /** Removes each copy that has not been written since the time that is given for it. Without one, it stays. */
  async collect(cutOffOf: (digest: string) => number | undefined): Promise<void> {
    for await (const { name } of await opendir(this.folder)) {
      const [digest = ""] = name.split(".")
      if (!isDigest(digest) || cutOffOf(digest) === undefined) continue
      await this.inTurn(async () => {
        const file = await stat(this.pathOf(name)).catch(unlessAbsent)
        if (file && file.mtimeMs < (cutOffOf(digest) ?? 0)) await rm(this.pathOf(name), { force: true })
      })
    }
  }

  private async fill(file: FileHandle, chunks: Chunks): Promise<BlobRef> {
    const hash = createHash("sha256")
    let [size, synced] = [0, 0]
    for await (const chunk of chunks) {
      hash.update(chunk)
      await file.appendFile(chunk)
      size += chunk.length
      if (size - synced < SYNC_EVERY_BYTES) continue
      await Promise.all([this.syncing(() => file.datasync()), this.assertRoom()])
      synced = size
    }
    await this.syncing(() => file.sync())
    return { digest: hash.digest("hex"), size }
  }

  private async assertRoom(): Promise<void> {
    const { bavail, bsize } = await statfs(this.folder)
    if (bavail * bsize < SPARED_BYTES) throw new Error(`The disk of ${this.folder} has less than 256 MiB free`)
  }

  private pathOf(name: string): string {
    return join(this.folder, name)
  }
}
