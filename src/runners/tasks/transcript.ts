import type { Readable } from "node:stream"
import { isoTime } from "../../../domain/core/envelope.ts"
import type { Time } from "../../ports/time.ts"
import type { Line } from "../runtime.ts"

const LINES_KEPT = 200
const MAX_LINE_CHARS = 2_000

/** The last lines that a task wrote, over all of its runs. They are held in memory. */
export class Transcript {
  lines: readonly Line[] = []

  constructor(private readonly time: Time["Service"]) {}

  listenTo(source: Readable, stream: Line["stream"]): void {
    let unfinished = ""
    const add = (texts: readonly string[]): void => {
      const time = isoTime(this.time.now())
      const added = texts.slice(-LINES_KEPT).map((text) => ({ stream, time, text: text.slice(0, MAX_LINE_CHARS) }))
      this.lines = [...this.lines, ...added].slice(-LINES_KEPT)
    }
    source.setEncoding("utf8")
    source.on("data", (chunk: string) => {
      const texts = (unfinished + chunk).split("\n")
      unfinished = (texts.pop() ?? "").slice(0, MAX_LINE_CHARS)
      add(texts)
    })
    source.on("end", () => add(unfinished ? [unfinished] : []))
  }
}
