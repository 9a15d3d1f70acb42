import { type FileHandle, open, rename, rm, writeFile } from "node:fs/promises"
import { dirname } from "node:path"

const syncAndClose = (handle: FileHandle): Promise<void> => handle.sync().finally(() => handle.close())

/** After a crash the file holds its old content or the new, and never has a wider mode than `mode`. */
export const writeAtomically = async (
  path: string,
  data: string | Uint8Array | AsyncIterable<Uint8Array>,
  mode: number,
): Promise<void> => {
  const draft = `${path}.${crypto.randomUUID()}.tmp`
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
