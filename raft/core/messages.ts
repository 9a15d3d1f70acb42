import type { Checkpoint, LogRecord, Position } from "../record.ts"

/** With no records, this is also the heartbeat, the probe and the notice of a commit. */
export interface Append {
  readonly type: "append"
  readonly previous: Position
  readonly records: readonly LogRecord[]
  readonly commit: number
  /** Asks for an answer at once, which echoes this round. Otherwise the follower answers when it has synced. */
  readonly poll?: number | undefined
}

export interface Accepted {
  readonly type: "accepted"
  /** The logs agree up to here, perhaps only in memory. */
  readonly agreed: number
  readonly synced: number
  readonly round: number
}

export interface Rejected {
  readonly type: "rejected"
  readonly index: number
  /** The follower's last record that could still agree with the leader. */
  readonly hint: Position
}

export type Message =
  | Append
  | Accepted
  | Rejected
  /** Made by the driver, once a shipped snapshot is on disk. */
  | { readonly type: "snapshot"; readonly checkpoint: Checkpoint }
  | { readonly type: "preVote"; readonly last: Position }
  | { readonly type: "preVoteGranted" }
  | { readonly type: "vote"; readonly last: Position; readonly invited: boolean }
  | { readonly type: "voteGranted" }
  | { readonly type: "takeOver" }
  /** The leader is about to be too busy to send heartbeats. */
  | { readonly type: "excuse"; readonly ticks: number }
  /** Only tells its receiver of a later term. */
  | { readonly type: "outdated" }
  | { readonly type: "read"; readonly id: number }
  | { readonly type: "readConfirmed"; readonly id: number; readonly index: number }

/** What is too large for one message. */
export type Cargo =
  | { readonly kind: "snapshot"; readonly checkpoint: Checkpoint }
  | { readonly kind: "record"; readonly previous: Position; readonly term: number }

export interface Outgoing {
  readonly to: string
  readonly term: number
  readonly message: Message
}
