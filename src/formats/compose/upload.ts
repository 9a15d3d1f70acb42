import {
  appendFileSync,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from "node:fs"
import { tmpdir } from "node:os"
import { dirname, isAbsolute, join, resolve } from "node:path"
import { create } from "tar"
import { isWithin } from "../../../domain/volume/mount-spec.ts"
import { messageOf } from "../../contract/thrown.ts"
import { mebibytes } from "../fault.ts"
import { shown } from "./load.ts"
import { fingerprint } from "./names.ts"

const MAX_UPLOAD_BYTES = 64 * 2 ** 20
const MAX_UPLOADED_FILES = 10_000

/** What the file or folder is called in its archive. */
export const UPLOADED_NAME = "content"

type Packed = { readonly digest: string } | { readonly complaint: string }

/** The bind sources that go with a cast. The same files give the same archive, so they replace no instance. */
export class Uploads {
  readonly archives = new Map<string, Uint8Array>()
  private readonly packed = new Map<string, Packed>()
  private bytes = 0
  private files = 0

  /** Nothing can be mounted inside a read-only folder unless its place is there, so `mountPoints` are made. */
  pack(source: string, mountPoints: readonly (readonly [path: string, isFile: boolean])[]): Packed {
    const key = JSON.stringify([source, mountPoints])
    const known = this.packed.get(key)
    if (known) return known
    const stage = mkdtempSync(join(tmpdir(), "rune-upload-"))
    try {
      const root = realpathSync(source)
      this.copy(root, join(stage, UPLOADED_NAME), root)
      for (const [path, isFile] of mountPoints) {
        const point = join(stage, UPLOADED_NAME, path)
        if (existsSync(point)) continue
        mkdirSync(isFile ? dirname(point) : point, { recursive: true })
        if (isFile) appendFileSync(point, "")
      }
      const file = join(stage, "archive.tgz")
      create({ file, cwd: stage, sync: true, gzip: true, portable: true, noMtime: true }, [UPLOADED_NAME])
      const archive = readFileSync(file)
      const digest = fingerprint(archive, 64)
      this.archives.set(digest, archive)
      this.packed.set(key, { digest })
      return { digest }
    } catch (error) {
      return { complaint: messageOf(error) }
    } finally {
      rmSync(stage, { recursive: true, force: true })
    }
  }

  private copy(from: string, to: string, root: string): void {
    const stat = lstatSync(from)
    this.bytes += stat.isFile() ? stat.size : 0
    if (this.bytes > MAX_UPLOAD_BYTES || ++this.files > MAX_UPLOADED_FILES)
      throw new Error(`a project's uploads are limited to ${mebibytes(MAX_UPLOAD_BYTES)} and 10,000 files`)
    if (stat.isFile()) copyFileSync(from, to)
    else if (stat.isDirectory()) {
      mkdirSync(to)
      for (const name of readdirSync(from).sort()) this.copy(join(from, name), join(to, name), root)
    } else if (stat.isSymbolicLink()) {
      const target = readlinkSync(from)
      if (isAbsolute(target) || !isWithin(root, resolve(dirname(from), target)))
        throw new Error(`the link ${shown(from)} leads out of it`)
      symlinkSync(target, to)
    } else throw new Error(`${shown(from)} is not a file, a folder or a link`)
  }
}
