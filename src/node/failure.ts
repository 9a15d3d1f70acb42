import * as Effect from "effect/Effect"
import { NodeError } from "../ports/node-error.ts"

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

export const fail = (message: string): Effect.Effect<never, NodeError> => Effect.fail(new NodeError({ message }))

/** `doing` completes "Cannot ...". */
export const attempt = <Value>(doing: string, act: () => Promise<Value>): Effect.Effect<Value, NodeError> =>
  Effect.tryPromise({ try: act, catch: (error) => new NodeError({ message: `Cannot ${doing}: ${messageOf(error)}` }) })
