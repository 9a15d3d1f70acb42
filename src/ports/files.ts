import { copyFile, stat, truncate } from "node:fs/promises"

export { writeAtomically } from "../contract/atomic-write.ts"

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
