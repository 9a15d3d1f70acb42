import { type SpawnOptions, spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { tool } from "../process/tools.ts"

const TIMEOUT_MS = 60_000

/** A host program's output as it comes, so that a long listing never holds up the node. It throws the first complaint. */
export async function* linesFrom(
  name: string,
  args: readonly string[],
  input = "",
  limit: Pick<SpawnOptions, "timeout" | "signal"> = { timeout: TIMEOUT_MS },
): AsyncGenerator<string> {
  const child = spawn(tool(name), args, limit)
  // A program that stops reading says why as it exits.
  child.stdin.on("error", () => {}).end(input)
  const ending = Promise.all([once(child, "close"), text(child.stderr)])
  ending.catch(() => {})
  yield* createInterface({ input: child.stdout })
  const [[code], complaint] = await ending
  if (code !== 0) throw new Error(`${name}: ${complaint.trim().split("\n")[0] || "it was killed"}`)
}

export async function run(name: string, args: readonly string[], input?: string): Promise<string> {
  let output = ""
  for await (const line of linesFrom(name, args, input)) output += `${line}\n`
  return output
}

export const listByIp = async <Item>(...args: readonly string[]): Promise<Item[]> =>
  JSON.parse(await run("ip", ["-json", ...args]))

/** For `ip` and `bridge`. It goes on past a command that fails, and then throws. */
export async function runBatch(name: string, commands: readonly string[]): Promise<void> {
  if (commands.length > 0) await run(name, ["-force", "-batch", "-"], `${commands.join("\n")}\n`)
}
