import { Readable } from "node:stream"
import { ProgramFailed, programOutput } from "../../contract/program.ts"
import { launchFailed } from "../faults.ts"
import { tool } from "../process/tools.ts"

/** The system's tar keeps owners, holes, hard links and any name's bytes, and works off the event loop. */
const FAITHFULLY = ["--numeric-owner", "--xattrs"]

/** What a program writes. The last chunk is followed by an error if the program fails. */
export async function* outputOf(
  name: string,
  args: readonly string[],
  signal: AbortSignal,
  input?: AsyncIterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  try {
    yield* programOutput(tool(name), args, signal, input)
  } catch (error) {
    throw error instanceof ProgramFailed ? launchFailed(`${error.message}.`) : error
  }
}

export async function run(...call: Parameters<typeof outputOf>): Promise<string> {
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
