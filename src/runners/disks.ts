import { statfs } from "node:fs/promises"

const GIB = 1024 ** 3
/** A disk is short of space below the smaller of these, or below half that share of its inodes. */
const LOW_SHARE = 0.1
const LOW_BYTES = 5 * GIB
/** It takes this many times as much to end the pressure, so that a node does not flap. */
const RELIEF = 1.5

async function isShort(folder: string, margin: number): Promise<boolean> {
  const disk = await statfs(folder).catch(() => undefined)
  if (!disk) return false
  const lowBytes = Math.min(LOW_SHARE * disk.blocks * disk.bsize, LOW_BYTES)
  return disk.bavail * disk.bsize < margin * lowBytes || disk.ffree < (margin * LOW_SHARE * disk.files) / 2
}

/** Says which of the folders' disks is nearly full, if any is. It holds no figure, so it changes only with the facts. */
export async function pressureOn(folders: readonly string[], before: string | undefined): Promise<string | undefined> {
  for (const folder of folders) {
    const pressure = `the disk that holds ${folder} is nearly full: free some space`
    if (await isShort(folder, pressure === before ? RELIEF : 1)) return pressure
  }
  return undefined
}
