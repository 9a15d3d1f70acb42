import { existsSync } from "node:fs"
import { mkdir, readdir, rm } from "node:fs/promises"
import { join, resolve } from "node:path"

/** How much of an ended instance's output is kept. */
export const KEPT_OUTPUT_BYTES = 200 * 1024

/** A live workload's output takes two files of this size. */
export const OUTPUT_FILE_BYTES = 10 * 1024 * 1024

/** The folders in `instances/` of a data directory, one for each instance that has files. */
export class Folders {
  readonly root: string

  constructor(dataDir: string) {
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
    return ids.filter((id) => existsSync(this.path(id, name)))
  }

  delete(instanceId: string, name = ""): Promise<void> {
    return rm(this.path(instanceId, name), { recursive: true, force: true })
  }
}
