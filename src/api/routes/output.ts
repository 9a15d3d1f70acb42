import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { right } from "../../../domain/access/rights.ts"
import type { Envelope } from "../../../domain/core/envelope.ts"
import { Natural } from "../../../domain/core/fields.ts"
import { type Instance, isLive } from "../../../domain/instance/model.ts"
import type { Kind } from "../../../domain/kind.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { State } from "../../../domain/state.ts"
import type { OutputLine, OutputQuery } from "../../contract/output.ts"
import { ReadOutput } from "../../ports/output.ts"
import { sleep } from "../../ports/time.ts"
import { stateFor } from "../access.ts"
import { Count, Flag, reader, tooLarge } from "../input.ts"
import type { Backend, Route } from "../route.ts"
import { found } from "./resources.ts"

const MAX_FOLLOWED = 200
const READ_AT_ONCE = 16
const DISCOVER_EVERY_MS = 200

const Query = Schema.Struct({ follow: Flag, tail: Count(Natural) })

/** The instance itself; or a service's live ones, and while none runs, the last that ended, which can say why. */
function sourcesOf(state: State, { id, owner }: Envelope): Instance[] {
  const all = owner ? [state.instances.get(id) ?? []].flat() : state.instances.within("owner", id)
  const placed = all.filter(({ nodeId }) => nodeId !== undefined)
  const live = placed.filter(isLive)
  const ended = placed.filter((one) => !isLive(one)).sort((a, b) => b.revision - a.revision)
  return live.some(({ whereabouts }) => whereabouts) ? live : [...ended.slice(0, 1), ...live]
}

const format = (instance: string, lines: readonly Omit<OutputLine, "instance">[]): string =>
  lines.map((line) => `${JSON.stringify({ ...line, instance })}\n`).join("")

export function outputRoutes(backend: Backend): Route[] {
  const { engine, link } = backend
  const readQuery = reader(Query)

  const read = (source: Instance, query: OutputQuery, signal: AbortSignal): Stream.Stream<string> => {
    const { id: instanceId, name, nodeId = "" } = source
    const node = engine.state().nodes.get(nodeId)?.name ?? nodeId
    return Stream.fromAsyncIterable(
      link.stream(nodeId, ReadOutput, { ...query, instanceId }, signal),
      (error) => `The output could not be read from node ${node}: ${(error as Error).message}`,
    ).pipe(
      Stream.catch((text) => Stream.succeed([{ stream: "notice", text } as const])),
      Stream.map((lines) => format(name, lines)),
    )
  }

  /** Each source once, with its query. While following, those that start later come too, from their first line. */
  async function* discover(
    kind: Kind,
    row: Envelope,
    query: OutputQuery,
    signal: AbortSignal,
  ): AsyncGenerator<[Instance, OutputQuery]> {
    let seen = new Set<string>()
    for (let asked = query; !signal.aborted; asked = { follow: true }) {
      const state = engine.state()
      const sources = sourcesOf(state, row)
      for (const source of sources) if (!seen.has(source.id)) yield [source, asked]
      seen = new Set([...[...seen].filter((id) => state.instances.get(id)), ...sources.map(({ id }) => id)])
      const isComplete = kind.find(state, row)?.id !== row.id || (row.owner !== undefined && sources.length > 0)
      if (!query.follow || isComplete) return
      await sleep(backend.time, DISCOVER_EVERY_MS)
    }
  }

  return [KINDS.services, KINDS.instances].map(
    (kind: Kind): Route => ({
      method: "GET",
      path: `/v1/namespaces/:namespace/${kind.plural}/:name/logs`,
      summary: `Read the output of a ${kind.name}, as one JSON object a line. It needs no quorum.`,
      query: Query,
      handle: Effect.fnUntraced(function* ({ actor, params: { namespace = "", name = "" }, query: given }) {
        const query = yield* readQuery(given)
        const rights = [right("get", "logs", namespace)]
        const state = yield* stateFor(backend, actor, rights, !backend.isReady()).pipe(
          Effect.catch(() => stateFor(backend, actor, rights, true)),
        )
        const row = yield* found(kind, state, { namespace, name })
        if (query.follow && sourcesOf(state, row).length > MAX_FOLLOWED)
          return yield* Effect.fail(tooLarge("The service", `${MAX_FOLLOWED} instances that can be followed at once`))
        const stream = (signal: AbortSignal): AsyncIterable<string> =>
          Stream.fromAsyncIterable(discover(kind, row, query, signal), (error) => error).pipe(
            Stream.flatMap(([source, asked]) => read(source, asked, signal), {
              concurrency: query.follow ? "unbounded" : READ_AT_ONCE,
            }),
            Stream.toAsyncIterable,
          )
        return { contentType: "application/x-ndjson", stream }
      }),
    }),
  )
}
