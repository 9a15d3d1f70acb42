import { existsSync } from "node:fs"
import { mkdir, readdir, rename, rm } from "node:fs/promises"
import { join } from "node:path"
import { pipeline } from "node:stream/promises"
import pLimit from "p-limit"
import type { ReadEntry } from "tar"
import { messageOf } from "../../contract/thrown.ts"
import { BlobError, type BlobStore } from "../../ports/blobs.ts"
import { launchFailed } from "../faults.ts"
import { run } from "./archive.ts"

const MAX_UNPACKED_BYTES = 2 * 2 ** 30
/** Each member counts as a block besides its contents, which bounds their number too. */
const MEMBER_BYTES = 16 * 1024
const MEMBER_TYPES: readonly string[] = ["File", "OldFile", "Directory", "SymbolicLink", "Link"]

/** Whoever made it, all of it belongs to this node's user, anybody may read it, and none of it is set-id. */
async function extractInto(folder: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  const { Unpack } = await import("tar")
  let total = 0
  const filter = (_: string, member: unknown): boolean => {
    const entry = member as ReadEntry
    const isRunnable = entry.type === "Directory" || ((entry.mode ?? 0) & 0o111) !== 0
    entry.mode = isRunnable ? 0o755 : 0o644
    total += entry.size + MEMBER_BYTES
    if (total > MAX_UNPACKED_BYTES) unpack.abort(new Error("it is over the limit of 2 GiB"))
    else if (MEMBER_TYPES.includes(entry.type)) return true
    else unpack.abort(new Error(`${entry.path} is not a file, a folder or a link`))
    return false
  }
  const options = { cwd: folder, strict: true, preserveOwner: false, noMtime: true }
  const unpack: InstanceType<typeof Unpack> = new Unpack({ ...options, filter })
  // Only its first complaint ends the pipeline.
  unpack.on("error", () => {})
  async function* buffers(): AsyncGenerator<Buffer> {
    for await (const chunk of bytes) yield Buffer.from(chunk)
  }
  await pipeline(buffers(), unpack as unknown as NodeJS.WritableStream)
  const { signal } = new AbortController()
  await run("chmod", ["-R", "a+rX", folder], signal)
  await run("sync", ["-f", folder], signal)
}

/** The archives that this node's instances mount, each unpacked once, inside a folder that only this user may enter. */
export class Shelf {
  private readonly inTurn = pLimit(1)

  constructor(
    private readonly root: string,
    private readonly blobs: BlobStore["Service"],
  ) {}

  pathOf(digest: string): string {
    return join(this.root, digest)
  }

  stock(digest: string): Promise<void> {
    return this.inTurn(async () => {
      if (existsSync(this.pathOf(digest))) return
      const draft = `${this.pathOf(digest)}.partial`
      await rm(draft, { recursive: true, force: true })
      await mkdir(draft, { recursive: true, mode: 0o700 })
      await extractInto(draft, this.blobs.read(digest)).catch((error) => {
        const willPass = error instanceof BlobError && error.reason === "Unavailable"
        throw willPass ? error : launchFailed(`Cannot unpack the archive ${digest}: ${messageOf(error)}.`)
      })
      await rename(draft, this.pathOf(digest))
    })
  }

  /** `wanted` is asked when its turn has come, and only if the shelf holds anything. */
  keepOnly(wanted: () => readonly string[]): Promise<void> {
    return this.inTurn(async () => {
      const names = existsSync(this.root) ? await readdir(this.root) : []
      const kept = new Set(names.length > 0 ? wanted() : [])
      for (const name of names.filter((one) => !kept.has(one))) {
        // A half-removed one must not pass for whole.
        const doomed = join(this.root, `${name}.partial`)
        await rename(join(this.root, name), doomed)
        await rm(doomed, { recursive: true })
      }
    })
  }
}
