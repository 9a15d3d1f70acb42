import { groupBy } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { holds } from "../../../domain/access/rights.ts"
import { CLUSTER } from "../../../domain/cluster/model.ts"
import type { Actor } from "../../../domain/core/actor.ts"
import type { Envelope } from "../../../domain/core/envelope.ts"
import { Name } from "../../../domain/core/fields.ts"
import type { Kind } from "../../../domain/kind.ts"
import { ALL_KINDS, kindNamed } from "../../../domain/kinds.ts"
import { type Change, rowOf } from "../../../domain/state.ts"
import { PATHS, type WatchEvent } from "../../contract/api.ts"
import { problem } from "../../contract/problem.ts"
import { Bell } from "../../ports/bell.ts"
import type { Commit } from "../../ports/replica.ts"
import { stateFor } from "../access.ts"
import { invalidField, reader } from "../input.ts"
import type { Backend, Route } from "../route.ts"
import { rightsToSee, rightToRead } from "../visible.ts"

const CONFIRM_EVERY_MS = 2_000

const WatchQuery = Schema.Struct({
  from: Schema.optionalKey(Schema.String),
  kinds: Schema.optionalKey(Schema.String),
  namespace: Schema.optionalKey(Name),
})

interface Watcher {
  readonly actor: Actor
  readonly epoch: string
  readonly kinds: readonly Kind[]
  readonly namespace: string | undefined
}

export function watchRoutes(backend: Backend): Route[] {
  const { engine, time } = backend
  const readQuery = reader(WatchQuery)
  /** Watchers that keep up share one rendering. It is dropped with the next commit, so it never piles up. */
  const rendered = new Map<Envelope, object>()
  engine.subscribe(() => rendered.clear())

  function render(kind: Kind, change: Change): WatchEvent["changes"][number] {
    const row = rowOf<object>(change) as Envelope
    const object = rendered.get(row) ?? (kind.view(engine.state(), row) as object)
    rendered.set(row, object)
    const action = !change.before ? "created" : change.after ? "updated" : "deleted"
    return { kind: kind.name, namespace: row.namespace, name: row.name, action, object }
  }

  function eventsOf({ changes }: Commit, after: number, { actor, epoch, kinds, namespace }: Watcher): string {
    const visible = changes.flatMap((change) => {
      const kind = kinds.find(({ table }) => table === change.kind)
      if (!kind || change.index <= after) return []
      const row = rowOf<object>(change) as Envelope
      const isAsked = (namespace === undefined || row.namespace === namespace) && (kind.includes?.(row) ?? true)
      return isAsked && holds(engine.state(), actor, rightToRead("watch", kind, row)) ? [{ kind, change }] : []
    })
    return Object.entries(groupBy(visible, ({ change }) => `${epoch}:${change.index}`))
      .map(([id, group]) => {
        const event: WatchEvent = {
          index: group[0].change.index,
          changes: group.map(({ kind, change }) => render(kind, change)),
        }
        return `id: ${id}\ndata: ${JSON.stringify(event)}\n\n`
      })
      .join("")
  }

  /** A watcher holds only its place. One that falls too far behind is cut off, and is told so when it resumes. */
  async function* follow(watcher: Watcher, from: number, signal: AbortSignal): AsyncGenerator<string> {
    const bell = new Bell(time)
    const unsubscribe = engine.subscribe(() => bell.ring())
    let cursor = from
    try {
      do {
        yield `id: ${watcher.epoch}:${cursor}\n: current\n\n`
        const confirmAt = time.monotonic() + CONFIRM_EVERY_MS
        while (time.monotonic() < confirmAt) {
          const commits = engine.commitsAfter(cursor)
          if (signal.aborted || !commits) return
          if (commits.length === 0) await bell.wait(confirmAt - time.monotonic())
          for (const commit of commits) {
            const events = eventsOf(commit, cursor, watcher)
            cursor = commit.index
            if (events) yield events
          }
        }
      } while (Result.isSuccess(await engine.current()))
    } finally {
      unsubscribe()
    }
  }

  return [
    {
      method: "GET",
      path: PATHS.watch,
      summary: "Follow changes as server-sent events, one per entry.",
      query: WatchQuery,
      handle: Effect.fnUntraced(function* ({ actor, query: given, headers }) {
        const query = yield* readQuery(given)
        const named = query.kinds?.split(",").map(kindNamed) ?? ALL_KINDS
        const kinds = named.filter((kind) => kind !== undefined)
        if (kinds.length < named.length) return yield* Effect.fail(invalidField("kinds", "names an unknown kind"))
        const state = yield* stateFor(
          backend,
          actor,
          (now) => rightsToSee(now, actor, "watch", kinds, query.namespace),
          false,
        )
        const epoch = state.cluster.get(CLUSTER)?.epoch ?? ""
        const cursor = /^(?:(\w+):)?(\d{1,15})$/.exec(String(headers["last-event-id"] ?? query.from ?? state.index))
        if (!cursor) return yield* Effect.fail(invalidField("from", "must be an index or an event id"))
        const from = Number(cursor[2])
        if ((cursor[1] ?? epoch) !== epoch || from > state.index)
          return yield* Effect.fail(
            problem("Gone", "That place is not in this log: the cluster may have been restored. List again."),
          )
        if (from < engine.ledger.horizon)
          return yield* Effect.fail(
            problem("Gone", `A watch can start at index ${engine.ledger.horizon} or later. List again.`),
          )
        const watcher = { actor, epoch, kinds, namespace: query.namespace }
        return { contentType: "text/event-stream", stream: (signal: AbortSignal) => follow(watcher, from, signal) }
      }),
    },
  ]
}
