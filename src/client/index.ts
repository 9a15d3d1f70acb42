export type { CommandInput, Resources } from "../../domain/commands.ts"
export type { AuditEvent, Difference, ResourceEvent, Story } from "../../domain/history/model.ts"
export type { Plural, ViewOf } from "../../domain/kinds.ts"
export type { IssuedToken, TokenPair, TokenRequest, Whoami } from "../contract/access.ts"
export type { Applied, ClusterStatus, Finding, IssuedJoinToken, WatchEvent } from "../contract/api.ts"
export type { RunDetails } from "../contract/functions.ts"
export type { HealthCheckResult, InstanceHealth } from "../contract/health.ts"
export type { DiffQuery, LogEntry, LogQuery, Point, Reversal, Scope, Verification } from "../contract/history.ts"
export type {
  Delivery,
  FoundLine,
  HistogramSearch,
  HostReport,
  HostStatus,
  LabelReport,
  LinePage,
  LineSearch,
  LogScope,
  Series,
  SeriesReport,
  SeriesSearch,
  Unheard,
} from "../contract/observe.ts"
export type { OutputLine } from "../contract/output.ts"
export type { Problem } from "../contract/problem.ts"
export { Client, type ListOptions, type SubmitOptions, type WatchOptions, type WriteOptions } from "./client.ts"
export { type ConnectOptions, connect } from "./config.ts"
export type { ClientOptions, Indexed, Renew } from "./connection.ts"
export { isProblem, RuneError } from "./error.ts"
export type { Exec, ExecOptions } from "./exec.ts"
export type { HistoryClient } from "./history.ts"
export type { SpecOf } from "./kinds.ts"
export type { Pushed, PushOptions, PushProgress } from "./packages.ts"
export type { PortForward, PortForwardOptions } from "./port-forward.ts"
