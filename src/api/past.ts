import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Right } from "../../domain/access/model.ts"
import { reachOf, right } from "../../domain/access/rights.ts"
import type { Actor } from "../../domain/core/actor.ts"
import { suggest } from "../../domain/core/decode.ts"
import type { Target } from "../../domain/core/envelope.ts"
import { Name, NonEmptyText, rule } from "../../domain/core/fields.ts"
import { isTime } from "../../domain/core/time.ts"
import type { Filter } from "../../domain/history/model.ts"
import { ALL_KINDS, kindNamed } from "../../domain/kinds.ts"
import { DEFAULT_NAMESPACE } from "../../domain/namespace/model.ts"
import type { State } from "../../domain/state.ts"
import { KIND_NAMES } from "../../projections/history/segment.ts"
import { Sight } from "../../projections/history/sight.ts"
import type { Scope } from "../contract/history.ts"
import { type Problem, problem } from "../contract/problem.ts"
import { Unavailable } from "../engine/past.ts"
import { stateFor } from "./access.ts"
import { Flag, invalidField } from "./input.ts"
import type { Backend } from "./route.ts"

const INDEX = /^\d{1,15}$/

export const Point = Schema.String.check(
  rule((text: string) => INDEX.test(text) || isTime(text), "must be an index, or a time such as 2030-01-31T09:30:00Z"),
)

export const ScopeFields = {
  stale: Flag,
  kind: Schema.optionalKey(NonEmptyText),
  namespace: Schema.optionalKey(Name),
  name: Schema.optionalKey(NonEmptyText),
}

export const isIndex = (point: string): boolean => INDEX.test(point)

export const fromPast = <Value>(ask: () => Promise<Value>): Effect.Effect<Value, Problem> =>
  Effect.catch(Effect.tryPromise({ try: ask, catch: (error) => error }), (error) =>
    error instanceof Unavailable ? Effect.fail(problem(error.reason, error.message)) : Effect.die(error),
  )

/** Asks again if the history was trimmed meanwhile, since the question may have been about whatever is kept. */
export const despiteTrims = <Value>(
  backend: Backend,
  ask: Effect.Effect<Value, Problem>,
): Effect.Effect<Value, Problem> =>
  Effect.suspend(() => {
    const { past } = backend.engine
    const { earliest } = past
    return Effect.catch(ask, (failure) =>
      failure.title === "Gone" && past.earliest > earliest ? despiteTrims(backend, ask) : Effect.fail(failure),
    )
  })

/** The index of a state that there has been. */
export function indexOf(
  { engine }: Backend,
  today: State,
  field: string,
  point: string,
): Effect.Effect<number, Problem> {
  if (!isIndex(point)) return fromPast(() => engine.past.indexAt(Date.parse(point), today.index))
  return Number(point) <= today.index
    ? Effect.succeed(Number(point))
    : Effect.fail(invalidField(field, `is past the end of the log, which is at index ${today.index}`))
}

/** The state that `?at=` asks for, or today's. With `about`, it may have only that resource right. */
export const stateAsOf = (
  backend: Backend,
  today: State,
  at: string | undefined,
  about?: Target,
  field = "at",
): Effect.Effect<State, Problem> =>
  at === undefined
    ? Effect.succeed(today)
    : Effect.flatMap(indexOf(backend, today, field, at), (index) =>
        index === today.index ? Effect.succeed(today) : fromPast(() => backend.engine.past.stateAt(index, about)),
      )

function filterOf({ kind: word, namespace, name }: Scope): Effect.Effect<Filter, Problem> {
  if (word === undefined)
    return name === undefined ? Effect.succeed({ namespace }) : Effect.fail(invalidField("name", "needs a kind"))
  const kind = kindNamed(word)
  const names = ALL_KINDS.map((one) => one.name)
  if (!kind) return Effect.fail(invalidField("kind", `is not a kind of resource; ${suggest(word, names)}`))
  if (!kind.namespaced && namespace !== undefined)
    return Effect.fail(invalidField("namespace", `does not apply to ${kind.plural}`))
  const implied = name === undefined ? undefined : kind.namespaced ? DEFAULT_NAMESPACE : ""
  return Effect.succeed({ kind: KIND_NAMES.get(kind.table) ?? kind.name, namespace: namespace ?? implied, name })
}

function rightsFor(state: State, actor: Actor, { kind, namespace }: Filter): Right[] {
  const resources = ["audit", ...(kind === undefined ? [] : [kindNamed(kind)?.plural ?? kind])]
  return resources.flatMap((resource) => {
    const held = namespace === undefined ? reachOf(state, actor, "list", resource) : []
    return held.length > 0 ? held : [right("list", resource, namespace)]
  })
}

export interface Reading {
  readonly today: State
  readonly sight: Sight
  readonly filter: Filter
}

/** Where every question about the past begins. It takes today's right to the log, and to the kind asked about. */
export const reading = Effect.fnUntraced(function* (
  backend: Backend,
  actor: Actor,
  scope: Scope,
): Effect.fn.Return<Reading, Problem> {
  const filter = yield* filterOf(scope)
  const today = yield* stateFor(backend, actor, (state) => rightsFor(state, actor, filter), scope.stale)
  return { today, sight: new Sight(today, actor), filter }
})

export const targetOf = ({ kind, namespace = "", name }: Filter): Target | undefined =>
  kind === undefined || name === undefined ? undefined : { kind, namespace, name }
