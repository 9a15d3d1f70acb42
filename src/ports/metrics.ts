import type { HostStatus } from "../contract/observe.ts"
import type { Method } from "./link.ts"

export const METRICS_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

/** A node's metrics, in Prometheus's text format. */
export const ReadMetrics: Method<null, string> = { name: "metrics", callers: "servers" }

export type HostReading = Omit<HostStatus, "hostId" | "name" | "lanAddr">

export const ReadHost: Method<null, HostReading> = { name: "host", callers: "servers" }
