import * as Result from "effect/Result"
import type { Target } from "./envelope.ts"

/** Why a command changed nothing. The message never repeats a value from the command's spec. */
export interface Refusal {
  readonly reason:
    | "Invalid"
    | "Unauthenticated"
    | "Forbidden"
    | "NotFound"
    | "Conflict"
    | "Exhausted"
    | "Overloaded"
    | "Internal"
  readonly message: string
  readonly field?: string
}

export const refuse = (reason: Refusal["reason"], message: string, field?: string): Result.Result<never, Refusal> =>
  Result.fail(field === undefined ? { reason, message } : { reason, message, field })

export const describe = ({ kind, namespace, name }: Target): string =>
  namespace === "" ? `${kind} "${name}"` : `${kind} "${name}" in namespace "${namespace}"`

export const notFound = (target: Target): Result.Result<never, Refusal> =>
  refuse("NotFound", `There is no ${describe(target)}.`)
