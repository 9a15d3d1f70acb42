import { createHash } from "node:crypto"
import { createReadStream, existsSync } from "node:fs"
import { mkdir, mkdtemp, readdir, rm, stat, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join, relative, resolve } from "node:path"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { create } from "tar"
import { decoder, explain } from "../../../domain/core/decode.ts"
import { Header, idOf, Variant } from "../../../domain/package/header-spec.ts"
import type { Compression } from "../../../domain/package/mount-spec.ts"
import { writeAtomically } from "../../contract/atomic-write.ts"
import { compressed } from "../../contract/compression.ts"
import { preambleOf } from "../../contract/ipk.ts"
import { HOST_PLATFORM } from "../../contract/platform.ts"
import { inspectTar } from "../../contract/tar.ts"
import { Unsound } from "../../contract/unsound.ts"
import { Faulty } from "../fault.ts"
import { sourceAt } from "../sources.ts"
import { type PackageSpec, parsePackageSpec } from "./spec.ts"
import { copyIncluded, runScript } from "./stage.ts"

const SPEC_PLACES = ["ipk.toml", ".ipk/ipk.toml", "misc/ipk/ipk.toml"]

export interface BuildOptions extends Partial<Variant> {
  readonly spec?: string
  /** The directory for the result. */
  readonly output?: string
  readonly compress?: Compression
  readonly warn?: (message: string) => void
}

async function specIn(directory: string, given: string | undefined): Promise<PackageSpec> {
  const file = given ?? SPEC_PLACES.map((place) => join(directory, place)).find(existsSync)
  if (!file) throw new Faulty({ file: directory, message: "has no ipk.toml" })
  const source = await sourceAt(file)
  if ("message" in source) throw new Faulty(source)
  return parsePackageSpec(source)
}

const checked = <Value>(schema: Schema.ConstraintDecoder<Value>, value: Value, file: string): Value =>
  Result.getOrThrowWith(
    decoder(schema)(value),
    (problems) => new Faulty(...problems.map((problem) => ({ file, message: explain(problem) }))),
  )

/** Links are listed, and not followed. */
async function pathsUnder(root: string, folder = root): Promise<string[]> {
  const paths: string[][] = []
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name)
    paths.push([relative(root, path)], entry.isDirectory() ? await pathsUnder(root, path) : [])
  }
  return paths.flat()
}

/** The same files give the same bytes. To the library, a name that starts with "@" means another archive's members. */
const tarOfFiles = (cwd: string, paths: readonly string[]): AsyncIterable<Uint8Array> =>
  create(
    { cwd, portable: true, noMtime: true, noDirRecurse: true, strict: true },
    paths.map((path) => path.replace(/^@/, "./@")),
  )

/** Makes an IPK file from a directory with an `ipk.toml`, and gives its path. */
export async function buildPackage(directory: string, options: BuildOptions = {}): Promise<string> {
  const spec = await specIn(directory, options.spec)
  const { metadata } = spec
  const { version = metadata.version, os = "linux", arch = HOST_PLATFORM.arch } = options
  const { output = ".", compress = "gzip", warn = () => {} } = options
  const variant = checked(Variant, { version, os, arch }, directory)
  const path = join(output, `${idOf({ metadata, release: variant })}.ipk`)
  const scratch = await mkdtemp(join(tmpdir(), "rune-pkg-"))
  const [stage, archive] = [join(scratch, "stage"), join(scratch, "archive")]
  try {
    const staging = { spec, variant, directory: resolve(directory), stage, warn }
    await mkdir(stage)
    await copyIncluded(staging)
    await runScript(staging)
    if ((await readdir(stage)).length === 0) throw new Unsound("would have no files")
    await mkdir(join(stage, ".ipk"), { recursive: true })
    await writeFile(join(stage, ".ipk/metadata.json"), JSON.stringify({ metadata, release: variant }, null, 2))

    const paths = (await pathsUnder(stage)).sort()
    await inspectTar(tarOfFiles(stage, paths))
    await writeFile(archive, compressed(tarOfFiles(stage, paths), compress))
    const hash = createHash("sha256")
    for await (const chunk of createReadStream(archive)) hash.update(chunk)
    const { size } = await stat(archive)
    const made = { built: Math.floor(Date.now() / 1000), size, checksum: `sha256:${hash.digest("hex")}`, compress }
    const header = checked(Header, { metadata, release: { ...variant, ...made } }, path)

    async function* bytes(): AsyncGenerator<Uint8Array> {
      yield preambleOf(header)
      yield* createReadStream(archive)
    }
    await mkdir(output, { recursive: true })
    await writeAtomically(path, bytes(), 0o644)
    return path
  } catch (error) {
    throw error instanceof Unsound ? new Faulty({ file: path, message: error.message }) : error
  } finally {
    await rm(scratch, { recursive: true, force: true })
  }
}
