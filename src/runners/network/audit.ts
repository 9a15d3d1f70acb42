import { TABLE } from "./names.ts"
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
