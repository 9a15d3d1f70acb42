import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { right } from "../../../domain/access/rights.ts"
import type { Envelope } from "../../../domain/core/envelope.ts"
import { between, Name, Natural, rule } from "../../../domain/core/fields.ts"
import { isTime } from "../../../domain/core/time.ts"
import { type Instance, isLive } from "../../../domain/instance/model.ts"
import { runtimeOf } from "../../../domain/instance/template.ts"
import type { Kind } from "../../../domain/kind.ts"
import { KINDS } from "../../../domain/kinds.ts"
import { flawInPattern } from "../../../domain/logql/pattern.ts"
import { type OutputLine, type OutputQuery, TALKERS, type Talker } from "../../contract/output.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { messageOf } from "../../contract/thrown.ts"
import { ReadOutput } from "../../ports/output.ts"
import { sleep } from "../../ports/time.ts"
import { stateDespiteOutage } from "../access.ts"
import { Count, Flag, invalidField, reader, tooLarge } from "../input.ts"
import { found, nameOfNode } from "../lookup.ts"
import { inTimeOrder } from "../merge.ts"
import { SOURCES } from "../output-sources.ts"
import type { Backend, Route } from "../route.ts"

const MAX_OPEN = 200
const DISCOVER_EVERY_MS = 200

const Moment = Schema.String.check(rule(isTime, "must be a time, such as 2030-01-31T12:00:00Z"))

const Query = Schema.Struct({
  follow: Flag,
  tail: Count(Natural),
  previous: Flag,
  initStep: Schema.optionalKey(Name),
  task: Schema.optionalKey(Name),
  since: Schema.optionalKey(Moment),
  until: Schema.optionalKey(Moment),
  pattern: Schema.optionalKey(Schema.String.check(Schema.makeFilter(flawInPattern))),
  timestamps: Flag,
}).check(
  between((query, fault) => {
    for (const field of ["previous", "until", "task"] as const)
      if (query.follow && query[field]) fault("cannot be used with follow", field)
    if (query.task && query.initStep) fault("cannot be used with initStep", "task")
  }),
)

function objectionTo(query: OutputQuery, sources: readonly Instance[]): Problem | undefined {
  const timed = (["since", "until", "timestamps"] as const).find((field) => query[field])
  if (timed && !query.task && sources.some(({ template }) => runtimeOf(template) === "process"))
    return invalidField(timed, "cannot be used for a process, whose lines have no times")
  if (query.previous && sources.length === 0)
    return problem("NotFound", "No earlier instance is kept.", { field: "previous" })
  const hasStep = ({ template }: Instance): boolean =>
    template.initSteps?.some(({ name }) => name === query.initStep) ?? false
  if (query.initStep && sources.length > 0 && !sources.some(hasStep))
    return problem("NotFound", `There is no init step "${query.initStep}".`, { field: "initStep" })
  if (
    query.task &&
    sources.length > 0 &&
    !sources.some(({ template }) => template.tasks?.some(({ name }) => name === query.task))
  )
    return problem("NotFound", `There is no task "${query.task}".`, { field: "task" })
  if (query.follow && sources.filter(isLive).length > MAX_OPEN)
    return tooLarge("The workload", `${MAX_OPEN} instances that can be followed at once`)
  return undefined
}

/** One replica and its successors read as one. */
const areSeveral = (sources: readonly Instance[]): boolean =>
  sources.some(({ ordinal, run }) => ordinal !== sources[0]?.ordinal || (run?.count ?? 1) > 1)

const format = (lines: readonly OutputLine[], isMerged: boolean): string =>
  lines.map((line) => `${JSON.stringify(isMerged ? { ...line, merged: true } : line)}\n`).join("")

export function outputRoutes(backend: Backend): Route[] {
  const { engine, link } = backend
  const readQuery = reader(Query)

  async function* read(source: Instance, query: OutputQuery, signal: AbortSignal): AsyncIterable<OutputLine[]> {
    const { id: instanceId, name: instance, nodeId = "" } = source
    try {
      // A signal for each source, since Node warns of many listeners on one.
      for await (const lines of link.stream(nodeId, ReadOutput, { ...query, instanceId }, AbortSignal.any([signal])))
        if (lines.length > 0) yield lines.map((line) => ({ ...line, instance }))
    } catch (error) {
      const node = nameOfNode(engine.state(), nodeId)
      const text = `The output could not be read from node ${node}: ${messageOf(error)}`
      yield [{ instance, stream: "notice", text }]
    }
  }

  async function* merge(sources: readonly Instance[], query: OutputQuery, signal: AbortSignal): AsyncIterable<string> {
    const text = `The lines are in time order only within each ${MAX_OPEN} instances.`
    if (sources.length > MAX_OPEN) yield format([{ instance: "", stream: "notice", text }], true)
    for (const group of chunksOf(sources, MAX_OPEN))
      for await (const lines of inTimeOrder(group.map((source) => read(source, query, signal))))
        yield format(lines, areSeveral(sources))
  }

  /** Reads each source once. Those that start later come too, from their first line. */
  function follow(plural: Talker, row: Envelope, query: OutputQuery, signal: AbortSignal): AsyncIterable<string> {
    const kind: Kind = KINDS[plural]
    const { present, areAll } = SOURCES[plural]
    let isMerged = false
    async function* discover(): AsyncIterable<AsyncIterable<OutputLine[]>> {
      let seen = new Set<string>()
      for (let asked = query; !signal.aborted; asked = { ...query, tail: undefined }) {
        const state = engine.state()
        const sources = present(state, row)
        isMerged ||= areSeveral(sources)
        for (const source of sources) if (!seen.has(source.id)) yield read(source, asked, signal)
        seen = new Set([...[...seen].filter((id) => state.instances.get(id)), ...sources.map(({ id }) => id)])
        if (kind.find(state, row)?.id !== row.id || areAll?.(state, row)) return
        await sleep(backend.time, DISCOVER_EVERY_MS)
      }
    }
    return Stream.fromAsyncIterable(discover(), (error) => error).pipe(
      Stream.flatMap((batches) => Stream.fromAsyncIterable(batches, (error) => error), { concurrency: "unbounded" }),
      Stream.map((lines) => format(lines, isMerged)),
      Stream.toAsyncIterable,
    )
  }

  return TALKERS.map(
    (plural): Route => ({
      method: "GET",
      path: `/v1/namespaces/:namespace/${plural}/:name/logs`,
      summary: `Read the output of a ${KINDS[plural].name}, as one JSON object a line. It needs no quorum.`,
      query: Query,
      handle: Effect.fnUntraced(function* ({ actor, params: { namespace = "", name = "" }, query: given }) {
        const query = yield* readQuery(given)
        const state = yield* stateDespiteOutage(backend, actor, [right("get", "logs", namespace)])
        const row = yield* found(KINDS[plural] as Kind, state, { namespace, name })
        const sources = SOURCES[plural][query.previous ? "previous" : "present"](state, row)
        const objection = objectionTo(query, sources)
        if (objection) return yield* Effect.fail(objection)
        const stream = (signal: AbortSignal): AsyncIterable<string> =>
          query.follow ? follow(plural, row, query, signal) : merge(sources, query, signal)
        return { contentType: "application/x-ndjson", stream }
      }),
    }),
  )
}
