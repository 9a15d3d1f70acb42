import { settingsOf } from "../cluster/model.ts"
import type { Refusal } from "../core/refusal.ts"
import type { State } from "../state.ts"
import { ACCESS_LIFETIME_MS, expiryOf, ROTATION_GRACE_MS, type Token } from "./model.ts"
import { EVERYTHING, holds } from "./rights.ts"

const unlessExpired = (token: Token | undefined, now: number): Token | undefined =>
  token && now < (expiryOf(token) ?? Infinity) ? token : undefined

function unlessEnded(state: State, token: Token | undefined, now: number): Token | undefined {
  const isOrphan = token?.parentId !== undefined && !unlessExpired(state.tokens.get(token.parentId), now)
  return isOrphan ? undefined : unlessExpired(token, now)
}

export function codeOf(state: State, secretHash: string, now: number): Token | undefined {
  const [token] = state.tokens.within("secretHash", secretHash)
  return token?.kind === "code" ? unlessEnded(state, token, now) : undefined
}

/** The token that a bearer's secret stands for. A refresh token's own secret is never a bearer's. */
export function tokenOfBearer(state: State, secretHash: string, now: number): Token | undefined {
  const [token] = state.tokens.within("bearerHash", secretHash)
  const isStale = token?.rotation && now >= token.updatedAt + (settingsOf(state).accessLifetimeMs ?? ACCESS_LIFETIME_MS)
  return isStale ? undefined : unlessEnded(state, token, now)
}

export function refreshTokenOf(state: State, firstSecretHash: string, now: number): Token | undefined {
  const [token] = state.tokens.within("secretHash", firstSecretHash)
  return token?.kind === "refresh" ? unlessExpired(token, now) : undefined
}

/** Whether a secret was given up, or given out, so recently that its holder may just be trying again. */
export const isInGrace = (state: State, { rotation, updatedAt }: Token, secretHash: string, now: number): boolean =>
  now < updatedAt + (settingsOf(state).rotationGraceMs ?? ROTATION_GRACE_MS) &&
  (secretHash === rotation?.spentHash || secretHash === rotation?.refreshHash)

/** The refusal for a caller whose token was good when the call came in, and is no longer. */
export const lapse = (state: State, tokenId: string | undefined, now: number): Refusal | undefined =>
  tokenId === undefined || unlessEnded(state, state.tokens.get(tokenId), now)
    ? undefined
    : { reason: "Unauthenticated", message: "The token was revoked, or has expired." }

export const hasSameAccess = (a: State, b: State): boolean =>
  a.tokens === b.tokens && a.policies === b.policies && a.users === b.users && a.serviceAccounts === b.serviceAccounts

function hasWayIn(state: State): boolean {
  for (const { lifetimeSeconds, subject } of state.tokens.values())
    if (lifetimeSeconds === undefined && holds(state, subject, EVERYTHING)) return true
  return false
}

/** The refusal for a change that would lock everybody out, at once or when their tokens expire. */
export const lockout = (before: State, after: State): Refusal | undefined =>
  hasSameAccess(before, after) || hasWayIn(after) || !hasWayIn(before)
    ? undefined
    : {
        reason: "Conflict",
        message:
          "That would leave no token that has every right and never expires. Create another first, with `rune admin token create`.",
      }
