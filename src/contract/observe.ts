import type { LineLabel } from "../../domain/logql/syntax.ts"

/** All are GET but the test of a channel. The searches and the hosts answer without quorum. */
export const OBSERVE_PATHS = {
  search: "/v1/logs/search",
  series: "/v1/logs/series",
  histogram: "/v1/logs/histogram",
  labels: "/v1/logs/labels",
  hosts: "/v1/hosts",
  metrics: "/metrics",
} as const

export const channelTestPath = (name: string): string => `/v1/channels/${encodeURIComponent(name)}/test`

export const MAX_PAGE_LINES = 2_000
export const MAX_POINTS = 1_000

export interface LogScope {
  /** LogQL. */
  readonly query: string
  /** The default is every namespace whose logs the caller may read. */
  readonly namespace?: string
  /** An RFC 3339 time, or a duration before now. Lines at `since` count, and those at `until` do not. */
  readonly since?: string
  readonly until?: string
}

export interface LineSearch extends LogScope {
  /** The default is 100. */
  readonly limit?: number
  /** The default is `backward`: the newest line first. */
  readonly direction?: "backward" | "forward"
  /** Give the lines beyond the one with this id. */
  readonly cursor?: string
}

export interface SeriesSearch extends LogScope {
  /** The time between points, as a duration. Without `since` there is one point, at `until`. */
  readonly step?: string
}

export interface HistogramSearch extends LogScope {
  /** About how many bars there are, 60 by default. `since` is an hour ago by default. */
  readonly buckets?: number
  /** The label that splits each bar, `level` by default. */
  readonly by?: string
}

export interface FoundLine {
  /** Unique, and in time order when compared as text. */
  readonly id: string
  readonly time: string
  readonly labels: Readonly<Record<LineLabel, string>>
  readonly text: string
  /** What `| json` or `| logfmt` found. */
  readonly fields?: Readonly<Record<string, string>>
}

export interface Unheard {
  readonly node: string
  readonly reason: string
}

export interface Partly {
  /** The nodes whose part of the answer is missing. */
  readonly unanswered: readonly Unheard[]
}

export interface LinePage extends Partly {
  readonly items: readonly FoundLine[]
  /** The cursor of the next page, if there may be one. */
  readonly next?: string
}

export interface Series {
  readonly labels: Readonly<Record<string, string>>
  readonly values: readonly number[]
}

export interface SeriesReport extends Partly {
  /** In milliseconds since 1970, one for each value. Each is the end of the range that its value covers. */
  readonly times: readonly number[]
  readonly stepMs: number
  readonly series: readonly Series[]
}

export interface LabelReport extends Partly {
  /** Each label's values, sorted. */
  readonly labels: Readonly<Record<string, readonly string[]>>
}

export interface EngineStatus {
  readonly driver: string
  readonly version: string
  readonly apiVersion: string
  readonly containerNum: number
  readonly imageNum: number
}

/** CPU times, network and disk traffic are totals since boot. Traffic is reported on Linux only. */
export interface HostStatus {
  readonly hostId: string
  readonly name: string
  readonly lanAddr: string
  /** Seconds since boot, and seconds since 1970. */
  readonly uptime: number
  readonly updated: number
  readonly cpuModel: string
  readonly cpuCores: number
  /** Milliseconds, summed over the cores. */
  readonly cpuSys: number
  readonly cpuUser: number
  readonly memTotal: number
  readonly memUsed: number
  readonly memAvailable: number
  readonly netRecvBytes?: number
  readonly netRecvCount?: number
  readonly netSentBytes?: number
  readonly netSentCount?: number
  readonly diskReadBytes?: number
  readonly diskReadCount?: number
  readonly diskWriteBytes?: number
  readonly diskWriteCount?: number
  /** Of the disk that holds the data directory. */
  readonly diskTotalBytes: number
  readonly diskFreeBytes: number
  readonly containers: Readonly<Record<string, EngineStatus>>
}

export interface HostReport extends Partly {
  readonly items: readonly HostStatus[]
}

export interface Delivery {
  readonly isDelivered: boolean
  /** What the receiver answered, or why it could not be asked. */
  readonly message: string
}
