import { createHmac } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Right } from "../../domain/access/model.ts"
import { DECIDERS } from "../../domain/commands.ts"
import type { Tagged } from "../../domain/decider.ts"
import type { Once } from "../../domain/receipt/model.ts"
import type { State } from "../../domain/state.ts"
import { type Applied, type CommandAnswer, MAX_IDEMPOTENCY_KEY_BYTES } from "../contract/api.ts"
import { type Problem, problem } from "../contract/problem.ts"
import type { Weighed } from "../ports/replica.ts"
import type { Answer } from "../ports/submit.ts"
import { Caller } from "./access.ts"
import { invalidField } from "./input.ts"
import type { Backend, Call } from "./route.ts"

export function answerOf(answer: Answer): CommandAnswer {
  if (Result.isFailure(answer))
    return problem(answer.failure.reason, answer.failure.message, { fate: answer.failure.fate })
  const { index, refusal } = answer.success
  if (!refusal) return { status: 200, index, impacts: answer.success.impacts }
  return problem(refusal.reason, refusal.message, { field: refusal.field, index, fate: "not-applied" })
}

function rightsFor(state: State, command: Tagged): readonly Right[] {
  const from = DECIDERS.get(command.type)?.from
  return typeof from === "function" ? from(state, command) : []
}

export const submit = ({ engine }: Backend, submission: Weighed): Effect.Effect<Applied, Problem> =>
  Effect.flatMap(
    Caller.use(({ tokenId, needs }) => {
      needs.push((state) => rightsFor(state, submission.command))
      return Effect.promise(() => engine.submit({ tokenId, ...submission }))
    }),
    (given) => {
      const answer = answerOf(given)
      return "impacts" in answer ? Effect.succeed(answer) : Effect.fail(answer)
    },
  )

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
  const hmac = createHmac("sha256", `idempotency ${backend.identity().authority?.clusterKey}`)
  return Result.succeed({ key, digest: hmac.update(content).digest("base64url").slice(0, 22) })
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
