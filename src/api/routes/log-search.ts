import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Right } from "../../../domain/access/model.ts"
import { reachOf, right } from "../../../domain/access/rights.ts"
import { parseDuration } from "../../../domain/core/duration.ts"
import { Name, rule, Whole } from "../../../domain/core/fields.ts"
import { isTime } from "../../../domain/core/time.ts"
import { explainQueryError, parseQuery } from "../../../domain/logql/parse.ts"
import { isMetric, type LineQuery, type Query } from "../../../domain/logql/syntax.ts"
import type { State } from "../../../domain/state.ts"
import { type LogScope, MAX_PAGE_LINES, MAX_POINTS, OBSERVE_PATHS } from "../../contract/observe.ts"
import type { Problem } from "../../contract/problem.ts"
import type { Grid, Reach, Span } from "../../ports/logs.ts"
import { stateDespiteOutage } from "../access.ts"
import { Count, invalidField, reader } from "../input.ts"
import type { Backend, Call, Reply, Route } from "../route.ts"

const HOUR_MS = 3_600_000
const ROUND_STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200].map(
  (seconds) => seconds * 1000,
)

const text = (holds: (text: string) => boolean, message: string): Schema.optionalKey<Schema.String> =>
  Schema.optionalKey(Schema.String.check(rule(holds, message)))

const Moment = text(
  (given) => isTime(given) || parseDuration(given) !== undefined,
  "must be a duration before now, such as 10m, or a time, such as 2030-01-31T12:00:00Z",
)
const Scope = { query: Schema.String, namespace: Schema.optionalKey(Name), since: Moment, until: Moment }

const Search = Schema.Struct({
  ...Scope,
  limit: Count(Whole(1, MAX_PAGE_LINES)),
  direction: Schema.optionalKey(Schema.Literals(["backward", "forward"])),
  cursor: text((id) => /^\d{14,20}-[\w.-]{1,200}$/.test(id), "must be the id of a line"),
})
const SeriesSearch = Schema.Struct({
  ...Scope,
  step: text((step) => Number.isSafeInteger(parseDuration(step) || Number.NaN), "must be a duration, such as 1m"),
})
const Histogram = Schema.Struct({
  ...Scope,
  buckets: Count(Whole(1, MAX_POINTS - 2)),
  by: text((name) => /^[A-Za-z_]\w{0,252}$/.test(name), "must be the name of a label"),
})
const LabelSearch = Schema.Struct({ ...Scope, query: Schema.optionalKey(Schema.String) })

const roundStep = (leastMs: number): number =>
  ROUND_STEPS_MS.find((step) => step >= leastMs) ?? Math.ceil(leastMs / (24 * HOUR_MS)) * 24 * HOUR_MS

/** On multiples of the step, so that a chart keeps its shape as time passes. The last point is at or after the end. */
function gridOver({ from, to }: Span, stepMs: number): Effect.Effect<Grid, Problem> {
  const first = Math.floor(from / stepMs) + 1
  const points = Math.ceil(to / stepMs) - first + 1
  return points > MAX_POINTS
    ? Effect.fail(invalidField("step", `gives more than the limit of ${MAX_POINTS} points`))
    : Effect.succeed({ first: first * stepMs, stepMs, points })
}

const linesOnly = (query: Query): Effect.Effect<LineQuery, Problem> =>
  isMetric(query)
    ? Effect.fail(invalidField("query", `must select lines here; ${OBSERVE_PATHS.series} takes sums and rates`))
    : Effect.succeed(query)

const replyWith = (searched: Promise<Result.Result<object, string>>): Effect.Effect<Reply, Problem> =>
  Effect.flatMap(
    Effect.promise(() => searched),
    Result.match({
      onSuccess: (json): Effect.Effect<Reply, Problem> => Effect.succeed({ json }),
      onFailure: (why) => Effect.fail(invalidField("query", why)),
    }),
  )

interface Admitted {
  readonly reach: Reach
  readonly query: Query
  readonly span: Span
}

export function logSearchRoutes(backend: Backend): Route[] {
  const admit = Effect.fnUntraced(function* (
    { actor }: Call,
    { query = "{}", namespace, since, until }: Partial<LogScope>,
    defaultSpanMs: number,
  ): Effect.fn.Return<Admitted, Problem> {
    const rightsIn = (state: State): Right[] => {
      const held = namespace ? [] : reachOf(state, actor, "get", "logs")
      return held.length > 0 ? held : [right("get", "logs", namespace)]
    }
    const state = yield* stateDespiteOutage(backend, actor, rightsIn)
    const namespaces = rightsIn(state).map((held) => held.namespace)
    const parsed = Result.mapError(parseQuery(query), (error) => invalidField("query", explainQueryError(error)))
    const now = backend.time.now()
    const timeOf = (given: string): number =>
      Math.round(isTime(given) ? Date.parse(given) : now - (parseDuration(given) ?? 0))
    const to = until === undefined ? now + 1 : timeOf(until)
    const from = Math.max(0, since === undefined ? to - defaultSpanMs : timeOf(since))
    if (from >= to) return yield* Effect.fail(invalidField("since", "must be before until"))
    const reach = namespaces.includes("") ? { state } : { state, namespaces }
    return { reach, query: yield* Effect.fromResult(parsed), span: { from, to } }
  })

  function route<Given>(
    path: string,
    summary: string,
    query: NonNullable<Route["query"]> & Schema.ConstraintDecoder<Given>,
    answer: (call: Call, given: Given) => Effect.Effect<Reply, Problem>,
  ): Route {
    const read = reader<Given>(query)
    const handle: Route["handle"] = (call) => Effect.flatMap(read(call.query), (given) => answer(call, given))
    return { method: "GET", path, summary: `${summary} It needs no quorum.`, query, handle }
  }

  return [
    route<typeof Search.Type>(
      OBSERVE_PATHS.search,
      "Search what workloads wrote, a page at a time.",
      Search,
      Effect.fnUntraced(function* (call, { limit = 100, direction, cursor, ...scope }) {
        const { reach, query, span } = yield* admit(call, scope, backend.observatory.retentionMs)
        const paging = { limit, isBackward: direction !== "forward", cursor }
        return yield* replyWith(backend.observatory.lines(reach, yield* linesOnly(query), span, paging))
      }),
    ),
    route<typeof SeriesSearch.Type>(
      OBSERVE_PATHS.series,
      "Count what workloads wrote, at one moment or at many.",
      SeriesSearch,
      Effect.fnUntraced(function* (call, { step, ...scope }) {
        const { reach, query, span } = yield* admit(call, scope, HOUR_MS)
        if (!isMetric(query))
          return yield* Effect.fail(invalidField("query", "must be a count_over_time, a rate or a bytes_over_time"))
        if (step && !scope.since) return yield* Effect.fail(invalidField("step", "needs since"))
        const grid = scope.since
          ? yield* gridOver(span, parseDuration(step ?? "") ?? roundStep((span.to - span.from) / 60))
          : { first: span.to, stepMs: query.rangeMs, points: 1 }
        return yield* replyWith(backend.observatory.series(reach, query, grid))
      }),
    ),
    route<typeof Histogram.Type>(
      OBSERVE_PATHS.histogram,
      "Count the lines that a query selects in each part of a span of time.",
      Histogram,
      Effect.fnUntraced(function* (call, { buckets = 60, by = "level", ...scope }) {
        const { reach, query, span } = yield* admit(call, scope, HOUR_MS)
        const rangeMs = roundStep((span.to - span.from - 1) / buckets)
        const counting = { ...(yield* linesOnly(query)), measure: "count_over_time", rangeMs, by: [by] } as const
        return yield* replyWith(backend.observatory.series(reach, counting, yield* gridOver(span, rangeMs)))
      }),
    ),
    route<typeof LabelSearch.Type>(
      OBSERVE_PATHS.labels,
      "List the labels of what workloads wrote, with their values.",
      LabelSearch,
      Effect.fnUntraced(function* (call, scope) {
        const { reach, query, span } = yield* admit(call, scope, backend.observatory.retentionMs)
        return yield* replyWith(backend.observatory.labels(reach, query, span))
      }),
    ),
  ]
}
