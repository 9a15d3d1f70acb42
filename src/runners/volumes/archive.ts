import { spawn } from "node:child_process"
import { Readable } from "node:stream"
import { pipeline } from "node:stream/promises"
import { launchFailed } from "../faults.ts"
import { tool } from "../process/tools.ts"

const MAX_COMPLAINT_CHARS = 500

/** The system's tar keeps owners, holes, hard links and any name's bytes, and works off the event loop. */
const FAITHFULLY = ["--numeric-owner", "--xattrs"]

/** What a program writes. The last chunk is followed by an error if the program fails. */
export async function* outputOf(
  name: string,
  args: readonly string[],
  signal: AbortSignal,
  input?: AsyncIterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  const child = spawn(tool(name), args, { signal, killSignal: "SIGKILL", env: { LC_ALL: "C" } })
  let complaint = ""
  child.stderr.on("data", (text) => {
    complaint = `${complaint}${text}`.slice(0, MAX_COMPLAINT_CHARS)
  })
  const ended = new Promise<number | null>((resolve) => child.on("error", () => {}).on("close", resolve))
  let inputFault: unknown
  async function* feed(): AsyncGenerator<Uint8Array> {
    try {
      yield* input ?? []
    } catch (error) {
      inputFault = error
      throw error
    }
  }
  // A program that stops reading has its own account of why.
  const fed = pipeline(feed(), child.stdin).catch(() => {})
  try {
    yield* child.stdout
    const code = await ended
    await fed
    signal.throwIfAborted()
    if (inputFault) throw inputFault
    if (code !== 0) throw launchFailed(`${complaint.trim().replaceAll("\n", "; ") || `${name} failed`}.`)
  } finally {
    child.kill("SIGKILL")
    await ended
  }
}

async function run(...call: Parameters<typeof outputOf>): Promise<string> {
  let text = ""
  for await (const chunk of outputOf(...call)) text += chunk
  return text
}

export const pack = (folder: string, signal: AbortSignal): Readable =>
  Readable.from(outputOf("tar", ["-c", "-f", "-", "-C", folder, "--sparse", "-b", "512", ...FAITHFULLY, "."], signal))

/** Into an empty folder, and onto the disk. `-i` makes tar read its input to the end, where a blob is verified. */
export async function unpack(folder: string, archive: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void> {
  await run("tar", ["-x", "-p", "-i", "-f", "-", "-C", folder, "-b", "512", ...FAITHFULLY], signal, archive)
  await run("sync", ["-f", folder], signal)
}

/** Bytes on disk. A file that goes while it is counted fails `du`, which has printed the sum of the rest by then. */
export async function measure(path: string, signal: AbortSignal): Promise<number> {
  for await (const line of outputOf("du", ["-skx", path], signal)) return Number.parseInt(`${line}`, 10) * 1024
  return 0
}
