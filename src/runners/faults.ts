import * as Data from "effect/Data"
import * as Result from "effect/Result"
import { featuresOf } from "../../domain/instance/needs-spec.ts"
import type { Template } from "../../domain/instance/template.ts"
import { messageOf } from "../contract/thrown.ts"
import type { Attempt, Fault, Lacks } from "./runtime.ts"

/** Thrown inside a runtime when the instance itself is at fault, so that trying again would not help. */
export class CannotStart extends Data.TaggedError("CannotStart")<{
  readonly reason: Exclude<Fault["reason"], "Unavailable">
  readonly message: string
}> {}

export const launchFailed = (message: string): CannotStart => new CannotStart({ reason: "LaunchFailed", message })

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

/** The way back over that border. */
export function must<Value>(result: Result.Result<Value, Fault>): Value {
  if (Result.isSuccess(result)) return result.success
  const { reason, message } = result.failure
  throw reason === "Unavailable" ? new Error(message) : new CannotStart({ reason, message })
}

/** The scheduler places nothing that needs what a node lacks, but a node can lose a feature afterwards. */
export function demandFeatures(template: Template, lacks: Lacks): void {
  const cause = featuresOf(template).flatMap((feature) => lacks[feature] ?? [])[0]
  if (cause) throw launchFailed(`The node is unable to run it (${cause}).`)
}
