import * as Result from "effect/Result"

export interface RaftError {
  readonly reason:
    | "NotLeader"
    | "Overloaded"
    | "TooLarge"
    | "NoQuorum"
    | "ChangeInProgress"
    | "WouldLoseQuorum"
    | "NotCaughtUp"
    | "UnknownMember"
    | "TransferFailed"
    | "Stopped"
  readonly message: string
}

export type Outcome<A = void> = Result.Result<A, RaftError>

export const refuse = (reason: RaftError["reason"], message: string): Outcome<never> => Result.fail({ reason, message })

export class StorageError extends Error {
  override readonly name = "StorageError"
  readonly reason: "Locked" | "Damaged" | "TooNew" | "Failed"

  constructor(reason: StorageError["reason"], message: string, cause?: unknown) {
    super(message, { cause })
    this.reason = reason
  }

  static from(cause: unknown): StorageError {
    if (cause instanceof StorageError) return cause
    return new StorageError("Failed", cause instanceof Error ? cause.message : String(cause), cause)
  }
}

export const attempt = <A>(work: () => Promise<A>): Promise<Result.Result<A, StorageError>> =>
  work().then(Result.succeed, (cause: unknown) => Result.fail(StorageError.from(cause)))
