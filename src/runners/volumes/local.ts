import { existsSync } from "node:fs"
import { chmod, mkdir, open, rename, rm, statfs } from "node:fs/promises"
import { join } from "node:path"
import type { Readable } from "node:stream"
import type { Copy } from "../../../domain/volume/model.ts"
import { launchFailed } from "../faults.ts"
import { pack, unpack } from "./archive.ts"
import type { Driver, Source } from "./driver.ts"

type Named = Pick<Copy, "handle">

/**
 * A folder for each copy, inside one that only this user may enter. A copy is filled under another name and renamed
 * when it is whole, so one that exists is never half made, and is never written over.
 */
export class LocalDriver implements Driver {
  constructor(private readonly root: string) {}

  pathOf({ handle }: Named): string {
    return join(this.root, handle)
  }

  draftOf(copy: Named): string {
    return `${this.pathOf(copy)}.partial`
  }

  has(copy: Named): boolean {
    return existsSync(this.pathOf(copy))
  }

  /** Begins an empty draft, and says how many bytes there is room for. */
  async allocate(copy: Named): Promise<number> {
    await mkdir(this.root, { recursive: true, mode: 0o700 })
    await this.dropDraft(copy)
    await mkdir(this.draftOf(copy))
    // Whichever user a workload runs as can write to a new volume.
    await chmod(this.draftOf(copy), 0o777)
    const { bavail, bsize } = await statfs(this.root)
    return bavail * bsize
  }

  async fill(copy: Named, archive: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void> {
    await this.allocate(copy)
    await unpack(this.draftOf(copy), archive, signal).catch(async (error) => {
      await this.dropDraft(copy)
      throw error
    })
  }

  async commit(copy: Named): Promise<void> {
    await rename(this.draftOf(copy), this.pathOf(copy))
    const root = await open(this.root)
    await root.sync().finally(() => root.close())
  }

  async provision(copy: Named): Promise<string> {
    if (!this.has(copy)) await this.allocate(copy).then(() => this.commit(copy))
    return this.pathOf(copy)
  }

  async locate(copy: Named): Promise<Source> {
    if (!this.has(copy))
      throw launchFailed(`The folder ${this.pathOf(copy)} is gone. Put it back, or restore a snapshot.`)
    return { source: this.pathOf(copy) }
  }

  async archive(copy: Named, signal: AbortSignal, use: (archive: Readable) => Promise<void>): Promise<void> {
    await use(pack((await this.locate(copy)).source, signal))
  }

  async remove(copy: Named): Promise<void> {
    await this.dropDraft(copy)
    await rm(this.pathOf(copy), { recursive: true, force: true })
  }

  private dropDraft(copy: Named): Promise<void> {
    return rm(this.draftOf(copy), { recursive: true, force: true })
  }
}
