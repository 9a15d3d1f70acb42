import { spawn } from "node:child_process"
import { pipeline } from "node:stream/promises"

const MAX_COMPLAINT_CHARS = 500

/** It ran, and ended with a failure. The message is its own. */
export class ProgramFailed extends Error {}

/** What a program writes. The last chunk is followed by an error if the program fails. */
export async function* programOutput(
  program: string,
  args: readonly string[],
  signal?: AbortSignal,
  input?: AsyncIterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  const child = spawn(program, args, { signal, killSignal: "SIGKILL", env: { LC_ALL: "C", PATH: process.env.PATH } })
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
    signal?.throwIfAborted()
    if (child.pid === undefined) throw new Error(`${program} is not installed`)
    if (inputFault) throw inputFault
    if (code !== 0) throw new ProgramFailed(complaint.trim().replaceAll("\n", "; ") || `${program} failed`)
  } finally {
    child.kill("SIGKILL")
    await ended
  }
}
