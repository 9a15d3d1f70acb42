import type { Outcome, StorageError } from "./errors.ts"
import type { LogRecord, Member, MemberChange, Position } from "./record.ts"
import type { Store } from "./store.ts"

export interface Clock {
  /** Milliseconds since any fixed moment. */
  monotonic(): number
  /** Returns a function that cancels the task. */
  after(ms: number, task: () => void): () => void
  /** Runs the task once waiting I/O has had its turn. */
  soon(task: () => void): void
}

/** May lose, delay, reorder and duplicate. No message reaches 900 KiB. */
export interface Transport {
  send(to: string, bytes: Uint8Array): void
  /** Returns a function that stops listening. */
  listen(receive: (bytes: Uint8Array) => void): () => void
}

export interface StateMachine {
  /** Committed records of every kind, in order, once each. On the proposer, `data` is the object it proposed. */
  apply(record: LogRecord): void
  /** Replaces all state with a snapshot, whose chunks have the boundaries they were saved with. */
  restore(chunks: AsyncIterable<Uint8Array>): Promise<void>
  /** Called soon after `startRaft` has resolved, then whenever role, term, leader, `leading` or members change. */
  changed(status: Status): void
  /** The disk failed or the machine threw. The member has stopped for good, and acknowledged nothing unsynced. */
  failed(error: StorageError): void
}

export interface PeerStatus {
  readonly id: string
  /** The last record that the peer is known to have synced. */
  readonly match: number
  readonly active: boolean
  readonly caughtUp: boolean
}

export interface Status {
  readonly id: string
  readonly role: "leader" | "candidate" | "follower"
  readonly term: number
  readonly leader: string | undefined
  /** Takes proposals. Whenever this turns true, every record in the log has been applied. */
  readonly leading: boolean
  readonly commit: number
  readonly applied: number
  readonly lastIndex: number
  readonly snapshotIndex: number
  /** The latest in the log, which are in force even before they commit. */
  readonly members: readonly Member[]
  /** The other members. Empty except on the leader. */
  readonly peers: readonly PeerStatus[]
}

export interface Timing {
  readonly heartbeatMs: number
  readonly electionMinMs: number
  readonly electionMaxMs: number
  readonly readTimeoutMs: number
}

export interface RaftOptions {
  readonly id: string
  readonly store: Store
  readonly transport: Transport
  readonly clock: Clock
  /** Uniform in [0, 1), and not the same sequence after a restart. */
  readonly random: () => number
  readonly machine: StateMachine
  readonly timing?: Partial<Timing>
}

export interface Raft {
  status(): Status
  /** The proposal took effect if the record applied at the returned index has the returned term. */
  propose(data: Uint8Array): Outcome<Position>
  /** Resolves once the local machine has applied everything that was committed before the call. */
  read(): Promise<Outcome>
  /** Whether the leader would accept the change now. */
  check(change: MemberChange): Outcome
  /**
   * Resolves once the change has committed. After `NotLeader`, repeat it on the new leader: that is also the answer
   * of a leader asked to demote or remove itself, which hands over instead.
   */
  change(change: MemberChange): Promise<Outcome>
  /** Hands leadership to a voter, by default the active one with the longest log. */
  transfer(to?: string): Promise<Outcome>
  /** Has the followers of this leader hold no election for a while. Block the event loop only once it resolves. */
  excuse(ms: number): Promise<void>
  /** On a leader: callers wait on this member, so for a moment it is sent everything at once, however busy we are. */
  attend(id: string): void
  /** Saves the machine's state as of an applied record, then trims the log. A failure goes to `machine.failed`. */
  snapshot(index: number, chunks: AsyncIterable<Uint8Array>): Promise<void>
  /** Leaves the store open. */
  stop(): Promise<void>
}
