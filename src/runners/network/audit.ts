import { tool } from "../process/tools.ts"
import { PORT_TABLE, STAMP, TABLE } from "./names.ts"
import { linesFrom } from "./programs.ts"

/** Of the table, its sets, chains and rules. The listing leaves the elements out, so it is cheap. */
export async function countHandles(): Promise<number> {
  let count = 0
  for await (const line of linesFrom("nft", ["--terse", "--handle", `list table ${TABLE}`]))
    if (/# handle \d+$/.test(line)) count++
  return count
}

export async function countElements(): Promise<number> {
  let count = 0
  let isInList = false
  for await (const line of linesFrom("nft", [`list table ${TABLE}`])) {
    isInList ||= line.includes("elements = {")
    if (!isInList) continue
    isInList = !line.endsWith("}")
    // A comma follows every element but the last.
    count += line.split(",").length - (isInList ? 1 : 0)
  }
  return count
}

const ABOUT_OURS = new RegExp(`^(?!add table)\\w+ \\w+ (${TABLE}|${PORT_TABLE})( |$)`)

/** Tells of each transaction on our tables that does not begin with our stamp. It ends if `nft` does. */
export async function watchForTampering(signal: AbortSignal, onTampered: () => void): Promise<void> {
  let isJudged = false
  const args = ["--pdeathsig", "KILL", tool("nft"), "monitor"]
  for await (const line of linesFrom("setpriv", args, "", { signal })) {
    // Where events were lost, so may the stamp have been. The periodic checks make up for that.
    if (line.startsWith("#")) isJudged = !line.startsWith("# new generation")
    if (isJudged || !ABOUT_OURS.test(line)) continue
    isJudged = true
    if (!(line.startsWith("add chain") && line.includes(STAMP))) onTampered()
  }
}
