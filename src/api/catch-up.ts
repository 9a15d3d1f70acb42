import * as Effect from "effect/Effect"
import type { State } from "../../domain/state.ts"
import type { Backend } from "./route.ts"

const PATIENCE_MS = 1_000

/** This server's state once it has applied `index`, which the leader may have confirmed first; or what it has by then. */
export function caughtUpTo({ engine, time }: Backend, index: number): Effect.Effect<State> {
  if (engine.state().index >= index) return Effect.succeed(engine.state())
  return Effect.callback((resume) => {
    const finish = (): void => {
      unsubscribe()
      cancel()
      resume(Effect.succeed(engine.state()))
    }
    const cancel = time.after(PATIENCE_MS, finish)
    const unsubscribe = engine.subscribe(() => engine.state().index >= index && finish())
  })
}
