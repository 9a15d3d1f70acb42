import { randomUUID } from "node:crypto"
import { copyFile, type FileHandle, open, rename, rm, stat, truncate, writeFile } from "node:fs/promises"
import { dirname } from "node:path"

const syncAndClose = (handle: FileHandle): Promise<void> => handle.sync().finally(() => handle.close())

/** After a crash the file holds its old content or the new, and never has a wider mode than `mode`. */
export const writeAtomically = async (
  path: string,
  data: string | Uint8Array | AsyncIterable<Uint8Array>,
  mode: number,
): Promise<void> => {
  const draft = `${path}.${randomUUID()}.tmp`
  try {
    const handle = await open(draft, "wx", mode)
    await writeFile(handle, data).finally(() => syncAndClose(handle))
    await rename(draft, path)
  } catch (error) {
    await rm(draft, { force: true })
    throw error
  }
  await syncAndClose(await open(dirname(path), "r"))
}

/**
 * Moves the content of a file larger than `maxBytes` to `path.1`, and tells whether it did. It copies and truncates
 * because the writer keeps its descriptor, which must be in append mode. What is written in between is lost.
 */
export const capFile = async (path: string, maxBytes: number): Promise<boolean> => {
  const file = await stat(path).catch(() => undefined)
  if (!file || file.size <= maxBytes) return false
  // On a full disk the copy fails, and truncating matters most.
  await copyFile(path, `${path}.1`).finally(() => truncate(path))
  return true
}
