import * as Effect from "effect/Effect"
import type { Envelope, Ref } from "../../domain/core/envelope.ts"
import { describe } from "../../domain/core/refusal.ts"
import type { Kind } from "../../domain/kind.ts"
import type { State } from "../../domain/state.ts"
import { type Problem, problem } from "../contract/problem.ts"

export const found = (kind: Kind, state: State, ref: Ref, today: State = state): Effect.Effect<Envelope, Problem> => {
  const row = kind.find(state, ref)
  if (row) return Effect.succeed(row)
  const opening = state === today ? "There is" : `At index ${state.index} there was`
  return Effect.fail(problem("NotFound", `${opening} no ${describe({ kind: kind.name, ...ref })}.`))
}

/** Its id, once the node has been removed. */
export const nameOfNode = (state: State, nodeId: string): string => state.nodes.get(nodeId)?.name ?? nodeId
