import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Token } from "../../../domain/access/model.ts"
import { ResourceOrAll, VerbOrAll } from "../../../domain/access/policy-spec.ts"
import { holds, policiesOf, right, rulesOf } from "../../../domain/access/rights.ts"
import { IssueToken, RotateToken, TokenRequest } from "../../../domain/access/tokens.ts"
import { isInGrace, refreshTokenOf } from "../../../domain/access/validity.ts"
import { Name } from "../../../domain/core/fields.ts"
import { KINDS } from "../../../domain/kinds.ts"
import type { Ring } from "../../cluster/vault/ring.ts"
import { ACCESS_PATHS, type IssuedToken, REFRESH_PREFIX, type TokenPair, type Whoami } from "../../contract/access.ts"
import { encodeCredential } from "../../contract/credential.ts"
import { caFingerprintOf } from "../../contract/pin.ts"
import { problem } from "../../contract/problem.ts"
import { Caller, currentState, hashSecret, newSecret, nowOf, stateFor } from "../access.ts"
import { submit } from "../admit.ts"
import { serverUrls } from "../cluster-status.ts"
import { bodyReader, reader } from "../input.ts"
import type { Backend, Route } from "../route.ts"
import { ringOf } from "../sealing/seal.ts"

const Question = Schema.Struct({ verb: VerbOrAll, resource: ResourceOrAll, namespace: Schema.optionalKey(Name) })
const Refresh = Schema.Struct({ refreshToken: Schema.String })

const NOT_VALID = problem("Unauthenticated", "The refresh token is not valid. It may have expired, or been revoked.")
const REUSED = problem("Unauthenticated", "The refresh token had been used before, so it is now revoked.")

export function accessRoutes(backend: Backend): Route[] {
  const [readQuestion, readRequest, readRefresh] = [reader(Question), bodyReader(TokenRequest), bodyReader(Refresh)]

  /** Derived and not drawn, so that a repeat of an exchange gives the same pair, on any server. */
  const pairOf = (ring: Ring, refreshToken: string): TokenPair => ({
    accessToken: `rune_${ring.digest("access", refreshToken)}`,
    refreshToken,
  })

  return [
    {
      method: "GET",
      path: ACCESS_PATHS.whoami,
      summary: "The caller, its token and its rights. It needs no quorum.",
      handle: Effect.fnUntraced(function* ({ actor }) {
        const state = yield* stateFor(backend, actor, [], true)
        const token = KINDS.tokens.view(state, state.tokens.get((yield* Caller).tokenId ?? "") as Token)
        const policies = policiesOf(state, actor)
        return {
          index: state.index,
          json: { actor, policies, rules: rulesOf(state, policies), token } satisfies Whoami,
        }
      }),
    },
    {
      method: "GET",
      path: ACCESS_PATHS.canI,
      summary: "Whether the caller has a right, in one namespace or in the whole cluster.",
      query: Question,
      handle: Effect.fnUntraced(function* ({ actor, query }) {
        const { verb, resource, namespace } = yield* readQuestion(query)
        const state = yield* stateFor(backend, actor, [], false)
        return { index: state.index, json: { allowed: holds(state, actor, right(verb, resource, namespace)) } }
      }),
    },
    {
      method: "POST",
      path: ACCESS_PATHS.tokens,
      summary: "Issues a token. Its secret is in this answer and nowhere else.",
      body: TokenRequest,
      handle: Effect.fnUntraced(function* ({ actor, body }) {
        const request = yield* readRequest(body)
        const secret = (request.kind === "refresh" ? REFRESH_PREFIX : "") + newSecret()
        const command = IssueToken.make({ ...request, secretHash: hashSecret(secret) })
        const { index } = yield* submit(backend, { actor, command })
        const servers = serverUrls(backend.engine.state())
        const credential = encodeCredential("api", {
          servers,
          caFingerprint: caFingerprintOf(backend.identity().ca),
          secret,
        })
        return { status: 201, index, json: { name: request.name, secret, credential } satisfies IssuedToken }
      }),
    },
    {
      method: "POST",
      path: ACCESS_PATHS.refresh,
      summary: "Exchanges a refresh token for the next one and an access token.",
      isPublic: true,
      body: Refresh,
      handle: Effect.fnUntraced(function* ({ body }) {
        const { refreshToken: spent } = yield* readRefresh(body)
        const [first = ""] = spent.split(".")
        const [firstHash, spentHash] = [hashSecret(first), hashSecret(spent)]
        const ring = yield* Effect.flatMap(currentState(backend), (state) => Effect.fromResult(ringOf(backend, state)))
        const next = pairOf(ring, `${first}.${ring.digest("refresh", spent)}`)
        const tokenNow = Effect.map(currentState(backend), (state) =>
          refreshTokenOf(state, firstHash, nowOf(backend, state)),
        )

        // Checked here too, so that neither a stranger nor a holder in a loop can write to the log.
        let token = yield* tokenNow
        if (!token) return yield* Effect.fail(NOT_VALID)
        const state = backend.engine.state()
        if (!isInGrace(state, token, spentHash, nowOf(backend, state))) {
          const [refreshHash, accessHash] = [hashSecret(next.refreshToken), hashSecret(next.accessToken)]
          const command = RotateToken.make({ firstHash, spentHash, refreshHash, accessHash })
          yield* submit(backend, { actor: "system:refresh", command })
          token = yield* tokenNow
          if (!token) return yield* Effect.fail(REUSED)
        }
        return { json: token.rotation?.refreshHash === spentHash ? pairOf(ring, spent) : next }
      }),
    },
  ]
}
