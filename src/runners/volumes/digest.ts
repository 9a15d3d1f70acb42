import { createHash } from "node:crypto"
import { createReadStream } from "node:fs"
import { lstat, readdir, readFile, readlink } from "node:fs/promises"
import pLimit from "p-limit"

const FILES_AT_ONCE = 8
const READ_BYTES = 512 * 1024
const SLASH = Buffer.from("/")

/** Of a folder's names, kinds, modes, owners, links and contents. It owes nothing to tar, whose work it checks. */
export function digestOf(root: string, signal: AbortSignal): Promise<string> {
  const limit = pLimit(FILES_AT_ONCE)

  async function ofEntry(path: Buffer): Promise<string> {
    signal.throwIfAborted()
    const entry = await lstat(path)
    const hash = createHash("sha256").update(`${entry.mode} ${entry.uid} ${entry.gid} `)
    if (entry.isSymbolicLink()) hash.update(await readlink(path, "buffer"))
    else if (entry.isFile() && entry.size <= READ_BYTES) hash.update(await readFile(path))
    else if (entry.isFile())
      for await (const chunk of createReadStream(path, { highWaterMark: READ_BYTES, signal })) hash.update(chunk)
    return hash.digest("hex")
  }

  async function ofFolder(path: Buffer): Promise<string> {
    const hash = createHash("sha256").update(await ofEntry(path))
    // A socket means nothing without its listener, and no archive holds one.
    const entries = (await readdir(path, { encoding: "buffer", withFileTypes: true }))
      .filter((entry) => !entry.isSocket())
      .sort((a, b) => Buffer.compare(a.name, b.name))
    const pathOf = ({ name }: { readonly name: Buffer }): Buffer => Buffer.concat([path, SLASH, name])
    const plain = await Promise.all(
      entries.map((entry) => (entry.isDirectory() ? undefined : limit(ofEntry, pathOf(entry)))),
    )
    for (const [at, entry] of entries.entries())
      hash.update(entry.name).update(`/${plain[at] ?? (await ofFolder(pathOf(entry)))}`)
    return hash.digest("hex")
  }

  return ofFolder(Buffer.from(root))
}
