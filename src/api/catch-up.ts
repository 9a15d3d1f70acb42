import * as Effect from "effect/Effect"
import type { State } from "../../domain/state.ts"
import { whenApplied } from "../engine/applied.ts"
import type { Backend } from "./route.ts"

const PATIENCE_MS = 1_000

/** This server's state once it has applied `index`, which the leader may have confirmed first; or what it has by then. */
export function caughtUpTo({ engine, time }: Backend, index: number): Effect.Effect<State> {
  if (engine.state().index >= index) return Effect.succeed(engine.state())
  return Effect.callback((resume) =>
    whenApplied(engine.ledger, time, index, PATIENCE_MS, () => resume(Effect.succeed(engine.state()))),
  )
}
