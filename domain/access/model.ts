import type { Envelope } from "../core/envelope.ts"
import { Table } from "../core/table.ts"
import type { NodeRole } from "../node/model.ts"

export type Verb =
  | "get"
  | "list"
  | "watch"
  | "create"
  | "update"
  | "delete"
  | "scale"
  | "reveal"
  | "use"
  | "exec"
  | "port-forward"
  | "privileged"

/** Something that a user may or may not do. An empty namespace asks for the whole cluster. */
export interface Right {
  readonly verb: Verb
  readonly resource: string
  readonly namespace: string
}

export interface PolicyRule {
  readonly resource: string
  readonly verbs: readonly (Verb | "*")[]
  readonly namespace?: string
}

export const BUILT_IN_POLICIES: Readonly<Record<string, readonly PolicyRule[]>> = {
  root: [{ resource: "*", verbs: ["*"] }],
}

export const ADMIN = "admin"

export interface User {
  readonly name: string
  readonly policies: readonly string[]
}

/** Tokens are kept by the SHA-256 of their secret. */
export interface Token {
  readonly id: string
  readonly secretHash: string
  readonly user: string
  readonly issuedAt: number
}

export interface JoinToken extends Envelope {
  readonly secretHash: string
  readonly role: NodeRole
  readonly expiresAt: number
}

export type AccessEvent =
  | { type: "UserCreated"; name: string; policies: readonly string[] }
  | { type: "TokenIssued"; id: string; secretHash: string; user: string }
  | { type: "JoinTokenIssued"; id: string; name: string; secretHash: string; role: NodeRole; expiresAt: number }
  | { type: "JoinTokenRevoked"; name: string }

export const users = Table.empty<User>({ key: (user) => user.name })
export const tokens = Table.empty<Token>({ key: (token) => token.secretHash })
export const joinTokens = Table.empty({
  key: (token: JoinToken) => token.name,
  indexes: { secretHash: (token) => token.secretHash },
})
