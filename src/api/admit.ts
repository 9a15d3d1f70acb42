import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Right } from "../../domain/access/model.ts"
import { DECIDERS } from "../../domain/commands.ts"
import { RevealSecret } from "../../domain/config/decide.ts"
import { versionKey } from "../../domain/config/model.ts"
import { keyOf, type Ref } from "../../domain/core/envelope.ts"
import type { Tagged } from "../../domain/decider.ts"
import type { Once } from "../../domain/receipt/model.ts"
import type { State } from "../../domain/state.ts"
import { secretContext } from "../cluster/vault/ring.ts"
import { type Applied, type CommandAnswer, MAX_IDEMPOTENCY_KEY_BYTES } from "../contract/api.ts"
import { type Problem, problem } from "../contract/problem.ts"
import type { Weighed } from "../ports/replica.ts"
import type { Answer } from "../ports/submit.ts"
import { Caller, currentState } from "./access.ts"
import { invalidField } from "./input.ts"
import type { Backend, Call } from "./route.ts"
import { isSensitive, ringOf, sealed } from "./sealing/seal.ts"
import type { Plain } from "./sealing/values.ts"

export function answerOf(answer: Answer): CommandAnswer {
  if (Result.isFailure(answer))
    return problem(answer.failure.reason, answer.failure.message, { fate: answer.failure.fate })
  const { index, refusal } = answer.success
  if (!refusal) return { status: 200, index, impacts: answer.success.impacts }
  return problem(refusal.reason, refusal.message, { field: refusal.field, index, fate: "not-applied" })
}

function rightsFor(state: State, { command, actor }: Weighed): readonly Right[] {
  const from = DECIDERS.get(command.type)?.from
  return typeof from === "function" ? from(state, command, actor) : []
}

const send = ({ engine }: Backend, submission: Weighed): Effect.Effect<Applied, Problem> =>
  Effect.flatMap(
    Caller.use(({ tokenId, isBarredFromAdmin, needs }) => {
      needs.push((state) => rightsFor(state, submission))
      return Effect.promise(() => engine.submit({ tokenId, isBarredFromAdmin, ...submission }))
    }),
    (given) => {
      const answer = answerOf(given)
      return "impacts" in answer ? Effect.succeed(answer) : Effect.fail(answer)
    },
  )

export const submit = (backend: Backend, submission: Weighed): Effect.Effect<Applied, Problem> =>
  isSensitive(submission.command)
    ? Effect.flatMap(seal(backend, submission), (safe) => send(backend, safe))
    : send(backend, submission)

export const seal = (
  backend: Backend,
  submission: Weighed,
  current = currentState(backend),
): Effect.Effect<Weighed, Problem> =>
  sealed(backend, current, submission, (secret) =>
    Effect.map(reveal(backend, submission, secret), ({ plain }) => plain),
  )

/** Opens a version of a secret, once the log says that the caller may see it and has. */
export const reveal = Effect.fnUntraced(function* (
  backend: Backend,
  { actor, dryRun }: Pick<Weighed, "actor" | "dryRun">,
  asked: Ref & { readonly version?: number },
): Effect.fn.Return<{ readonly index: number; readonly version: number; readonly plain: Plain }, Problem> {
  const { index, impacts } = yield* send(backend, { actor, dryRun, command: RevealSecret.make(asked) })
  const version = asked.version ?? impacts[0]?.generation ?? 0
  const state = yield* currentState(backend)
  const ring = yield* Effect.fromResult(ringOf(backend, state))
  const kept = state.configVersions.get(versionKey(state.secrets.get(keyOf(asked))?.id ?? "", version))
  // A secret made later under the same name is not the one on record.
  if (!kept || kept.index > index) return yield* Effect.fail(problem("Conflict", "The secret has just been changed."))
  const plain = new Map<string, Uint8Array>()
  for (const [key, box] of Object.entries(kept.data))
    plain.set(key, yield* Effect.orDie(Effect.fromNullishOr(ring.open(box, secretContext(asked, key)))))
  return { index, version, plain }
})

export type KeyedOnce = Extract<Once, { readonly key: string }>

/** The digest is keyed, so that the log cannot be used to test guesses at a command's content. */
export function onceByKey(
  backend: Backend,
  field: string,
  key: string,
  content: string | Uint8Array,
): Result.Result<KeyedOnce, Problem> {
  if (key === "" || Buffer.byteLength(key) > MAX_IDEMPOTENCY_KEY_BYTES)
    return Result.fail(invalidField(field, `must be 1 to ${MAX_IDEMPOTENCY_KEY_BYTES} bytes long`))
  return Result.map(ringOf(backend), (ring) => ({ key, digest: ring.digest("idempotency", content).slice(0, 22) }))
}

/** Submits the one command of a call, under the call's `Idempotency-Key` if it has one. */
export function submitFor(
  backend: Backend,
  call: Call,
  command: Tagged,
  dryRun?: boolean,
): Effect.Effect<Applied, Problem> {
  const key = call.headers["idempotency-key"]
  const submission = { actor: call.actor, command, dryRun, bytes: call.body?.length }
  if (key === undefined) return submit(backend, submission)
  return Effect.flatMap(
    Effect.fromResult(onceByKey(backend, "Idempotency-Key", String(key), JSON.stringify(command))),
    (once) => submit(backend, { ...submission, once }),
  )
}

/** `If-Match: 3` or `If-Match: "3"`. */
export function conditionOf({ headers }: Call): Effect.Effect<{ readonly ifGeneration?: number }, Problem> {
  const given = headers["if-match"]
  if (given === undefined) return Effect.succeed({})
  const digits = /^("?)(\d{1,15})\1$/.exec(given)?.[2]
  return digits
    ? Effect.succeed({ ifGeneration: Number(digits) })
    : Effect.fail(invalidField("If-Match", "must be a generation"))
}
