import { hash, randomBytes } from "node:crypto"
import type { IncomingMessage } from "node:http"
import type { Socket } from "node:net"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Right } from "../../domain/access/model.ts"
import { denial } from "../../domain/access/rights.ts"
import { lapse, tokenOfBearer } from "../../domain/access/validity.ts"
import { settingsOf } from "../../domain/cluster/model.ts"
import type { Actor } from "../../domain/core/actor.ts"
import type { State } from "../../domain/state.ts"
import { isRefreshSecret } from "../contract/access.ts"
import { isLoopback } from "../contract/address.ts"
import { type Problem, problem } from "../contract/problem.ts"
import type { Backend } from "./route.ts"

export const newSecret = (): string => `rune_${randomBytes(32).toString("base64url")}`
export const hashSecret = (secret: string): string => hash("sha256", secret)

export const currentState = ({ engine }: Backend): Effect.Effect<State, Problem> =>
  Effect.flatMap(Effect.promise(engine.current), (current) =>
    Result.isSuccess(current)
      ? Effect.succeed(current.success)
      : Effect.fail(
          problem("NoQuorum", `${current.failure.message} Stale reads (--stale) and \`rune logs\` still work.`),
        ),
  )

/** Who is calling. `stateFor` and `submit` find it for themselves, so that no route can forget the token. */
export interface Caller {
  readonly actor: Actor
  readonly tokenId?: string
  readonly isBarredFromAdmin?: boolean
  /** The rights that the call has relied on. A stream lasts only while they hold. */
  readonly needs: ((state: State) => readonly Right[])[]
}

export const anonymous = (): Caller => ({ actor: "user:anonymous", needs: [] })

export const Caller = Context.Reference<Caller>("runelog/Caller", { defaultValue: anonymous })

export const nowOf = ({ time }: Backend, state: State): number => Math.max(state.time, time.now())

const isRemote = ({ remoteAddress = "", localAddress }: Socket): boolean =>
  remoteAddress !== localAddress && !isLoopback(remoteAddress)

export function authenticate(
  backend: Backend,
  { headers: { authorization }, socket }: IncomingMessage,
): Effect.Effect<Caller, Problem> {
  const secret = /^bearer +(\S+)$/i.exec(authorization ?? "")?.[1]
  if (!secret) return Effect.fail(problem("Unauthenticated", "This call needs a bearer token."))
  if (isRefreshSecret(secret))
    return Effect.fail(problem("Unauthenticated", "A refresh token is not a bearer token. Give it to `rune login`."))
  const secretHash = hashSecret(secret)
  const callerIn = (state: State): Effect.Effect<Caller, Problem> => {
    const token = tokenOfBearer(state, secretHash, nowOf(backend, state))
    return token
      ? Effect.succeed({
          actor: token.subject,
          tokenId: token.id,
          isBarredFromAdmin: settingsOf(state).localAdminOnly && isRemote(socket),
          needs: [],
        })
      : Effect.fail(problem("Unauthenticated", "The token is not valid. It may have expired, or been revoked."))
  }
  // This server may not have applied the token's entry yet.
  return Effect.catchEager(callerIn(backend.engine.state()), () =>
    Effect.flatMap(
      Effect.mapError(currentState(backend), (failure): Problem => ({ ...failure, fate: "not-applied" })),
      callerIn,
    ),
  )
}

/** The state to answer a read from, if the caller's token is good and the actor has the rights in it. */
export const stateFor = (
  backend: Backend,
  actor: Actor,
  needed: readonly Right[] | ((state: State) => readonly Right[]),
  stale: boolean | undefined,
): Effect.Effect<State, Problem> =>
  Effect.flatMap(stale ? Effect.sync(backend.engine.state) : currentState(backend), (state) =>
    Caller.use(({ tokenId, needs }) => {
      const rights = typeof needed === "function" ? needed(state) : needed
      needs.push(() => rights)
      const refusal = lapse(state, tokenId, nowOf(backend, state)) ?? denial(state, actor, rights)
      return refusal ? Effect.fail(problem(refusal.reason, refusal.message)) : Effect.succeed(state)
    }),
  )

/** For reads that help in an outage: the current state, or without quorum this server's own. */
export const stateDespiteOutage = (
  backend: Backend,
  actor: Actor,
  needed: Parameters<typeof stateFor>[2],
): Effect.Effect<State, Problem> =>
  Effect.catch(stateFor(backend, actor, needed, !backend.isReady()), () => stateFor(backend, actor, needed, true))
