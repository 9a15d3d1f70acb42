import { existsSync, lstatSync } from "node:fs"
import { mkdir, readdir, rm } from "node:fs/promises"
import { join, resolve } from "node:path"
import * as Result from "effect/Result"

/** How much of an ended instance's output is kept. */
export const KEPT_OUTPUT_BYTES = 200 * 1024

/** A live workload's output takes at least this much before any is dropped, and about twice that at most. */
export const OUTPUT_FILE_BYTES = 10 * 1024 * 1024

/** A link counts, even if it leads nowhere. */
const isEntry = (path: string): boolean => Result.isSuccess(Result.try(() => lstatSync(path)))

/** The folders in `instances/` of a data directory, one for each instance that has files. */
export class Folders {
  readonly root: string
  readonly dataDir: string

  constructor(
    dataDir: string,
    readonly keptOutputBytes = KEPT_OUTPUT_BYTES,
  ) {
    this.dataDir = resolve(dataDir)
    this.root = resolve(dataDir, "instances")
  }

  path(instanceId: string, name = ""): string {
    return join(this.root, instanceId, name)
  }

  async make(instanceId: string, subfolder = ""): Promise<void> {
    await mkdir(this.path(instanceId, subfolder), { recursive: true, mode: 0o700 })
  }

  /** The instances whose folder has an entry of this name. */
  async holding(name: string): Promise<string[]> {
    const ids = existsSync(this.root) ? await readdir(this.root) : []
    return ids.filter((id) => isEntry(this.path(id, name)))
  }

  delete(instanceId: string, name = ""): Promise<void> {
    return rm(this.path(instanceId, name), { recursive: true, force: true })
  }
}
