import type * as Result from "effect/Result"
import type { LineQuery, MetricQuery } from "../../domain/logql/syntax.ts"
import type { Channel } from "../../domain/observe/model.ts"
import type { State } from "../../domain/state.ts"
import type { Delivery, LabelReport, LinePage, SeriesReport } from "../contract/observe.ts"

export interface Origin {
  readonly namespace: string
  readonly service: string
  readonly instance: string
}

export interface WrittenLine {
  readonly time: number
  readonly stream: "stdout" | "stderr"
  /** It has no newline. */
  readonly text: string
}

/** Some of a workload's output, and where its runtime should go on reading after it. */
export interface Portion {
  readonly lines: readonly WrittenLine[]
  readonly position: string
}

/** Keeps workloads' output. A position is stored in one write with its lines, so that a crash loses both or neither. */
export interface LogSink {
  /** Answers once all that was appended is on disk. */
  placeOf(workloadId: string): Promise<{ readonly origin: Origin; readonly position?: string } | undefined>
  /** Answers when there is room for more. */
  append(workloadId: string, origin: Origin, portion: Portion): Promise<void>
  /** Nothing more will come, so the position need not outlive the lines. */
  end(workloadId: string): Promise<void>
  /** False while output from before this process started is still being read. */
  isCaughtUp: boolean
}

export interface Reach {
  readonly state: State
  /** All, if there is no list. */
  readonly namespaces?: readonly string[]
}

/** Milliseconds since 1970. Lines at `from` count, and those at `to` do not. */
export interface Span {
  readonly from: number
  readonly to: number
}

export interface Paging {
  readonly limit: number
  readonly isBackward: boolean
  readonly cursor?: string
}

/** Evenly spaced moments. */
export interface Grid {
  readonly first: number
  readonly stepMs: number
  readonly points: number
}

/** A failure says why the query cannot be answered as it is written, as the rest of a sentence. */
type Searched<Value> = Promise<Result.Result<Value, string>>

/** What a server offers of the whole cluster's output. */
export interface Observatory {
  readonly retentionMs: number
  lines(reach: Reach, query: LineQuery, span: Span, paging: Paging): Searched<LinePage>
  series(reach: Reach, query: MetricQuery, grid: Grid): Searched<SeriesReport>
  labels(reach: Reach, query: LineQuery, span: Span): Searched<LabelReport>
  testChannel(state: State, channel: Channel): Promise<Delivery>
}
