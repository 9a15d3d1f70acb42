import type { Actor } from "../../domain/core/actor.ts"
import type { Entry } from "../../domain/entry.ts"
import type { Difference, EntryOutcome, Touch } from "../../domain/history/model.ts"

export const HISTORY_PATHS = {
  /** GET with `LogQuery`, giving `LogPage<LogEntry>`. `/INDEX` gives one, and POST `/INDEX/revert` a `Reversal`. */
  log: "/v1/log",
  /** GET with `LogQuery`, giving `LogPage<AuditEvent>`. */
  audit: "/v1/audit",
  /** GET with `LogQuery`, giving `LogPage<ResourceEvent>`. `limit` counts the entries that are folded. */
  events: "/v1/events",
  /** GET with `Selection`, giving the lines of an export. */
  export: "/v1/log/export",
  /** GET, giving one line with a `Verification` once every server has replayed its history. */
  verify: "/v1/log/verify",
  /** GET with `DiffQuery`, giving one `Difference` per line. */
  diff: "/v1/diff",
  /** GET with `kind`, `namespace` and `name`, giving a `Story`. */
  why: "/v1/why",
} as const

/** An index, or a time in RFC 3339 form, which means the last entry by then. */
export type Point = number | string

/** A kind by any of its names. A resource includes those that it owns. */
export interface Scope {
  readonly kind?: string
  readonly namespace?: string
  readonly name?: string
  /** Answer from this server's own state, without quorum. */
  readonly stale?: boolean
}

export interface Selection extends Scope {
  /** The first entry. Zero means the earliest that is kept. */
  readonly from?: Point
  readonly to?: Point
  /** `user:NAME`, `service:NAME`, `node:NAME` or `system:NAME`. A bare name is a user's. */
  readonly actor?: string
  /** Of the command, or of one of its events. */
  readonly type?: string
  readonly outcome?: EntryOutcome
}

export interface LogQuery extends Selection {
  /** Without `from`, the last this many are given. */
  readonly limit?: number
}

/** Oldest first. A page may end early, and even be empty, before the last one. */
export interface LogPage<Item> {
  readonly items: readonly Item[]
  /** The `from` of the next page, for a query with `from`. */
  readonly next?: string
  /** The `to` of the page before, for a query without. */
  readonly previous?: string
}

export interface LogEntry extends Pick<Entry, "index" | "id" | "command" | "outcome" | "refusal" | "events"> {
  readonly time: string
  readonly actor: Actor
  readonly cause: number | null
  /** The entry as a sentence. */
  readonly summary: string
  readonly resources: readonly Touch[]
}

export interface DiffQuery extends Scope {
  readonly from: Point
  /** The default is now. */
  readonly to?: Point
}

export interface Reversal {
  /** The entry that was written. There is none after a dry run, or if nothing was left to undo. */
  readonly index?: number
  readonly changes: readonly Difference[]
}

export interface ServerVerdict {
  readonly name: string
  readonly verdict: "sound" | "faulty" | "unchecked"
  /** The first entry that was checked. */
  readonly first?: number
  /** The entry at fault. */
  readonly index?: number
  readonly message?: string
}

export interface Verification {
  readonly index: number
  readonly chainHash: string
  readonly stateHash: string
  readonly servers: readonly ServerVerdict[]
}
