import type { FunctionRunView } from "../../domain/function/kind.ts"
import { resourcePath } from "./api.ts"

export const invokePath = (namespace: string, name: string): string =>
  `${resourcePath("functions", namespace, name)}/invoke`

export const resultPath = (namespace: string, run: string): string =>
  `${resourcePath("functionruns", namespace, run)}/result`

export interface InvocationRequest {
  readonly payload?: unknown
  /** At most the function's own. */
  readonly timeout?: string
  readonly async?: boolean
  /** Answers with the run as it is after this long, rather than waiting for its end. */
  readonly waitSeconds?: number
}

/** A run with what the log does not hold. `input` and `output` are JSON. */
export interface RunDetails extends FunctionRunView {
  readonly input?: string
  readonly output?: string
  readonly logs?: string
}
