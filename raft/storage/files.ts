import { open, rename, rm, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { decode } from "../codec.ts"
import { StorageError } from "../errors.ts"

export const PARTIAL_SUFFIX = ".partial"
let partialCount = 0

export const codeOf = (error: unknown): unknown => (error instanceof Error && "code" in error ? error.code : undefined)

export function decodeStored<A extends object>(bytes: Uint8Array, what: string): A {
  const value = decode<A>(bytes)
  if (value === "Damaged") throw new StorageError("Damaged", `${what} fails its checksum`)
  if (value === "TooNew") throw new StorageError("TooNew", `${what} was written by a newer version`)
  return value
}

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, "r")
  await folder.sync().finally(() => folder.close())
}

/** After a crash the file is either whole or absent. */
export async function createDurably(path: string, content: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
  const partial = `${path}.${++partialCount}${PARTIAL_SUFFIX}`
  const file = await open(partial, "w", 0o600)
  try {
    await writeFile(file, content)
    await file.sync()
    await rename(partial, path)
  } finally {
    await file.close()
    await rm(partial, { force: true })
  }
  await syncFolder(dirname(path))
}
