import { readFile } from "node:fs/promises"
import type Docker from "dockerode"
import { type OutputQuery, TRUNCATED } from "../../contract/output.ts"
import { writeAtomically } from "../../ports/files.ts"
import { codeOf } from "../faults.ts"
import type { Folders } from "../folders.ts"
import type { Line } from "../runtime.ts"
import { CALL_TIMEOUT_MS, openStream, tolerate } from "./engine.ts"
import { logFramesIn, STDERR, STDOUT } from "./frames.ts"

export const KEPT_FILE = "output.json"
const MAX_KEPT_LINES = 10_000
const BATCH_LINES = 500

type Batches = AsyncIterable<readonly Line[]>

function lineOf(channel: number | undefined, frame: string): Line {
  const entry = frame.replace(/\r?\n$/, "")
  if (channel !== STDOUT && channel !== STDERR) return { stream: "notice", text: entry }
  const gap = entry.indexOf(" ")
  return { stream: channel === STDOUT ? "stdout" : "stderr", time: entry.slice(0, gap), text: entry.slice(gap + 1) }
}

/** Each frame is a line, or 16 KB of one. */
async function* linesIn(chunks: AsyncIterable<Buffer>): Batches {
  for await (const frames of logFramesIn(chunks))
    yield frames.map(({ channel, bytes }) => lineOf(channel, String(bytes)))
}

/** Nothing if the container is gone or going. */
export async function liveOutput(
  docker: Docker,
  container: string,
  { follow = false, tail }: OutputQuery,
  signal: AbortSignal,
  sinceSeconds = 0,
): Promise<Batches | undefined> {
  const query = { stdout: true, stderr: true, timestamps: true, follow, tail: tail ?? "all", since: sinceSeconds }
  const request = { method: "GET", path: `/containers/${container}/logs`, query, signal } as const
  const frames = await openStream(docker, request).catch(tolerate(404, 409))
  return frames && linesIn(frames)
}

function lastThatFit(lines: readonly Line[], keptBytes: number): Line[] {
  let bytes = 0
  const overflowing = lines.findLastIndex(({ text }) => {
    bytes += Buffer.byteLength(text) + 1
    return bytes > keptBytes
  })
  return lines.slice(overflowing + 1)
}

export async function keepOutput(docker: Docker, container: string, folders: Folders, id: string): Promise<void> {
  const batches = await liveOutput(docker, container, { tail: MAX_KEPT_LINES }, AbortSignal.timeout(CALL_TIMEOUT_MS))
  let kept: Line[] = []
  let written = 0
  for await (const batch of batches ?? []) {
    written += batch.length
    kept.push(...batch)
    kept = lastThatFit(kept, folders.keptOutputBytes)
  }
  if (written === 0) return
  if (written > kept.length || written === MAX_KEPT_LINES) kept.unshift(TRUNCATED)
  // A full disk must not keep the container, whose removal frees space.
  await folders
    .make(id)
    .then(() => writeAtomically(folders.path(id, KEPT_FILE), JSON.stringify(kept), 0o600))
    .catch(() => {})
}

export async function* keptOutput(folders: Folders, id: string, { tail }: OutputQuery): Batches {
  const kept = await readFile(folders.path(id, KEPT_FILE), "utf8").catch((error: unknown) => {
    if (codeOf(error) === "ENOENT") return "[]"
    throw error
  })
  const lines: readonly Line[] = JSON.parse(kept)
  for (let at = Math.max(0, lines.length - (tail ?? lines.length)); at < lines.length; at += BATCH_LINES)
    yield lines.slice(at, at + BATCH_LINES)
}
