import * as Data from "effect/Data"
import * as Result from "effect/Result"
import type { Attempt, Fault } from "./runtime.ts"

/** Thrown inside a runtime when the instance itself is at fault, so that trying again would not help. */
export class CannotStart extends Data.TaggedError("CannotStart")<{
  readonly reason: Exclude<Fault["reason"], "Unavailable">
  readonly message: string
}> {}

export const launchFailed = (message: string): CannotStart => new CannotStart({ reason: "LaunchFailed", message })

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code

/** The border between libraries that throw and a runner that takes values. */
export async function attempt<Value>(act: () => Value | Promise<Value>): Attempt<Value> {
  try {
    return Result.succeed(await act())
  } catch (error) {
    const reason = error instanceof CannotStart ? error.reason : "Unavailable"
    return Result.fail({ reason, message: messageOf(error) })
  }
}
