import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { holds, right } from "../../../domain/access/rights.ts"
import { kindOfActor } from "../../../domain/core/actor.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import { RefFields, Text, Whole } from "../../../domain/core/fields.ts"
import { InvokeFunction, runNameOf } from "../../../domain/function/decide-runs.ts"
import { Timeout } from "../../../domain/function/function-spec.ts"
import { viewRun } from "../../../domain/function/kind.ts"
import { type FunctionRun, hasEnded, MAX_PAYLOAD_BYTES } from "../../../domain/function/model.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { State } from "../../../domain/state.ts"
import type { RunDetails } from "../../contract/functions.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { messageOf } from "../../contract/thrown.ts"
import { currentState, stateFor } from "../access.ts"
import { submitFor } from "../admit.ts"
import { caughtUpTo } from "../catch-up.ts"
import { bodyReader, Count, reader, tooLarge } from "../input.ts"
import { found } from "../lookup.ts"
import type { Backend, Call, Route } from "../route.ts"

const MAX_WAIT_SECONDS = 1_000
/** Room for the other fields and for spaces, beside a payload at the limit. */
const MAX_BODY_BYTES = 2 * MAX_PAYLOAD_BYTES

const WaitSeconds = Whole(0, MAX_WAIT_SECONDS)
const Invocation = Schema.Struct({
  payload: Schema.optionalKey(Schema.Unknown),
  timeout: Schema.optionalKey(Timeout),
  async: Schema.optionalKey(Schema.Boolean),
  waitSeconds: Schema.optionalKey(WaitSeconds),
})
const ResultQuery = Schema.Struct({ waitSeconds: Count(WaitSeconds) })

const fromBlobs = <Value>(act: () => Promise<Value>, fate: Problem["fate"]): Effect.Effect<Value, Problem> =>
  Effect.tryPromise({ try: act, catch: (error) => problem("NoQuorum", messageOf(error), { fate }) })

export function functionRoutes(backend: Backend): Route[] {
  const { engine, runs, time } = backend
  const [readFunction, readRun] = [
    reader(Schema.Struct(RefFields)),
    reader(Schema.Struct({ ...RefFields, name: Text })),
  ]
  const [readInvocation, readQuery] = [bodyReader(Invocation), reader(ResultQuery)]

  const awaited = Effect.fnUntraced(function* (ref: Ref, waitSeconds: number) {
    const patience = new AbortController()
    const cancel = time.after(waitSeconds * 1000, () => patience.abort())
    if (waitSeconds === 0) patience.abort()
    const run = yield* Effect.promise(() => runs.ended(ref, patience.signal).finally(cancel))
    return run ?? ((yield* found(KINDS.functionruns, engine.state(), ref)) as FunctionRun)
  })

  /** What a secrets engine was given and gave is secret material, which only `reveal` shows. */
  async function detailsOf(run: FunctionRun, withInput: boolean): Promise<RunDetails> {
    const { output, logs, error } = await runs.resultOf(run)
    const isShown = kindOfActor(run.invokedBy) !== "system"
    return {
      ...viewRun(run),
      ...(error && { error: `${run.message} ${error}` }),
      ...(isShown && { input: withInput ? await runs.inputOf(run) : undefined, output }),
      logs,
    }
  }

  /** Nothing is stored or looked up for a call that will be refused. */
  const prepare = Effect.fnUntraced(function* ({ actor }: Call, ref: Ref, payload: string) {
    const mayRun = (state: State): boolean =>
      holds(state, actor, right("create", "functionruns", ref.namespace)) &&
      state.functions.get(keyOf(ref)) !== undefined
    const current = Effect.mapError(currentState(backend), (lost): Problem => ({ ...lost, fate: "not-applied" }))
    if (!mayRun(engine.state()) && !mayRun(yield* current)) return { isUnstored: true }
    yield* Effect.promise(() => runs.lookUpAllowList(ref))
    return payload === "{}" ? {} : { input: yield* fromBlobs(() => runs.store(ref, payload), "not-applied") }
  })

  return [
    {
      method: "POST",
      path: "/v1/namespaces/:namespace/functions/:name/invoke",
      summary: "Runs a function. It answers 200 with the ended run, or 202 with one that has yet to end.",
      honours: ["Idempotency-Key"],
      body: Invocation,
      handle: Effect.fnUntraced(function* (call) {
        const overLimit = Effect.fail(tooLarge("The payload", "1 MiB"))
        if ((call.body?.length ?? 0) > MAX_BODY_BYTES) return yield* overLimit
        const ref = yield* readFunction({ ...call.params })
        const { payload = {}, timeout, async, waitSeconds = MAX_WAIT_SECONDS } = yield* readInvocation(call.body)
        const text = yield* Effect.try({
          try: () => JSON.stringify(payload),
          catch: () => problem("Invalid", "payload is nested too deeply", { field: "payload" }),
        })
        if (Buffer.byteLength(text) > MAX_PAYLOAD_BYTES) return yield* overLimit
        const command = InvokeFunction.make({ ...ref, timeout, ...(yield* prepare(call, ref, text)) })
        const { index } = yield* submitFor(backend, call, command)
        if ((yield* caughtUpTo(backend, index)).index < index) yield* currentState(backend)
        const run = yield* awaited({ ...ref, name: runNameOf(ref.name, index) }, async ? 0 : waitSeconds)
        // Rights may have gone during the wait, and a repeat is answered without a look at them.
        yield* stateFor(backend, call.actor, [right("create", "functionruns", ref.namespace)], true)
        const json = yield* fromBlobs(() => detailsOf(run, false), "unknown")
        return { status: hasEnded(run) ? 200 : 202, index, json }
      }),
    },
    {
      method: "GET",
      path: "/v1/namespaces/:namespace/functionruns/:name/result",
      summary: "A run with its input, output and log. It is for those who may invoke functions.",
      query: ResultQuery,
      handle: Effect.fnUntraced(function* ({ actor, params, query }) {
        const [ref, { waitSeconds = 0 }] = [yield* readRun({ ...params }), yield* readQuery(query)]
        const needed = [right("create", "functionruns", ref.namespace)]
        yield* stateFor(backend, actor, needed, false)
        const run = yield* awaited(ref, waitSeconds)
        const { index } = yield* stateFor(backend, actor, needed, true)
        return { index, json: yield* fromBlobs(() => detailsOf(run, true), undefined) }
      }),
    },
  ]
}
