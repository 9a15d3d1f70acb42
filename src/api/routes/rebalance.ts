import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { DEFAULT_MAX_MOVES, MoveCount, movesToRebalance } from "../../../domain/instance/rebalance.ts"
import { PATHS } from "../../contract/api.ts"
import { stateFor } from "../access.ts"
import { Count, reader } from "../input.ts"
import type { Backend, Route } from "../route.ts"

const Query = Schema.Struct({ maxMoves: Count(MoveCount) })

export function rebalanceRoutes(backend: Backend): Route[] {
  const readQuery = reader(Query)
  return [
    {
      method: "GET",
      path: PATHS.rebalance,
      summary: "The moves that would even out the nodes' load. It changes nothing.",
      query: Query,
      handle: Effect.fnUntraced(function* ({ actor, query }) {
        const { maxMoves = DEFAULT_MAX_MOVES } = yield* readQuery(query)
        const state = yield* stateFor(backend, actor, [right("list", "nodes"), right("list", "instances")], false)
        return { index: state.index, json: { moves: movesToRebalance(state, maxMoves) } }
      }),
    },
  ]
}
