import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { right } from "../../../domain/access/rights.ts"
import { describe } from "../../../domain/core/refusal.ts"
import type { Difference } from "../../../domain/history/model.ts"
import { ALL_KINDS, kindNamed } from "../../../domain/kinds.ts"
import type { Node } from "../../../domain/node/model.ts"
import type { State } from "../../../domain/state.ts"
import { differenceOf, rowsOfEither } from "../../../projections/history/diff.ts"
import { planRevert } from "../../../projections/history/revert.ts"
import { type Trail, why } from "../../../projections/history/why.ts"
import { HISTORY_PATHS, type Reversal, type ServerVerdict, type Verification } from "../../contract/history.ts"
import { problem } from "../../contract/problem.ts"
import { type Claim, InspectHistory } from "../../engine/inspection.ts"
import { Pace } from "../../engine/pace.ts"
import { stateFor } from "../access.ts"
import { submit } from "../admit.ts"
import { Flag, invalidField, reader } from "../input.ts"
import { despiteTrims, fromPast, Point, type Reading, reading, ScopeFields, stateAsOf, targetOf } from "../past.ts"
import type { Backend, Route } from "../route.ts"
import { entryNamed } from "./log.ts"

const WhyQuery = Schema.Struct({ ...ScopeFields, at: Schema.optionalKey(Point) })
const DiffQuery = Schema.Struct({ ...ScopeFields, from: Point, to: Schema.optionalKey(Point) })
const RevertQuery = Schema.Struct({ dryRun: Flag })

export function historyRoutes(backend: Backend): Route[] {
  const { engine, link, time } = backend
  const { past } = engine
  const [readWhy, readDiff, readRevert] = [reader(WhyQuery), reader(DiffQuery), reader(RevertQuery)]

  const trailFor = ({ sight }: Reading): Trail => ({
    async *search(filter, index) {
      for await (const account of past.search(filter, 0, index, true)) yield* [sight.of(account) ?? []].flat()
    },
    account: (index) => past.account(index).then((account) => account && sight.of(account)),
    stateAt: (index, target) => past.stateAt(index, target),
  })

  async function* differences({ filter, sight }: Reading, from: State, to: State): AsyncGenerator<string> {
    const pace = new Pace(time)
    const named = targetOf(filter)
    for (const kind of ALL_KINDS.filter(({ name }) => (filter.kind ?? name) === name)) {
      if (filter.namespace && !kind.namespaced) continue
      for (const ref of named ? [named] : rowsOfEither(kind, filter.namespace ?? "", from, to)) {
        const difference = sight.sees({ ...ref, kind: kind.name }) && differenceOf(kind, ref, from, to)
        if (difference) yield `${JSON.stringify(difference)}\n`
        if (pace.isDue) await pace.rest()
      }
    }
  }

  async function verdictOn({ id, name }: Node, claim: Claim, signal: AbortSignal): Promise<ServerVerdict> {
    const verdicts = link.stream(id, InspectHistory, claim, signal)[Symbol.asyncIterator]()
    const silent: ServerVerdict = { name, verdict: "unchecked", message: "It does not answer." }
    const { value } = await verdicts.next().catch(() => ({ value: silent }))
    await verdicts.return?.()
    return { name, ...(value ?? silent) }
  }

  return [
    {
      method: "GET",
      path: HISTORY_PATHS.why,
      summary: "Follow causes back from a resource's standing, to a person or a fault.",
      query: WhyQuery,
      handle: Effect.fnUntraced(function* ({ actor, query: given }) {
        const query = yield* readWhy(given)
        const read = yield* reading(backend, actor, query)
        const target = targetOf(read.filter)
        const kind = kindNamed(target?.kind ?? "")
        if (!target || !kind) return yield* Effect.fail(invalidField("name", "is required, with a kind"))
        const state = yield* stateAsOf(backend, read.today, query.at, target)
        const story = yield* despiteTrims(
          backend,
          fromPast(() => why(trailFor(read), state, kind, target)),
        )
        if (!story) return yield* Effect.fail(problem("NotFound", `The history has no ${describe(target)}.`))
        return { index: state.index, json: story }
      }),
    },
    {
      method: "GET",
      path: HISTORY_PATHS.diff,
      summary: "How resources differ between two points of the log, one on each line.",
      query: DiffQuery,
      handle: Effect.fnUntraced(function* ({ actor, query: given }) {
        const query = yield* readDiff(given)
        const read = yield* reading(backend, actor, query)
        const target = targetOf(read.filter)
        const from = yield* stateAsOf(backend, read.today, query.from, target, "from")
        const to = yield* stateAsOf(backend, read.today, query.to, target, "to")
        if (target && ![from, to].some((state) => kindNamed(target.kind)?.find(state, target)))
          return yield* Effect.fail(problem("NotFound", `There is no ${describe(target)} at either point.`))
        return { contentType: "application/x-ndjson", stream: () => differences(read, from, to) }
      }),
    },
    {
      method: "POST",
      path: `${HISTORY_PATHS.log}/:index/revert`,
      summary: "Undo an entry's change of specs, as one entry. It is refused if a later entry conflicts.",
      query: RevertQuery,
      handle: Effect.fnUntraced(function* (call) {
        const { actor } = call
        const { dryRun } = yield* readRevert(call.query)
        const { sight, account, whole } = yield* entryNamed(backend, call)
        const { index: cause } = whole
        const mayNot = problem("Forbidden", `${actor} may not read all of entry ${cause}.`)
        if (account.touches.length < whole.touches.length) return yield* Effect.fail(mayNot)
        const previous = yield* fromPast(() => past.stateAt(cause - 1))
        const plan = planRevert(previous, whole.entry, engine.state())
        if (Result.isFailure(plan)) return yield* Effect.fail(problem(plan.failure.reason, plan.failure.message))
        if (!plan.success.every((undoing) => sight.sees(undoing))) return yield* Effect.fail(mayNot)
        const changes = plan.success.map(({ command: _, ...difference }): Difference => difference)
        if (changes.length === 0) return { json: { changes } satisfies Reversal }
        const command = { type: "Revert", commands: plan.success.map(({ command }) => command) }
        const { index } = yield* submit(backend, {
          actor,
          command,
          cause,
          dryRun,
          bytes: JSON.stringify(command).length,
        })
        return { index, json: { index: dryRun ? undefined : index, changes } satisfies Reversal }
      }),
    },
    {
      method: "GET",
      path: HISTORY_PATHS.verify,
      summary: "Has every server check its hash chain, replay it, and compare the result with the live state.",
      handle: Effect.fnUntraced(function* ({ actor }) {
        yield* stateFor(backend, actor, [right("list", "audit")], false)
        const { state, ...hashes } = engine.ledger.edition
        const claim = { index: state.index, ...hashes }
        async function* stream(signal: AbortSignal): AsyncGenerator<string> {
          const nodes = [...state.nodes.sorted("name")].filter(({ role }) => role === "server")
          const servers = await Promise.all(nodes.map((node) => verdictOn(node, claim, signal)))
          yield `${JSON.stringify({ ...claim, servers } satisfies Verification)}\n`
        }
        return { contentType: "application/x-ndjson", stream }
      }),
    },
  ]
}
