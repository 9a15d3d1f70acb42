import { hash, randomBytes } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Right } from "../../domain/access/model.ts"
import { denial } from "../../domain/access/rights.ts"
import type { Actor } from "../../domain/core/actor.ts"
import type { State } from "../../domain/state.ts"
import { type Problem, problem } from "../contract/problem.ts"
import type { Backend } from "./route.ts"

export const newSecret = (): string => `rune_${randomBytes(32).toString("base64url")}`
export const hashSecret = (secret: string): string => hash("sha256", secret)

export const currentState = ({ engine }: Backend): Effect.Effect<State, Problem> =>
  Effect.flatMap(Effect.promise(engine.current), (current) =>
    Result.isSuccess(current)
      ? Effect.succeed(current.success)
      : Effect.fail(problem("NoQuorum", `${current.failure.message} A stale read (--stale) still works.`)),
  )

export function authenticate(backend: Backend, authorization: string | undefined): Effect.Effect<Actor, Problem> {
  const secret = /^bearer +(\S+)$/i.exec(authorization ?? "")?.[1]
  if (!secret) return Effect.fail(problem("Unauthenticated", "This call needs a bearer token."))
  const secretHash = hashSecret(secret)
  const actorIn = (state: State): Effect.Effect<Actor, Problem> => {
    const token = state.tokens.get(secretHash)
    return token
      ? Effect.succeed<Actor>(`user:${token.user}`)
      : Effect.fail(problem("Unauthenticated", "The token is not valid."))
  }
  // This server may not have applied the token's entry yet.
  return Effect.catch(actorIn(backend.engine.state()), () =>
    Effect.flatMap(
      Effect.mapError(currentState(backend), (failure): Problem => ({ ...failure, fate: "not-applied" })),
      actorIn,
    ),
  )
}

/** The state to answer a read from, if the actor has the rights in it. */
export const stateFor = (
  backend: Backend,
  actor: Actor,
  needed: readonly Right[],
  stale: boolean | undefined,
): Effect.Effect<State, Problem> =>
  Effect.flatMap(stale ? Effect.sync(backend.engine.state) : currentState(backend), (state) => {
    const denied = denial(state, actor, needed)
    return denied ? Effect.fail(problem(denied.reason, denied.message)) : Effect.succeed(state)
  })
