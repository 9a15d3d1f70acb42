import * as Context from "effect/Context"
import type * as Result from "effect/Result"
import type { Change, State } from "../../domain/state.ts"
import type { Submission } from "../../projections/transact.ts"
import type { Raft } from "../../raft/index.ts"
import type { Answer, Unanswered } from "./submit.ts"
import type { Cancel } from "./time.ts"

/** What one batch of entries did. */
export interface Commit {
  /** The index before the batch, and that of its last entry. */
  readonly after: number
  readonly index: number
  readonly changes: readonly Change[]
  readonly stateHash: string
}

/** A submission with the size of the request that carried it, by which batches and queues are bounded. */
export interface Weighed extends Submission {
  readonly bytes?: number
}

/** This server's copy of the cluster. */
export class Replica extends Context.Service<
  Replica,
  {
    readonly raft: Pick<Raft, "status" | "change" | "transfer">
    /** Committed, but perhaps behind. */
    state(): State
    /** The state once everything that was committed before the call has been applied here. */
    current(): Promise<Result.Result<State, Unanswered>>
    /** Takes a command to the leader, wherever that is. */
    submit(submission: Weighed): Promise<Answer>
    /** Calls back after each commit, and with none after a snapshot has replaced the state. */
    subscribe(listener: (commit?: Commit) => void): Cancel
    /** The recent commits that reach past `index`, or nothing if some are no longer kept. */
    commitsAfter(index: number): readonly Commit[] | undefined
  }
>()("runelog/Replica") {}
