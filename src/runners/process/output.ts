import { existsSync } from "node:fs"
import { StringDecoder } from "node:string_decoder"
import { type OutputQuery, TRUNCATED } from "../../contract/output.ts"
import { sleep, type Time } from "../../ports/time.ts"
import type { Line } from "../runtime.ts"
import { markOf, OutputFile } from "./output-file.ts"

const MAX_LINE_CHARS = 16 * 1024
const FOLLOW_POLL_MS = 100

export interface Following {
  readonly time: Time["Service"]
  readonly signal: AbortSignal
  readonly isWriting: () => boolean
}

async function* chunksOf(
  path: string,
  { follow, tail }: OutputQuery,
  following: Following,
): AsyncIterable<Buffer | typeof TRUNCATED> {
  const file = await OutputFile.open(path)
  if (!file) return
  try {
    const first = await file.extent()
    let position = tail === undefined ? first.start : await file.startOfLast(tail)
    if (position === first.start && existsSync(markOf(path))) yield TRUNCATED
    while ((follow || position < first.size) && !following.signal.aborted) {
      // Asked before reading, so that the last words are not missed.
      const mayGrow = follow && following.isWriting()
      const chunk = await file.read(position)
      const { start, size } = await file.extent()
      if (position < start || position > size) {
        position = start
        yield TRUNCATED
      } else if (chunk.length > 0) {
        position += chunk.length
        yield chunk
      } else if (mayGrow) await sleep(following.time, FOLLOW_POLL_MS)
      else return
    }
  } finally {
    await file.close()
  }
}

const lineOf = (text: string): Line => ({ stream: "stdout", text: text.endsWith("\r") ? text.slice(0, -1) : text })

export async function* readOutput(path: string, query: OutputQuery, following: Following): AsyncIterable<Line[]> {
  const decoder = new StringDecoder()
  let unfinished = ""
  for await (const chunk of chunksOf(path, query, following)) {
    if ("stream" in chunk) {
      unfinished = ""
      yield [chunk]
      continue
    }
    const texts = (unfinished + decoder.write(chunk)).split("\n")
    unfinished = (texts.at(-1)?.length ?? 0) > MAX_LINE_CHARS ? "" : (texts.pop() ?? "")
    if (texts.length > 0) yield texts.map(lineOf)
  }
  unfinished += decoder.end()
  if (unfinished !== "") yield [lineOf(unfinished)]
}
