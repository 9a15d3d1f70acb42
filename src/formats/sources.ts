import { createReadStream } from "node:fs"
import { readdir, stat } from "node:fs/promises"
import { join, resolve } from "node:path"
import { getSystemErrorMap } from "node:util"
import { MAX_REQUEST_BYTES } from "../../domain/core/limits.ts"
import { type Fault, mebibytes, type Place } from "./fault.ts"
import type { Scalar, Tree } from "./tree.ts"

/** What it takes to read a template's output as if it were the template. */
export interface Rendering {
  placeAt(offset: number): Place
  fill(written: Scalar, isPlain: boolean): Tree
  /** Complete once the text has been parsed. */
  readonly faults: readonly Fault[]
}

export interface Source {
  readonly file: string
  readonly text: string
  readonly rendering?: Rendering
}

export const MANIFEST_FILE = "runeset.yaml"

const STDIN = "-"

/** The text of each file that the paths name, once each and in order, or why there is none. */
export async function* sourcesAt(
  paths: readonly string[],
  recursive: boolean,
  names: RegExp,
): AsyncGenerator<Source | Fault> {
  const seen = new Set<string>()
  for (const path of paths) {
    try {
      const files = path !== STDIN && (await stat(path)).isDirectory() ? await filesIn(path, recursive, names) : [path]
      const deeper = recursive ? "" : " (-r reads subdirectories too)"
      if (files.length === 0) yield { file: path, message: `has no .yaml, .yml or .json files${deeper}` }
      for (const file of files) {
        if (seen.has(resolve(file))) continue
        seen.add(resolve(file))
        yield await sourceAt(file)
      }
    } catch (error) {
      yield unreadable(path, error)
    }
  }
}

export const sourceAt = (file: string): Promise<Source | Fault> => read(file).catch((error) => unreadable(file, error))

/** Hidden files are editors' and tools' own. Links to directories are not followed, so there is no cycle. */
async function filesIn(directory: string, recursive: boolean, names: RegExp): Promise<string[]> {
  const entries = (await readdir(directory, { withFileTypes: true })).filter(({ name }) => !name.startsWith("."))
  // A runeset's other files mean nothing alone.
  if (entries.some(({ name }) => name === MANIFEST_FILE)) return [join(directory, MANIFEST_FILE)]
  const files: string[] = []
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(directory, entry.name)
    if (entry.isDirectory()) files.push(...(recursive ? await filesIn(path, recursive, names) : []))
    else if (names.test(entry.name)) files.push(path)
  }
  return files
}

async function read(path: string): Promise<Source | Fault> {
  const file = path === STDIN ? "<stdin>" : path
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of path === STDIN ? process.stdin : createReadStream(path)) {
    bytes += chunk.length
    if (bytes > MAX_REQUEST_BYTES) return oversized(file)
    chunks.push(chunk)
  }
  return sourceOf(file, Buffer.concat(chunks))
}

export const oversized = (file: string): Fault => ({
  file,
  message: `is over the limit of ${mebibytes(MAX_REQUEST_BYTES)} per cast file`,
})

export function sourceOf(file: string, bytes: Uint8Array): Source | Fault {
  try {
    return { file, text: new TextDecoder("utf-8", { fatal: true }).decode(bytes) }
  } catch {
    return { file, message: "is not UTF-8 text; save it as UTF-8" }
  }
}

export function unreadable(file: string, error: unknown): Fault {
  const { errno = 0, message } = error as NodeJS.ErrnoException
  return { file, message: `cannot be read: ${getSystemErrorMap().get(errno)?.[1] ?? message}` }
}
