import type { Stats } from "node:fs"
import { lstat, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { writeAtomically } from "./atomic-write.ts"

const MARKER_FILE = ".runelog-root.json"

interface Marker {
  readonly owner: string
  /** All that may be written over or removed. */
  readonly paths: readonly string[]
}

/** Nothing has been written when this is thrown. */
export class NotOwned extends Error {}

function unlessAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error
  return undefined
}

const statsOf = (path: string): Promise<Stats | undefined> => lstat(path).catch(unlessAbsent)

async function markerIn(folder: string): Promise<Partial<Marker> | undefined> {
  const text = await readFile(join(folder, MARKER_FILE), "utf8").catch(unlessAbsent)
  try {
    return text === undefined ? undefined : { ...JSON.parse(text) }
  } catch {
    return {}
  }
}

export const isOwnedBy = async (folder: string, owner: string): Promise<boolean> =>
  (await markerIn(folder))?.owner === owner

/** No step to it may be a link, and only what was written here before may be in its place. */
async function checkDestination(folder: string, path: string, own: ReadonlySet<string>): Promise<void> {
  const steps = path.split("/")
  for (let depth = 1; depth <= steps.length; depth++) {
    const part = steps.slice(0, depth).join("/")
    const stats = await statsOf(join(folder, part))
    if (!stats || (stats.isFile() && own.has(part))) return
    if (!stats.isDirectory() || part === path)
      throw new NotOwned(`${join(folder, part)} is in the way, and Runelog did not write it.`)
  }
}

/** Puts these files in place of those of the last call. It checks every destination first, and leaves all else alone. */
export async function restoreFolder(
  folder: string,
  owner: string,
  files: Readonly<Record<string, string>>,
): Promise<void> {
  const marker = await markerIn(folder)
  if (marker ? marker.owner !== owner : (await readdir(folder).catch(unlessAbsent))?.length)
    throw new NotOwned(`${folder} is not empty, and does not belong to ${owner}.`)
  const [own, paths] = [new Set(marker?.paths), Object.keys(files)]
  const all = [...new Set([...own, ...paths])]
  for (const path of all) await checkDestination(folder, path, own)

  const mark = (paths: readonly string[]): Promise<void> =>
    writeAtomically(join(folder, MARKER_FILE), JSON.stringify({ owner, paths } satisfies Marker), 0o600)
  await mkdir(folder, { recursive: true, mode: 0o700 })
  if (!marker || all.length > own.size) await mark(all)
  for (const path of own) await rm(join(folder, path), { force: true })
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true })
    await writeFile(join(folder, path), text, { flag: "wx" })
  }
  if (all.length > paths.length) await mark(paths)
}
