import type { LineLabel, LineQuery } from "../../domain/logql/syntax.ts"
import type { FoundLine, Series } from "../contract/observe.ts"
import type { Grid, Origin, Paging, Span } from "../ports/logs.ts"

/** A further label of every line, `NAMESPACE/SERVICE`. Services' own labels are turned into lists of these. */
export const OWNER = "rune_service"

export const ownerOf = ({ namespace, service }: Pick<Origin, "namespace" | "service">): string =>
  `${namespace}/${service}`

export const MAX_SERIES = 500

export interface Restriction {
  readonly label: "namespace" | typeof OWNER
  readonly values: readonly string[]
  readonly isExclusion: boolean
}

/** A query that needs no state: its matchers name only the labels that every line has. */
export interface Selection extends LineQuery, Span {
  readonly restrictions: readonly Restriction[]
}

export interface LinePlan extends Selection, Paging {}

/** Each point sums the lines from `rangeMs` before it up to it. */
export interface SeriesPlan extends Selection, Grid {
  readonly rangeMs: number
  readonly sums: "lines" | "bytes"
  readonly by: readonly string[]
}

export interface Found {
  readonly lines: readonly FoundLine[]
  readonly hasMore: boolean
}

export interface Sums extends Pick<Series, "values"> {
  /** One value for each label of `by`. */
  readonly group: readonly string[]
}

export type Stream = Readonly<Record<Exclude<LineLabel, "level" | "stream">, string>>

/** A place that holds lines. A call rejects if it cannot be reached. Over `MAX_SERIES`, it need give only one more. */
export interface LogSource {
  lines(plan: LinePlan, signal: AbortSignal): Promise<Found>
  series(plan: SeriesPlan, signal: AbortSignal): Promise<readonly Sums[]>
  streams(selection: Selection, signal: AbortSignal): Promise<readonly Stream[]>
}

const TIME_DIGITS = 14

export const idOfLine = (time: number, workloadId: string, sequence: number): string =>
  `${String(time).padStart(TIME_DIGITS, "0")}-${workloadId}-${String(sequence).padStart(13, "0")}`

/** The part of the span that is left after the cursor. */
export function spanLeftOf({ from, to, cursor, isBackward }: LinePlan): Span {
  if (cursor === undefined) return { from, to }
  const time = Number(cursor.slice(0, TIME_DIGITS))
  return isBackward ? { from, to: Math.min(to, time + 1) } : { from: Math.max(from, time), to }
}
