import { execFile } from "node:child_process"
import { createReadStream, existsSync } from "node:fs"
import { mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { basename, dirname, join } from "node:path"
import { promisify } from "node:util"
import type { ReleaseSource } from "../../../domain/release/model.ts"
import { messageOf } from "../../contract/thrown.ts"
import { Faulty } from "../fault.ts"
import { MANIFEST_FILE, unreadable } from "../sources.ts"

const PATIENCE_MS = 120_000
const MAX_REDIRECTS = 5

const WEB = /^https?:\/\//i
const ARCHIVE = /\.(tgz|tar\.gz)$/i
const GITHUB = /^(?:https:\/\/)?github\.com\/([\w.-]+\/[\w.-]+)(?:\/([^@]*))?(?:@(.+))?$/
/** `git+URL`, then `//path` and `@ref` if they are needed. */
const GIT = /^git\+((?:https|ssh|file):\/\/[^/]*\/.+?)(?:\/\/([^@]*))?(?:@(.+))?$/

interface Fetched {
  readonly bytes: Uint8Array
  readonly source: ReleaseSource
}

/** The archive code is loaded only for an archive. */
const archives = (): Promise<typeof import("./archive.ts")> => import("./archive.ts")

function directoryOf(location: string): string | undefined {
  if (basename(location) === MANIFEST_FILE && !WEB.test(location)) return dirname(location)
  return existsSync(join(location, MANIFEST_FILE)) ? location : undefined
}

export const isRuneset = (location: string): boolean =>
  directoryOf(location) !== undefined ||
  ARCHIVE.test(location) ||
  (!existsSync(location) && [WEB, GITHUB, GIT].some((form) => form.test(location)))

/** Credentials and signed queries are not for the log, nor for an error. */
const withoutCredentials = (text: string): string => text.replace(/(?<=:\/\/)[^/\s]*@|\?\S*/g, "")

async function bounded(label: string, chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<Buffer> {
  const { MAX_ARCHIVE_BYTES, tooBig } = await archives()
  const kept: Uint8Array[] = []
  let bytes = 0
  for await (const chunk of chunks) {
    bytes += chunk.length
    if (bytes > MAX_ARCHIVE_BYTES) throw tooBig(label)
    kept.push(chunk)
  }
  return Buffer.concat(kept)
}

async function download(location: string, label: string): Promise<Buffer> {
  const signal = AbortSignal.timeout(PATIENCE_MS)
  let url = new URL(location)
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (url.protocol !== "https:") throw new Error("a runeset is fetched only over HTTPS")
    const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64")
    const headers: Record<string, string> = url.username ? { authorization: `Basic ${login}` } : {}
    const address = `${url.origin}${url.pathname}${url.search}`
    const response = await fetch(address, { signal, headers, redirect: "manual" })
    if (response.ok) return bounded(label, response.body ?? [])
    await response.body?.cancel()
    const next = response.headers.get("location")
    if (!next) throw new Error(`the server answered ${response.status}`)
    url = new URL(next, address)
  }
  throw new Error("it redirects too often")
}

/** Nothing is checked out, so no hook, filter or submodule of the repository runs. */
async function fromGit(url: string, path: string, ref: string, scratch: string): Promise<[Buffer, commit: string]> {
  const [repository, file] = [join(scratch, "git"), join(scratch, "git.tgz")]
  const env = { ...process.env, GIT_DIR: repository, GIT_TERMINAL_PROMPT: "0" }
  const git = async (...words: string[]): Promise<string> => {
    const { stdout } = await promisify(execFile)("git", words, { env, timeout: PATIENCE_MS }).catch((error) => {
      throw new Error(
        error.code === "ENOENT" ? "git is not installed" : error.stderr.trim().split("\n")[0] || "git failed",
      )
    })
    return stdout.trim()
  }
  if (/^https:\/\/[^/]*@/.test(url))
    throw new Error("a password in the URL would show in the process list; use a git credential helper")
  await git("init", "--quiet", "--bare")
  await git("fetch", "--quiet", "--depth=1", "--end-of-options", url, ref)
  await git("archive", "--format=tgz", `--output=${file}`, `FETCH_HEAD:${path}`)
  return [await bounded(url, createReadStream(file)), await git("rev-parse", "FETCH_HEAD^{commit}")]
}

async function fetchArchive(given: string, location: string, scratch: string): Promise<Fetched> {
  const isArchive = ARCHIVE.test(location)
  const github = isArchive ? null : GITHUB.exec(given)
  const [, repository, path = "", ref = github ? "main" : "HEAD"] = github ?? GIT.exec(given) ?? []
  if (repository) {
    const [bytes, digest] = await fromGit(github ? `https://github.com/${repository}` : repository, path, ref, scratch)
    return { bytes, source: { type: github ? "github" : "git", location, ref, digest } }
  }
  const isRemote = WEB.test(given)
  const bytes = await (isRemote ? download(given, location) : bounded(location, createReadStream(given)))
  const digest = (await archives()).digestOf(bytes)
  return { bytes, source: { type: isRemote ? "remote-archive" : "package-archive", location, digest } }
}

/** Has the runeset in a directory for as long as `use` takes. */
export async function withRuneset<Value>(
  given: string,
  use: (directory: string, source: ReleaseSource) => Promise<Value>,
): Promise<Value> {
  const directory = directoryOf(given)
  if (directory) return use(directory, { type: "directory", location: directory })
  const location = given.includes("://") ? withoutCredentials(given) : given
  const scratch = await mkdtemp(join(tmpdir(), "runeset-"))
  try {
    const { bytes, source } = await fetchArchive(given, location, scratch).catch((error) => {
      if (error instanceof Faulty) throw error
      if (error.errno) throw new Faulty(unreadable(location, error))
      const reason = withoutCredentials(messageOf(error.cause ?? error))
      throw new Faulty({ file: location, message: `cannot be fetched: ${reason}` })
    })
    return await use((await archives()).unpack(location, bytes, scratch), source)
  } finally {
    await rm(scratch, { recursive: true, force: true })
  }
}
