import * as Effect from "effect/Effect"
import { messageOf } from "../contract/thrown.ts"
import { NodeError } from "../ports/node-error.ts"

export const fail = (message: string): Effect.Effect<never, NodeError> => Effect.fail(new NodeError({ message }))

/** `doing` completes "Cannot ...". */
export const attempt = <Value>(doing: string, act: () => Promise<Value>): Effect.Effect<Value, NodeError> =>
  Effect.tryPromise({ try: act, catch: (error) => new NodeError({ message: `Cannot ${doing}: ${messageOf(error)}` }) })
