import * as Context from "effect/Context"
import type * as Result from "effect/Result"
import type { Tagged } from "../../domain/decider.ts"
import type { Outcome } from "../../domain/receipt/model.ts"

/** The cluster gave no answer. */
export interface Unanswered {
  readonly reason: "NoQuorum" | "Overloaded"
  readonly message: string
  readonly fate: "not-applied" | "unknown"
}

/** A refusal is an outcome too: the cluster answered. */
export type Answer = Result.Result<Outcome, Unanswered>

/** Sends a command in this node's name. It answers within a few seconds, and leaves retries to the caller. */
export class Submit extends Context.Service<Submit, (command: Tagged) => Promise<Answer>>()("runelog/Submit") {}
