import { type FileHandle, link, mkdir, open, symlink } from "node:fs/promises"
import { dirname, join, posix } from "node:path"
import { Parser, type ReadEntry } from "tar"
import type { Extent } from "../../domain/package/model.ts"
import { isGzip } from "./compression.ts"
import { Unsound } from "./unsound.ts"

const MAX_UNPACKED_BYTES = 2 * 2 ** 30
const MAX_MEMBERS = 200_000
const MAX_PATH_BYTES = 1024
const MAX_NAME_BYTES = 255

type Bytes = AsyncIterable<Uint8Array>
type Shape = "file" | "folder" | "link" | "hard link"

const SHAPES: Readonly<Record<string, Shape>> = {
  File: "file",
  OldFile: "file",
  Directory: "folder",
  SymbolicLink: "link",
  Link: "hard link",
}

interface Member {
  readonly shape: Shape
  readonly path: string
  readonly target: string
  readonly isRunnable: boolean
}

const tooBig = (): Unsound => new Unsound("expands past the limit of 2 GiB")

const faulty = ({ path }: ReadEntry, complaint: string): Unsound =>
  new Unsound(`has a member that ${complaint}: ${JSON.stringify(String(path).slice(0, 200))}`)

const namesIn = (path: string): string[] => path.split("/").filter((name) => name !== "" && name !== ".")

const isStorable = (path: string): boolean =>
  !path.includes("\u0000") &&
  Buffer.byteLength(path) <= MAX_PATH_BYTES &&
  namesIn(path).every((name) => Buffer.byteLength(name) <= MAX_NAME_BYTES)

/** After a name, which may itself be a link, there is no telling where `..` leads. */
function staysInside(depth: number, target: string): boolean {
  const names = namesIn(target)
  const climb = names.lastIndexOf("..") + 1
  return !target.startsWith("/") && climb <= depth && names.slice(0, climb).every((name) => name === "..")
}

/** The members so far. Nothing lies under a link or comes twice, so what is admitted can be written as it stands. */
class Outline {
  files = 0
  unpackedSize = 0
  private readonly shapes = new Map<string, Shape>([[".", "folder"]])

  admit(entry: ReadEntry): Member {
    const [given, target, shape] = [String(entry.path), String(entry.linkpath ?? ""), SHAPES[entry.type]]
    if (!shape) throw faulty(entry, "is not a file, a folder or a link")
    if (!isStorable(given) || !isStorable(target)) throw faulty(entry, "has a name too long, or not fit for a file")
    if (!staysInside(0, given)) throw faulty(entry, "escapes its directory")
    const names = namesIn(given)
    const path = names.join("/") || "."
    if (shape === "link" && !staysInside(names.length - 1, target)) throw faulty(entry, "links out of its directory")
    const original = namesIn(target).join("/")
    if (shape === "hard link" && (target.startsWith("/") || this.shapes.get(original) !== "file"))
      throw faulty(entry, "is a hard link to no earlier file")
    if (!Number.isSafeInteger(entry.size) || entry.size < 0 || (shape !== "file" && entry.size > 0))
      throw faulty(entry, "has an impossible size")
    this.place(entry, path, shape)
    this.files += Number(shape !== "folder")
    this.unpackedSize += entry.size
    if (this.unpackedSize > MAX_UNPACKED_BYTES) throw tooBig()
    const isRunnable = ((entry.mode ?? 0) & 0o111) !== 0
    return { shape, path, target: shape === "link" ? target : original, isRunnable }
  }

  private place(entry: ReadEntry, path: string, shape: Shape): void {
    const earlier = this.shapes.get(path)
    if (earlier === "folder" && shape === "folder") return
    if (earlier) throw faulty(entry, `clashes with an earlier ${earlier}`)
    this.place(entry, posix.dirname(path), "folder")
    if (this.shapes.set(path, shape).size > MAX_MEMBERS) throw new Unsound("is over the limit of 200,000 members")
  }
}

/** Each member, followed by its contents. The source is always read to its end, where its digest is checked. */
async function* partsOf(bytes: Bytes, outline: Outline): AsyncGenerator<Member | Buffer> {
  const parts: (Member | Buffer)[] = []
  let [read, isOver, head] = [0, false, Buffer.alloc(0)]
  // The parser calls its listeners within `write`, which therefore throws what they throw.
  const parser = new Parser({ strict: true, zstd: false })
  parser.on("entry", (entry: ReadEntry) => {
    parts.push(outline.admit(entry))
    entry.on("data", (data) => parts.push(data))
  })
  parser.on("ignoredEntry", (entry: ReadEntry) => {
    throw faulty(entry, "is not a file, a folder or a link")
  })
  parser.on("error", (error: Error) => {
    throw new Unsound(`is not a sound tar archive (${error.message})`)
  })
  parser.on("eof", () => {
    isOver = true
  })
  for await (const piece of bytes) {
    // The parser would inflate it, on the event loop.
    if (head.length < 2) head = Buffer.concat([head, piece.subarray(0, 2)])
    if (isGzip(head)) throw new Unsound("is gzip data where a tar archive should be")
    read += piece.length
    if (read > MAX_UNPACKED_BYTES) throw tooBig()
    if (!isOver) parser.write(Buffer.from(piece.buffer, piece.byteOffset, piece.length))
    yield* parts.splice(0)
  }
  if (!isOver) throw new Unsound("is not a whole tar archive")
}

/** Throws `Unsound` for whatever `unpackTar` would, and writes nothing. */
export async function inspectTar(bytes: Bytes): Promise<Extent> {
  const outline = new Outline()
  for await (const _ of partsOf(bytes, outline));
  return { files: outline.files, unpackedSize: outline.unpackedSize }
}

/** Into an empty folder. Whoever made the archive, all of it belongs to this user, and none of it is set-id. */
export async function unpackTar(folder: string, bytes: Bytes): Promise<void> {
  const links: Member[] = []
  let file: FileHandle | undefined
  let lastMade = folder
  try {
    for await (const part of partsOf(bytes, new Outline())) {
      if (part instanceof Uint8Array) {
        await file?.appendFile(part)
        continue
      }
      await file?.close()
      const path = join(folder, part.path)
      const needed = part.shape === "folder" ? path : dirname(path)
      if (needed !== lastMade) await mkdir(needed, { recursive: true, mode: 0o755 })
      lastMade = needed
      file = part.shape === "file" ? await open(path, "wx", part.isRunnable ? 0o755 : 0o644) : undefined
      if (part.shape === "hard link") await link(join(folder, part.target), path)
      if (part.shape === "link") links.push(part)
    }
  } finally {
    await file?.close()
  }
  // Last, so that nothing is written through one even where the file system ignores letter case.
  for (const { target, path } of links) await symlink(target, join(folder, path))
}
