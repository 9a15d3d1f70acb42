import * as Schema from "effect/Schema"
import { RunReport } from "../../domain/function/decide-runs.ts"
import { MAX_LOG_BYTES, MAX_OUTPUT_BYTES } from "../../domain/function/model.ts"
import type { Method } from "./link.ts"

const upTo = (length: number): Schema.optionalKey<Schema.String> =>
  Schema.optionalKey(Schema.String.check(Schema.isMaxLength(length)))

/** What the code gave, printed and threw. None of it goes into the log. `output` is JSON. */
export const RunResult = Schema.Struct({
  output: upTo(MAX_OUTPUT_BYTES),
  logs: upTo(MAX_LOG_BYTES),
  error: upTo(MAX_LOG_BYTES),
})
export type RunResult = typeof RunResult.Type

export const RunOutcome = Schema.Struct({ report: RunReport, result: RunResult })
export type RunOutcome = typeof RunOutcome.Type

/** The payload of one of the caller's own runs, by its key. `null` if it has no such run any more. */
export const OpenRun: Method<string, string | null> = { name: "function-open", callers: "nodes" }

/** It fails unless the log has the outcome, or has no more use for it. */
export const CloseRun: Method<RunOutcome & { readonly key: string }, null> = {
  name: "function-close",
  callers: "nodes",
}
