import { randomBytes, randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import { denial } from "../../../domain/access/rights.ts"
import type { Answers } from "../../../domain/app/answers.ts"
import { compileApp } from "../../../domain/app/compile.ts"
import type { Generator } from "../../../domain/app/field-spec.ts"
import { deploymentOf, formOf, type Situation, situationOf } from "../../../domain/app/form.ts"
import { ANSWERS_KEY, secretOfApp } from "../../../domain/app/model.ts"
import { Order } from "../../../domain/app/order-spec.ts"
import { type DeployApp, rightsToDeploy } from "../../../domain/cast/app.ts"
import { CastRelease } from "../../../domain/cast/release.ts"
import { commandDecoder } from "../../../domain/commands.ts"
import type { Actor } from "../../../domain/core/actor.ts"
import { keyOf, type Ref } from "../../../domain/core/envelope.ts"
import type { Tagged } from "../../../domain/decider.ts"
import type { State } from "../../../domain/state.ts"
import { type Ring, secretContext } from "../../cluster/vault/ring.ts"
import { agentScripts } from "../../contract/agent.ts"
import { type Problem, problem } from "../../contract/problem.ts"
import { decodeWith } from "../input.ts"

export { formOf }

const ORDER_FIELDS = Object.keys(Order.fields) as (keyof Order)[]

const decodeRelease = commandDecoder("user")

const generate = (generator: Generator): string =>
  generator === "uuid" ? randomUUID() : randomBytes(generator === "hexstr_16" ? 8 : 16).toString("hex")

/** An app's values are opened here and sealed again, so that an upgrade keeps them without showing them to anybody. */
export function situationIn(state: State, ring: Ring, order: Ref & Order): Result.Result<Situation, Problem> {
  const secret = secretOfApp(order)
  const box = state.secrets.get(keyOf(secret))?.data[ANSWERS_KEY]
  const text = box && ring.open(box, secretContext(secret, ANSWERS_KEY))?.toString()
  const stored = Result.try((): Answers | undefined => (box ? JSON.parse(text ?? "") : undefined))
  if (Result.isFailure(stored))
    return Result.fail(problem("Conflict", `The key ${ANSWERS_KEY} of the secret "${secret.name}" is not JSON.`))
  return Result.mapError(situationOf(state, order, stored.success), ({ reason, message, field }) =>
    problem(reason, message, { field }),
  )
}

/** The `CastRelease` that an order comes to, yet to be sealed. */
export const releaseFor = Effect.fnUntraced(function* (
  { state, ring, actor }: { readonly state: State; readonly ring: Ring; readonly actor: Actor },
  command: typeof DeployApp.schema.Type,
): Effect.fn.Return<Tagged, Problem> {
  const denied = denial(state, actor, rightsToDeploy(state, command))
  if (denied) return yield* Effect.fail(problem(denied.reason, denied.message))
  const situation = yield* Effect.fromResult(situationIn(state, ring, command))
  const { deployment, problems } = deploymentOf(situation, command, generate)
  if (problems.length > 0) return yield* Effect.fromResult(decodeWith<Tagged>(() => Result.fail(problems), {}))
  const release = {
    // What it keeps of the app is what it has seen.
    ifGeneration: situation.revision,
    ...Struct.omit(command, ORDER_FIELDS),
    ...compileApp(deployment, yield* Effect.promise(agentScripts)),
    type: CastRelease.type,
  }
  return yield* Effect.fromResult(decodeWith(decodeRelease, release))
})
