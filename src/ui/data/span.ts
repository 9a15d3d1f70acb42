import { parseDuration } from "../../../domain/core/duration.ts"
import { isoTime } from "../../../domain/core/envelope.ts"
import type { LogScope } from "../../contract/observe.ts"
import { useCell } from "./cell.ts"
import { pastTime, useAt } from "./moment.ts"

export type Span = Pick<LogScope, "since" | "until">

/** The stretch of workloads' output that ends at the slider. There is none while the slider's time is not known. */
export function useSpan(range: string): Span | undefined {
  const [at, time] = [useAt(), useCell(pastTime)]
  if (at === undefined) return { since: range }
  if (time === undefined) return undefined
  return { since: isoTime(Math.max(0, time - (parseDuration(range) ?? 0))), until: isoTime(time + 1) }
}
