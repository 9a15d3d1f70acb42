import { randomBytes } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { IssueCode, SignIn } from "../../../domain/access/sign-in.ts"
import { codeOf, tokenOfBearer } from "../../../domain/access/validity.ts"
import { ACCESS_PATHS, type SignInCode } from "../../contract/access.ts"
import { decodeCredential } from "../../contract/credential.ts"
import { problem } from "../../contract/problem.ts"
import { currentState, hashSecret, newSecret, nowOf } from "../access.ts"
import { submit } from "../admit.ts"
import { bodyReader } from "../input.ts"
import type { Backend, Route } from "../route.ts"

const CODE_BYTES = 18

const Proof = Schema.Struct({ secret: Schema.String })

const SWITCHED_OFF = problem("Conflict", "This server has no dashboard, since its runefile sets ui.enabled to false.")
const NO_CODES = problem("Conflict", "This server's runefile sets ui.handoff_enabled to false. Sign in with a token.")
const NOT_VALID = problem("Unauthenticated", "That code or token is not valid. It may have been used, or have expired.")

export function signInRoutes(backend: Backend): Route[] {
  const { dashboard } = backend
  const readProof = bodyReader(Proof)
  return [
    {
      method: "POST",
      path: ACCESS_PATHS.codes,
      summary: "Issues a one-time code that signs a browser in as the caller, on any server.",
      handle: Effect.fnUntraced(function* ({ actor }) {
        if (!dashboard?.takesCodes) return yield* Effect.fail(dashboard ? NO_CODES : SWITCHED_OFF)
        const { path, codeLifetimeSeconds: lifetimeSeconds } = dashboard
        const code = randomBytes(CODE_BYTES).toString("base64url")
        const command = IssueCode.make({ secretHash: hashSecret(code), lifetimeSeconds })
        const { index } = yield* submit(backend, { actor, command })
        return { status: 201, index, json: { code, lifetimeSeconds, path } satisfies SignInCode }
      }),
    },
    {
      method: "POST",
      path: ACCESS_PATHS.sessions,
      summary: "Exchanges a one-time code, a token or a credential for the token of a dashboard session.",
      isPublic: true,
      body: Proof,
      handle: Effect.fnUntraced(function* ({ body }) {
        if (!dashboard) return yield* Effect.fail(SWITCHED_OFF)
        const { secret: given } = yield* readProof(body)
        const hash = hashSecret(Result.getOrUndefined(decodeCredential(given, "api"))?.secret ?? given.trim())
        const state = yield* currentState(backend)
        const now = nowOf(backend, state)
        // Checked here too, so that a stranger cannot write to the log.
        const proof = tokenOfBearer(state, hash, now) ?? codeOf(state, hash, now)
        if (!proof) return yield* Effect.fail(NOT_VALID)
        if (proof.kind === "code" && !dashboard.takesCodes) return yield* Effect.fail(NO_CODES)
        const token = newSecret()
        const command = SignIn.make({ secretHash: hashSecret(token) })
        const { index } = yield* submit(backend, { actor: proof.subject, tokenId: proof.id, command })
        return { status: 201, index, json: { token } }
      }),
    },
  ]
}
