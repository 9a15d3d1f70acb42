import type Docker from "dockerode"
import type { Portion, WrittenLine } from "../../ports/logs.ts"
import type { Tapping } from "../collector.ts"
import { liveOutput } from "./output.ts"

/** The engine copies the two streams apart, so their lines can be a little out of order. */
const OVERLAP_SECONDS = 5

/** For each stream, the engine's time of the last line, and how many lines had that time. */
type Position = Partial<Record<WrittenLine["stream"], readonly [time: string, lines: number]>>

/** Asks for a little more than is new, and passes over what the position covers. */
export async function* tapContainer(docker: Docker, container: string, tapping: Tapping): AsyncIterable<Portion> {
  const { position = "{}", follow, signal } = tapping
  const start: Position = JSON.parse(position)
  const latest = Math.max(0, ...Object.values(start).map(([time]) => Date.parse(time)))
  const since = Math.max(0, Math.floor(latest / 1000) - OVERLAP_SECONDS)
  const [covered, reached]: [Position, Position] = [{ ...start }, { ...start }]
  for await (const batch of (await liveOutput(docker, container, { follow }, signal, since)) ?? []) {
    const lines: WrittenLine[] = []
    for (const { stream, time = "", text } of batch) {
      if (stream === "notice") continue
      const [coveredTime = "", coveredLines = 0] = covered[stream] ?? []
      if (time < coveredTime) continue
      const isCovered = time === coveredTime && coveredLines > 0
      // From the first new line on nothing is passed over, even if the clock has been set back.
      covered[stream] = isCovered ? [time, coveredLines - 1] : undefined
      if (isCovered) continue
      const last = reached[stream]
      reached[stream] = [time, last?.[0] === time ? last[1] + 1 : 1]
      lines.push({ stream, time: Date.parse(time), text })
    }
    if (lines.length > 0) yield { lines, position: JSON.stringify(reached) }
  }
}
