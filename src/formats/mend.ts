import { parseCastFile } from "./cast-file.ts"
import type { Fault } from "./fault.ts"
import type { Source } from "./sources.ts"

const SUGGESTION = /is not a known (?:field|key); did you mean "(\w+)"\?$/
const KEY = /^(["']?)([\w-]+)/

/** An anchor that is used in two places can have its key renamed back and forth. */
const MAX_ROUNDS = 8

export interface Mended {
  readonly text: string
  readonly changes: readonly Fault[]
}

/** Renames each unknown key as its error suggests, and touches nothing else. */
function renamed(text: string, faults: readonly Fault[]): Mended {
  const lines = text.split("\n")
  const changes: Fault[] = []
  // From the end, so that the columns before a change stay right. An alias repeats its anchor's faults.
  for (const { message, ...place } of faults.toReversed()) {
    const { line = 1, column = 1 } = place
    const [written = "", meant] = [lines[line - 1], SUGGESTION.exec(message)?.[1]]
    const [found = "", quote, key] = KEY.exec(written.slice(column - 1)) ?? []
    if (!meant || !key || key === meant) continue
    lines[line - 1] = written.slice(0, column - 1) + quote + meant + written.slice(column - 1 + found.length)
    changes.push({ ...place, message: `${key} is now ${meant}` })
  }
  return { text: lines.join("\n"), changes: changes.reverse() }
}

/** A suggestion is a guess, so a cast file is mended only if that leaves it with no fault. */
export function mended({ file, text }: Source): Mended | undefined {
  let result: Mended = { text, changes: [] }
  // What is wrong under an unknown key shows only once that key is known.
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const { faults } = parseCastFile({ file, text: result.text })
    if (faults.length === 0) return result.changes.length > 0 ? result : undefined
    const next = renamed(result.text, faults)
    if (next.changes.length === 0) return undefined
    result = { text: next.text, changes: [...result.changes, ...next.changes] }
  }
  return undefined
}
