import * as Schema from "effect/Schema"
import type { Actor } from "../core/actor.ts"
import type { Envelope } from "../core/envelope.ts"
import { Name, Text, withDefault } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"
import type { NodeRole } from "../node/model.ts"
import { atMost, type PolicySpec, type Verb } from "./policy-spec.ts"

export type { Verb }

/** Something that a subject may or may not do. `*` asks for all, and an empty namespace for the whole cluster. */
export interface Right {
  readonly verb: Verb | "*"
  readonly resource: string
  readonly namespace: string
}

export const ADMIN = "admin"

export const PolicyNames = Schema.Array(Name).check(atMost(32))

export const UserSpec = Schema.Struct({
  name: Name,
  email: Schema.optionalKey(Text),
  policies: withDefault(PolicyNames, []),
})
export type UserSpec = typeof UserSpec.Type

export const ServiceAccountSpec = Schema.Struct({
  name: Name,
  description: Schema.optionalKey(Text),
  policies: withDefault(PolicyNames, []),
})
export type ServiceAccountSpec = typeof ServiceAccountSpec.Type

export interface Declared<Spec> extends Envelope {
  readonly spec: Spec
}

export type Policy = Declared<PolicySpec>
export type User = Declared<UserSpec>
export type ServiceAccount = Declared<ServiceAccountSpec>

/** Whoever can hold policies and tokens. */
export type Subject = User | ServiceAccount

export const ACCESS_LIFETIME_MS = 15 * 60_000
export const ROTATION_GRACE_MS = 30_000
export const REFRESH_LIFETIME_SECONDS = 30 * 24 * 3600

/** The secrets that a refresh token was last exchanged for, and the one that it gave up. */
export interface Rotation {
  readonly spentHash: string
  readonly refreshHash: string
  readonly accessHash: string
}

export interface TokenTerms {
  /** A `code` is good for nothing but to be spent, once, on a `session` of the dashboard. */
  readonly kind: "static" | "refresh" | "code" | "session"
  /** The token that a code or a session came from, and that it ends with. */
  readonly parentId?: string
  readonly subject: Actor
  readonly issuedBy: Actor
  readonly description?: string
  /** The SHA-256 of its secret. Every later secret of a refresh token begins with this first one. */
  readonly secretHash: string
  /** From its issue, or from its last rotation. */
  readonly lifetimeSeconds?: number
}

/** A revoked token has no row. An access token is part of the refresh token that it came from. */
export interface Token extends Envelope, TokenTerms {
  readonly rotation?: Rotation
}

/** Only a rotation updates a token, so a refresh token's expiry slides. */
export const expiryOf = ({ updatedAt, lifetimeSeconds }: Token): number | undefined =>
  lifetimeSeconds === undefined ? undefined : updatedAt + lifetimeSeconds * 1000

export interface JoinToken extends Envelope {
  readonly secretHash: string
  readonly role: NodeRole
  readonly expiresAt: number
}

export type AccessEvent =
  | { type: "PolicyCreated"; id: string; spec: PolicySpec }
  | { type: "PolicyUpdated"; spec: PolicySpec }
  | { type: "PolicyDeleted"; name: string }
  | { type: "UserCreated"; id: string; spec: UserSpec }
  | { type: "UserUpdated"; spec: UserSpec }
  | { type: "UserDeleted"; name: string }
  | { type: "ServiceAccountCreated"; id: string; spec: ServiceAccountSpec }
  | { type: "ServiceAccountUpdated"; spec: ServiceAccountSpec }
  | { type: "ServiceAccountDeleted"; name: string }
  | ({ type: "TokenIssued"; id: string; name: string } & TokenTerms)
  | ({ type: "TokenRotated"; id: string } & Rotation)
  | {
      type: "TokenRevoked"
      id: string
      name: string
      reason: "Requested" | "Expired" | "Reused" | "SubjectDeleted" | "Spent"
    }
  | { type: "JoinTokenIssued"; id: string; name: string; secretHash: string; role: NodeRole; expiresAt: number }
  | { type: "JoinTokenRevoked"; name: string }

export const policies = Table.empty<Policy>({ key: (policy) => policy.name })
export const users = Table.empty<User>({ key: (user) => user.name })
export const serviceAccounts = Table.empty<ServiceAccount>({ key: (account) => account.name })

export const tokens = Table.empty({
  key: (token: Token) => token.id,
  indexes: {
    name: (token) => token.name,
    subject: (token) => token.subject,
    secretHash: (token) => token.secretHash,
    bearerHash: (token) =>
      token.kind === "static" || token.kind === "session" ? token.secretHash : token.rotation?.accessHash,
    expiry: (token) => {
      const expiry = expiryOf(token)
      return expiry === undefined ? undefined : sortable(expiry)
    },
  },
})

export const joinTokens = Table.empty({
  key: (token: JoinToken) => token.name,
  indexes: { secretHash: (token) => token.secretHash },
})
