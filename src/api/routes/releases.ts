import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { DeployApp, DestroyApp } from "../../../domain/cast/app.ts"
import { Cast } from "../../../domain/cast/cast.ts"
import { CastRelease, RevealReleaseValues, RollbackRelease, UninstallRelease } from "../../../domain/cast/release.ts"
import { type Content, storedContent } from "../../../domain/cast/revise.ts"
import { commandDecoder } from "../../../domain/commands.ts"
import type { Ref } from "../../../domain/core/envelope.ts"
import { Natural, RefFields } from "../../../domain/core/fields.ts"
import type { Refusal } from "../../../domain/core/refusal.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { Release } from "../../../domain/release/model.ts"
import type { State } from "../../../domain/state.ts"
import { differenceBetween, driftOf, planOf, visibleTo } from "../../../projections/plan.ts"
import type { Surroundings } from "../../../projections/transact.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { PLAN_PATH, type ReleaseValues, type Steps } from "../../contract/releases.ts"
import { LARGE_BYTES } from "../../engine/leadership.ts"
import { Caller, currentState, nowOf, stateFor } from "../access.ts"
import { seal, submit } from "../admit.ts"
import { bodyReader, Count, decodeWith, invalidField, parseJson, reader } from "../input.ts"
import { found } from "../lookup.ts"
import type { Backend, Route } from "../route.ts"
import { isSensitive, ringOf, valuesContext } from "../sealing/seal.ts"

const PLANNABLE = [Cast, CastRelease, RollbackRelease, UninstallRelease, DeployApp, DestroyApp]
const RevealBody = Schema.Struct({ revision: Schema.optionalKey(Natural) })
const DiffQuery = Schema.Struct({ from: Count(Natural), to: Count(Natural) })

const unlessRefused = <Value>(result: Result.Result<Value, Refusal>): Effect.Effect<Value, Problem> =>
  Effect.fromResult(Result.mapError(result, ({ reason, message, field }) => problem(reason, message, { field })))

/** The latest revision, unless another is named. */
const contentOf = (state: State, ref: Ref, revision?: number): Effect.Effect<Content, Problem> =>
  Effect.flatMap(found(KINDS.releases, state, ref) as Effect.Effect<Release, Problem>, (release) =>
    unlessRefused(storedContent(state, release, revision ?? release.latest.revision)),
  )

/** For decisions that are thrown away. */
function rehearsal(backend: Backend, state: State): Surroundings {
  let ids = 0
  return { now: nowOf(backend, state), newId: () => `planned-${++ids}`, needsVoteOf: () => undefined }
}

export function releaseRoutes(backend: Backend): Route[] {
  const [readRef, readReveal, readDiff] = [reader(Schema.Struct(RefFields)), bodyReader(RevealBody), reader(DiffQuery)]
  const decodeCommand = commandDecoder("user")
  return [
    {
      method: "POST",
      path: PLAN_PATH,
      summary: "What a cast, a rollback or an uninstall would do, field by field. It changes nothing.",
      body: Schema.Union(PLANNABLE.map(({ schema }) => schema)),
      handle: Effect.fnUntraced(function* ({ actor, body }) {
        const bytes = body?.length ?? 0
        if (bytes >= LARGE_BYTES) yield* Effect.promise(() => backend.engine.braceFor(bytes))
        const plain = yield* Effect.fromResult(decodeWith(decodeCommand, yield* parseJson(body)))
        if (!PLANNABLE.some(({ type }) => type === plain.type))
          return yield* Effect.fail(
            invalidField("type", `must be one of ${PLANNABLE.map(({ type }) => type).join(", ")}`),
          )
        const submission = { actor, command: plain, dryRun: true }
        const { command } = isSensitive(plain) ? yield* seal(backend, submission) : submission
        const state = yield* stateFor(backend, actor, [], false)
        const { isBarredFromAdmin } = yield* Caller
        const steps = yield* unlessRefused(
          planOf(state, { actor, command, isBarredFromAdmin }, rehearsal(backend, state)),
        )
        return { index: state.index, json: { steps: visibleTo(state, actor, steps) } satisfies Steps }
      }),
    },
    {
      method: "GET",
      path: "/v1/namespaces/:namespace/releases/:name/diff",
      summary:
        "How revision `to` (default: the latest) differs from revision `from`, or without it from what is there.",
      query: DiffQuery,
      handle: Effect.fnUntraced(function* ({ actor, params, query }) {
        const [ref, { from, to }] = [yield* readRef({ ...params }), yield* readDiff(query)]
        const state = yield* stateFor(backend, actor, [right("get", "releases", ref.namespace)], false)
        const { specs } = yield* contentOf(state, ref, to)
        const steps =
          from === undefined
            ? driftOf(state, actor, specs, rehearsal(backend, state))
            : differenceBetween((yield* contentOf(state, ref, from)).specs, specs)
        return { index: state.index, json: { steps: visibleTo(state, actor, steps) } satisfies Steps }
      }),
    },
    {
      method: "POST",
      path: "/v1/namespaces/:namespace/releases/:name/reveal",
      summary: "The values that a revision was given. The call is logged.",
      body: RevealBody,
      handle: Effect.fnUntraced(function* ({ actor, params, body }) {
        const [ref, asked] = [yield* readRef({ ...params }), yield* readReveal(body)]
        const state = yield* currentState(backend)
        const revision = asked.revision ?? KINDS.releases.find(state, ref)?.latest.revision ?? 0
        const { index } = yield* submit(backend, { actor, command: RevealReleaseValues.make({ ...ref, revision }) })
        const { values: box } = yield* contentOf(state, ref, revision)
        const ring = yield* Effect.fromResult(ringOf(backend, state))
        const values = box ? yield* Effect.orDie(Effect.fromNullishOr(ring.open(box, valuesContext(ref)))) : "{}"
        return { index, json: { revision, values: values.toString() } satisfies ReleaseValues }
      }),
    },
  ]
}
