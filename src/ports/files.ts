import { appendFileSync, closeSync, ftruncateSync, openSync, readSync, statSync } from "node:fs"
import { copyFile, rename, stat, truncate } from "node:fs/promises"

export { writeAtomically } from "../contract/atomic-write.ts"

const CATCH_UP_BYTES = 1024 * 1024
const CATCH_UP_READS = 16

/** A `catch` handler for a file that need not exist. */
export function unlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error
}

/** Adds to the copy what has been written since, and truncates straight after a read that finds nothing more. */
function moveRest(path: string, copy: string): void {
  const [buffer, file] = [Buffer.allocUnsafe(CATCH_UP_READS * CATCH_UP_BYTES), openSync(path, "r+")]
  try {
    const start = statSync(copy).size
    let length = 0
    for (let reads = 0, read = 1; read > 0 && reads < CATCH_UP_READS; reads++) {
      read = readSync(file, buffer, length, CATCH_UP_BYTES, start + length)
      length += read
    }
    ftruncateSync(file)
    appendFileSync(copy, buffer.subarray(0, length))
  } finally {
    closeSync(file)
  }
}

/**
 * Moves the content of a file larger than `maxBytes` to `path.1`, and tells whether it did. It copies and truncates
 * because the writer keeps its descriptor, which must be in append mode. A write in the microseconds between is lost.
 */
export const capFile = async (path: string, maxBytes: number): Promise<boolean> => {
  const file = await stat(path).catch(() => undefined)
  if (!file || file.size <= maxBytes) return false
  const copy = `${path}.next`
  // On a full disk the copy fails, and truncating matters most.
  await copyFile(path, copy).catch((error: unknown) => truncate(path).then(() => Promise.reject(error)))
  moveRest(path, copy)
  await rename(copy, `${path}.1`)
  return true
}
