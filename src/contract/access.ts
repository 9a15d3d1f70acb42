import type { TokenView } from "../../domain/access/kind.ts"
import type { PolicyRule } from "../../domain/access/policy-spec.ts"
import type { TokenRequest as TokenRequestSchema } from "../../domain/access/tokens.ts"
import type { Actor } from "../../domain/core/actor.ts"

export const ACCESS_PATHS = {
  /** GET, giving `Whoami`. It answers without quorum. */
  whoami: "/v1/auth/whoami",
  /** GET with `verb`, `resource` and perhaps `namespace`, giving `{ allowed }`. */
  canI: "/v1/auth/can-i",
  /** POST `{ refreshToken }` with no bearer token, giving `TokenPair`. */
  refresh: "/v1/auth/refresh",
  /** POST, giving `SignInCode`. */
  codes: "/v1/auth/codes",
  /** POST `{ secret }` with no bearer token, giving `{ token }`. The secret is a code, a token or a credential. */
  sessions: "/v1/auth/sessions",
  /** POST `TokenRequest`, giving `IssuedToken`. */
  tokens: "/v1/tokens",
} as const

export const REFRESH_PREFIX = "refresh_"

export const isRefreshSecret = (secret: string): boolean => secret.startsWith(REFRESH_PREFIX)

export type TokenRequest = typeof TokenRequestSchema.Encoded

export interface IssuedToken {
  readonly name: string
  /** What goes after `Bearer`, or for a refresh token, to the refresh route. It is never shown again. */
  readonly secret: string
  /** The secret with the servers' addresses and the CA's fingerprint. */
  readonly credential: string
}

export interface SignInCode {
  readonly code: string
  readonly lifetimeSeconds: number
  /** Where the server that answered has its dashboard. */
  readonly path: string
}

export interface TokenPair {
  readonly accessToken: string
  readonly refreshToken: string
}

export interface Whoami {
  readonly actor: Actor
  readonly policies: readonly string[]
  readonly rules: readonly PolicyRule[]
  readonly token: TokenView
}
