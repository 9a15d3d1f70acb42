import { randomUUID } from "node:crypto"
import {
  access,
  chmod,
  chown,
  constants,
  lstat,
  mkdir,
  readdir,
  readlink,
  rename,
  rm,
  rmdir,
  statfs,
  symlink,
  writeFile,
} from "node:fs/promises"
import { dirname, join } from "node:path"
import { messageOf } from "../contract/thrown.ts"
import { launchFailed } from "./faults.ts"
import type { Folders } from "./folders.ts"
import type { Bind, Supplies } from "./runtime.ts"

const MEMORY_FOLDERS = ["/run", "/dev/shm"]
const TMPFS_MAGIC = 0x01021994

async function memoryFolder(): Promise<string | undefined> {
  for (const folder of MEMORY_FOLDERS) {
    const found = await Promise.all([statfs(folder), access(folder, constants.W_OK)]).catch(() => undefined)
    if (found?.[0].type === TMPFS_MAGIC) return folder
  }
  return undefined
}

type Mount = Supplies["mounts"][number]

export async function handOver(
  path: string,
  { fsUser, fsGroup, fsMode }: Pick<Mount, "fsUser" | "fsGroup" | "fsMode">,
): Promise<void> {
  if ((fsUser ?? fsGroup ?? fsMode) === undefined) return
  const { uid, gid, mode } = await lstat(path)
  if ((fsUser ?? uid) !== uid || (fsGroup ?? gid) !== gid) await chown(path, fsUser ?? uid, fsGroup ?? gid)
  const wanted = fsMode === undefined ? undefined : Number.parseInt(fsMode, 8)
  if (wanted !== undefined && wanted !== (mode & 0o7777)) await chmod(path, wanted)
}

/** A mount of one file would go on showing the old one after a rename. */
async function overwrite(folder: string, mount: Mount): Promise<void> {
  for (const { path, bytes } of mount.files) {
    await chmod(join(folder, path), 0o644)
    await writeFile(join(folder, path), bytes)
    await handOver(join(folder, path), { fsMode: "0444", ...mount })
  }
}

/** Modes are set outright, since the umask must not keep the workload's user out. */
async function writeFolder(root: string, mount: Mount): Promise<void> {
  await mkdir(root)
  await chmod(root, 0o755)
  for (const { path, bytes } of mount.files) {
    await mkdir(dirname(join(root, path)), { recursive: true })
    for (let folder = dirname(path); folder !== "."; folder = dirname(folder)) await chmod(join(root, folder), 0o755)
    await writeFile(join(root, path), bytes, { flag: "wx" })
    await handOver(join(root, path), { fsMode: "0444", ...mount })
  }
}

/**
 * The files that workloads mount. Anyone may read them, but they lie inside a folder that only this user may enter,
 * so only a mount leads to them. That folder is in memory if possible, and a link in the data directory finds it.
 */
export class Mounts {
  constructor(
    private readonly folders: Folders,
    /** The link's name, which tells whose workload it is. */
    readonly link: string,
  ) {}

  async write(id: string, mounts: Supplies["mounts"]): Promise<Bind[]> {
    await this.delete(id)
    if (mounts.length === 0) return []
    try {
      await this.folders.make(id)
      const root = join((await memoryFolder()) ?? this.folders.path(id), `rune-${randomUUID()}`)
      await symlink(root, this.folders.path(id, this.link))
      await mkdir(root, { mode: 0o700 })
      for (const [at, mount] of mounts.entries()) await writeFolder(join(root, String(at)), mount)
    } catch (error) {
      await this.delete(id)
      throw launchFailed(`Cannot write the files of its mounts: ${messageOf(error)}.`)
    }
    return this.find(id, mounts)
  }

  /** For a workload that runs. Each file changes in one step, and those of keys that are gone go last. */
  async rewrite(id: string, mounts: Supplies["mounts"]): Promise<void> {
    for (const [at, { source }] of (await this.find(id, mounts)).entries()) {
      const mount = mounts[at] as Mount
      if (mount.key !== undefined) {
        await overwrite(dirname(source), mount)
        continue
      }
      const [{ files }, draft] = [mount, `${source}.next`]
      await rm(draft, { recursive: true, force: true })
      await writeFolder(draft, mount)
      for (const { path } of files) await rename(join(draft, path), join(source, path))
      const kept = new Set(files.map(({ path }) => path.split("/")[0]))
      for (const name of await readdir(source)) if (!kept.has(name)) await rm(join(source, name))
      await rm(draft, { recursive: true })
    }
  }

  /** Where `write` has put them. */
  async find(id: string, mounts: Supplies["mounts"]): Promise<Bind[]> {
    const root = mounts.length > 0 ? await readlink(this.folders.path(id, this.link)) : ""
    return mounts.map(({ mountPath, key = "" }, at) => ({
      source: join(root, String(at), key),
      target: mountPath,
      ...(key && { isFile: true }),
    }))
  }

  async delete(id: string): Promise<void> {
    const root = await readlink(this.folders.path(id, this.link)).catch(() => undefined)
    if (root === undefined) return
    // After a reboot, someone else may have taken the name.
    const folder = await lstat(root).catch(() => undefined)
    if (folder && folder.uid === process.getuid?.()) await rm(root, { recursive: true })
    await this.folders.delete(id, this.link)
    // Nothing else would lead to an empty folder again.
    await rmdir(this.folders.path(id)).catch(() => {})
  }
}
