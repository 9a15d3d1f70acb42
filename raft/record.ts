export interface Member {
  readonly id: string
  readonly role: "voter" | "learner"
}

/** A place in the log. Two logs that share one agree on everything up to it. */
export interface Position {
  readonly index: number
  readonly term: number
}

export type RecordBody =
  | { readonly kind: "data"; readonly data: Uint8Array }
  | { readonly kind: "empty" }
  | { readonly kind: "members"; readonly members: readonly Member[] }

export type LogRecord = Position & RecordBody

/** The last record that a snapshot covers, and the members as of it. Index 0 means that there is no snapshot. */
export interface Checkpoint extends Position {
  readonly members: readonly Member[]
}

export interface MemberChange {
  /** A member is added as a learner, and promoted once it has caught up. */
  readonly type: "add" | "promote" | "demote" | "remove"
  readonly id: string
}
