import { createHash } from "node:crypto"
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs"
import { dirname, isAbsolute, join } from "node:path"
import { buffer } from "node:stream/consumers"
import { gunzipSync } from "node:zlib"
import { create, extract, list, type ReadEntry } from "tar"
import { isGzip } from "../../contract/compression.ts"
import { messageOf } from "../../contract/thrown.ts"
import { Faulty, mebibytes } from "../fault.ts"
import { MANIFEST_FILE } from "../sources.ts"
import { isInside, type Root } from "./root.ts"

export const MAX_ARCHIVE_BYTES = 64 * 2 ** 20
const MAX_MEMBERS = 10_000

export const tooBig = (file: string): Faulty =>
  new Faulty({ file, message: `is over the limit of ${mebibytes(MAX_ARCHIVE_BYTES)} per runeset` })

export const digestOf = (bytes: Uint8Array): string => `sha256:${createHash("sha256").update(bytes).digest("hex")}`

function complaintAbout({ path, type, linkpath = "" }: ReadEntry, directory: string): string | undefined {
  if (isAbsolute(path) || path.split(/[/\\]/).includes("..")) return "leaves its root"
  if (type === "File" || type === "Directory") return undefined
  if (type !== "SymbolicLink" && type !== "Link") return "is neither a file nor a directory"
  const target = join(directory, type === "Link" ? "" : dirname(path), linkpath)
  return isAbsolute(linkpath) || !isInside(directory, target) ? "links out of its root" : undefined
}

/** Unpacks a `.tgz` under `scratch`, once every member is known to be harmless, and gives the runeset's directory. */
export function unpack(label: string, bytes: Uint8Array, scratch: string): string {
  const [file, directory] = [join(scratch, "archive.tar"), join(scratch, "root")]
  let members = 0
  const inspect = (entry: ReadEntry): void => {
    const complaint = ++members > MAX_MEMBERS ? `is past the limit of ${MAX_MEMBERS}` : complaintAbout(entry, directory)
    if (complaint) throw new Faulty({ file: label, message: `has a member that ${complaint}: ${entry.path}` })
  }
  try {
    const tar = gunzipSync(bytes, { maxOutputLength: MAX_ARCHIVE_BYTES })
    if (isGzip(tar)) throw new Error("it is compressed twice")
    writeFileSync(file, tar)
    list({ file, sync: true, strict: true, onReadEntry: inspect })
    mkdirSync(directory)
    extract({ file, cwd: directory, sync: true, strict: true, preserveOwner: false })
  } catch (error) {
    if (error instanceof Faulty) throw error
    if (error instanceof RangeError) throw tooBig(label)
    throw new Faulty({ file: label, message: `is not a sound .tgz archive: ${messageOf(error)}` })
  }
  const [only, ...more] = readdirSync(directory).filter((name) => !name.startsWith("."))
  const root = [directory, ...(only && more.length === 0 ? [join(directory, only)] : [])].find((candidate) =>
    existsSync(join(candidate, MANIFEST_FILE)),
  )
  if (!root) throw new Faulty({ file: label, message: `has no ${MANIFEST_FILE}` })
  return root
}

/** The same files give the same bytes. Hidden files at the top, such as `.git` and `.env`, stay out. */
export async function packed(root: Root): Promise<Buffer> {
  const { directory } = root
  const filesUnder = (folder: string): string[] =>
    readdirSync(join(directory, folder), { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name)
      if (/^\.|\.runeset\.tgz(\.sha256)?$/.test(path)) return []
      root.confine(join(directory, path))
      return entry.isDirectory() ? filesUnder(path) : [path]
    })
  const files = filesUnder("").sort()
  const bytes = files.reduce((sum, path) => sum + statSync(join(directory, path)).size + 1024, 0)
  if (bytes > MAX_ARCHIVE_BYTES || files.length > MAX_MEMBERS) throw tooBig(directory)
  // To the library, a name that starts with "@" means another archive's members.
  const paths = files.map((path) => (path.startsWith("@") ? `./${path}` : path))
  return buffer(create({ cwd: directory, gzip: true, portable: true, noMtime: true, noDirRecurse: true }, paths))
}
