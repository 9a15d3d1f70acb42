import type { CommandInput } from "../../domain/commands.ts"
import type { Target } from "../../domain/core/envelope.ts"
import type { Impact } from "../../domain/receipt/model.ts"
import type { Point } from "./history.ts"
import type { Talker } from "./output.ts"
import type { Problem } from "./problem.ts"

export { MAX_REQUEST_BYTES } from "../../domain/core/limits.ts"

/** The place in the log of a write, or of the state that a read saw. */
export const INDEX_HEADER = "rune-index"

/** A request that has this header, with any value, gets it back with every server's URL, separated by spaces. */
export const SERVERS_HEADER = "rune-servers"

export const MAX_COMMANDS_PER_CALL = 1_000
export const MAX_PAGE_ITEMS = 1_000
export const MAX_IDEMPOTENCY_KEY_BYTES = 128

/** `/v1/services`, `/v1/namespaces/prod/services` or `/v1/namespaces/prod/services/web`. */
export const resourcePath = (plural: string, namespace = "", name = ""): string =>
  ["/v1", ...(namespace ? ["namespaces", namespace] : []), plural, ...(name ? [name] : [])]
    .map((segment, at) => (at === 0 ? segment : encodeURIComponent(segment)))
    .join("/")

export const PATHS = {
  /** POST `CommandCall[]`, giving `CommandAnswer[]`. */
  commands: "/v1/commands",
  /** GET with `WatchQuery`: server-sent events whose data is a `WatchEvent` and whose id is its cursor. */
  watch: "/v1/watch",
  /** GET, giving `ClusterNetworkView`. */
  network: "/v1/network",
  /** GET with `maxMoves`, giving `{ moves: Move[] }`. */
  rebalance: "/v1/rebalance",
  /** GET, giving `ClusterStatus`. It answers without quorum. */
  cluster: "/v1/cluster",
  /** POST `{ role, lifetimeSeconds? }`, giving `IssuedJoinToken`. */
  joinTokens: "/v1/cluster/tokens",
  /** POST `{ to?: NAME }`, giving `{ leader: NAME }`. */
  transfer: "/v1/cluster/transfer",
  /** GET, giving the bytes of a backup file. */
  backup: "/v1/cluster/backup",
  /** POST, giving `{ key, fingerprint }`. The call is logged. */
  key: "/v1/cluster/key",
  /** GET, giving `{ findings: Finding[] }`. It answers without quorum. */
  checkup: "/v1/cluster/checkup",
} as const

/** GET with `OutputQuery`, giving one `OutputLine` per line. It answers without quorum. */
export const outputPath = (plural: Talker, namespace: string, name: string): string =>
  `${resourcePath(plural, namespace, name)}/logs`

export interface ReadQuery {
  /** Answer from this server's own state, without quorum. */
  readonly stale?: boolean
  /** Read the past, with today's rights. */
  readonly at?: Point
}

export interface ListQuery extends ReadQuery {
  readonly limit?: number
  readonly cursor?: string
  /** Include ended instances. */
  readonly all?: boolean
  /** Only the instances of this service. */
  readonly service?: string
  /** `key=value` pairs, separated by commas, that must all match. */
  readonly labels?: string
}

export interface Page<Item> {
  readonly items: readonly Item[]
  readonly next?: string
}

/** Lets the cluster recognise a repeat: an `id` is kept for ten minutes, a `session` number until it is acknowledged. */
export interface Delivery {
  readonly id?: string
  /** Numbers start at 1. The sender will never again send one that is `acknowledged` or lower. */
  readonly session?: { readonly id: string; readonly sequence: number; readonly acknowledged: number }
  readonly dryRun?: boolean
}

export type CommandCall = CommandInput & Delivery

export interface Applied {
  readonly status: 200
  readonly index: number
  readonly impacts: readonly Impact[]
}

export type CommandAnswer = Applied | Problem

export interface WatchQuery {
  /** Send what follows this index, or this event id. The default is now. `Last-Event-ID` does the same. */
  readonly from?: string
  /** Plurals, separated by commas. */
  readonly kinds?: string
  readonly namespace?: string
}

/** What one entry changed. The server sends a comment every few seconds, and ends the stream without a leader. */
export interface WatchEvent {
  readonly index: number
  readonly changes: readonly (Target & {
    readonly action: "created" | "updated" | "deleted"
    readonly object: unknown
  })[]
}

export interface ClusterStatus {
  readonly id: string
  readonly epoch: string
  /** The format that the log is written in. */
  readonly format: number
  readonly leader: string | null
  readonly term: number
  readonly members: readonly {
    readonly name: string
    readonly id: string
    readonly address: string
    readonly role: "voter" | "learner"
    /** The last index that it was heard to have applied. */
    readonly applied: number
    readonly reachable: boolean
  }[]
  /** Sentences that say what is wrong and what to do. */
  readonly alarms: readonly string[]
}

export interface IssuedJoinToken {
  readonly token: string
  readonly name: string
  readonly expiresAt: string
}

export interface Finding {
  readonly subject: string
  readonly level: "ok" | "warning" | "problem"
  readonly message: string
  readonly remedy?: string
}
