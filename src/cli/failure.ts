import { RuneError } from "../client/error.ts"
import type { ProblemReason } from "../contract/problem.ts"
import { messageOf } from "../contract/thrown.ts"

export const EXIT = { ok: 0, failed: 1, usage: 2, denied: 3, notFound: 4, conflict: 5, invalid: 6, timeout: 7 } as const

/** Ends a command with a message for the user. */
export class Failure extends Error {
  readonly exitCode: number

  constructor(message: string, exitCode: number = EXIT.failed) {
    super(message)
    this.exitCode = exitCode
  }
}

export const misuse = (message: string): Failure => new Failure(message, EXIT.usage)

const EXIT_OF: Readonly<Record<ProblemReason, number>> = {
  Invalid: EXIT.invalid,
  TooLarge: EXIT.invalid,
  Unauthenticated: EXIT.denied,
  Forbidden: EXIT.denied,
  NotFound: EXIT.notFound,
  Gone: EXIT.notFound,
  Conflict: EXIT.conflict,
  Exhausted: EXIT.conflict,
  Overloaded: EXIT.timeout,
  NoQuorum: EXIT.timeout,
  Internal: EXIT.failed,
}

export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error
  if (!(error instanceof RuneError)) return new Failure(messageOf(error))
  const { title, detail, errors = [] } = error.problem
  const others = errors.filter((one) => !detail.includes(one.detail)).map((one) => `  ${one.detail}`)
  return new Failure([detail, ...others].join("\n"), EXIT_OF[title])
}
