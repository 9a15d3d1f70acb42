import { setImmediate as yieldToOthers } from "node:timers/promises"
import { RE2JS } from "re2js"
import type { OutputQuery } from "../contract/output.ts"
import type { Line } from "./runtime.ts"

const MAX_HELD_CHARS = 32 * 1024 * 1024
const MAX_BUSY_MS = 10
const BATCH_LINES = 500

type Batches = AsyncIterable<readonly Line[]>

async function* matching(batches: Batches, { since, until, pattern }: OutputQuery): Batches {
  // It takes time in proportion to the text, whatever the pattern.
  const expression = pattern === undefined ? undefined : RE2JS.compile(pattern)
  const from = since === undefined ? Number.NEGATIVE_INFINITY : Date.parse(since)
  const to = until === undefined ? Number.POSITIVE_INFINITY : Date.parse(until)
  const isWanted = ({ time, text }: Line): boolean =>
    (time === undefined || (Date.parse(time) >= from && Date.parse(time) < to)) && (expression?.test(text) ?? true)
  for await (const batch of batches) {
    const kept: Line[] = []
    let busySince = performance.now()
    for (const line of batch) {
      if (line.stream === "notice" || isWanted(line)) kept.push(line)
      if (performance.now() - busySince > MAX_BUSY_MS) busySince = await yieldToOthers().then(() => performance.now())
    }
    if (kept.length > 0) yield kept
  }
}

async function* lastOf(batches: Batches, count: number): Batches {
  const held: (readonly Line[])[] = []
  const charsIn = (batch: readonly Line[] = []): number => batch.reduce((sum, { text }) => sum + text.length, 0)
  let [lines, chars] = [0, 0]
  for await (const batch of batches) {
    held.push(batch)
    lines += batch.length
    chars += charsIn(batch)
    while (held[0] && lines - held[0].length >= count) {
      lines -= held[0].length
      chars -= charsIn(held.shift())
    }
    if (chars > MAX_HELD_CHARS) throw new Error("the tail is over the limit of 32 MiB")
  }
  const all = held.flat()
  for (let at = Math.max(0, lines - count); at < lines; at += BATCH_LINES) yield all.slice(at, at + BATCH_LINES)
}

/** Filters output on its own node. `tail` counts the lines that match, except when following, which has no end. */
export function sift(read: (query: OutputQuery) => Batches, query: OutputQuery): Batches {
  const { follow, tail, since, until, pattern } = query
  if ((since ?? until ?? pattern) === undefined) return read(query)
  return follow || tail === undefined
    ? matching(read(query), query)
    : lastOf(matching(read({ ...query, tail: undefined }), query), tail)
}
