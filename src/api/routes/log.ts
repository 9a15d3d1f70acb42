import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { censored } from "../../../domain/access/censor.ts"
import { right } from "../../../domain/access/rights.ts"
import type { Actor } from "../../../domain/core/actor.ts"
import { isoTime } from "../../../domain/core/envelope.ts"
import { Natural, Whole } from "../../../domain/core/fields.ts"
import type { Entry } from "../../../domain/entry.ts"
import type { State } from "../../../domain/state.ts"
import { type LogEntry, MAX_PAGE_ITEMS, PATHS } from "../../contract/api.ts"
import { problem } from "../../contract/problem.ts"
import { stateFor } from "../access.ts"
import { Count, Flag, reader } from "../input.ts"
import type { Backend, Route } from "../route.ts"

const DEFAULT_ENTRIES = 100
const PAGE_BYTES = 4 * 1024 * 1024

const LogQuery = Schema.Struct({ stale: Flag, from: Count(Natural), limit: Count(Whole(1, MAX_PAGE_ITEMS)) })

const present = ({ index, time, id, actor, cause, command, outcome, refusal, events }: Entry): LogEntry => ({
  index,
  time: isoTime(time),
  id,
  actor,
  cause: cause ?? null,
  command,
  outcome,
  refusal,
  events,
})

async function itemsOf(entries: AsyncIterable<Entry>, state: State, reader: Actor): Promise<string[]> {
  const items: string[] = []
  let bytes = 0
  for await (const entry of entries) {
    const item = JSON.stringify(present({ ...entry, events: censored(state, reader, entry.events) }))
    items.push(item)
    bytes += item.length
    if (bytes > PAGE_BYTES) break
  }
  return items
}

export function logRoutes(backend: Backend): Route[] {
  const readQuery = reader(LogQuery)
  return [
    {
      method: "GET",
      path: PATHS.log,
      summary: "List entries of the log, oldest first.",
      query: LogQuery,
      handle: Effect.fnUntraced(function* ({ actor, query }) {
        const { stale, limit = DEFAULT_ENTRIES, ...given } = yield* readQuery(query)
        const state = yield* stateFor(backend, actor, [right("list", "audit")], stale)
        const { index } = state
        const from = Math.max(1, given.from ?? index - limit + 1)
        const entries = backend.engine.history.entries(from, Math.min(index, from + limit - 1))
        const items = yield* Effect.promise(() => itemsOf(entries, state, actor))
        if (items.length === 0 && from <= index)
          return yield* Effect.fail(
            problem("Overloaded", `This server is still fetching entry ${from} from the others.`),
          )
        const next = from + items.length
        return { index, json: `{"items":[${items}]${next <= index ? `,"next":"${next}"` : ""}}` }
      }),
    },
  ]
}
