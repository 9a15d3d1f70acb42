import { type ActorKind, kindOfActor, nameOfActor } from "../core/actor.ts"
import { isoTime, optionalTime } from "../core/envelope.ts"
import type { Kind } from "../kind.ts"
import type { NodeRole } from "../node/model.ts"
import { BUILT_IN_POLICIES } from "./built-in.ts"
import { RevokeJoinToken } from "./join-tokens.ts"
import {
  type Declared,
  expiryOf,
  type JoinToken,
  type Policy,
  type ServiceAccount,
  ServiceAccountSpec,
  type Token,
  type User,
  UserSpec,
} from "./model.ts"
import { ApplyPolicy, DeletePolicy } from "./policies.ts"
import { PolicySpec } from "./policy-spec.ts"
import { findPolicy } from "./rights.ts"
import { ApplyServiceAccount, ApplyUser, DeleteServiceAccount, DeleteUser } from "./subjects.ts"
import { findToken, RevokeToken } from "./tokens.ts"

type DeclaredView<Spec> = Spec & {
  readonly id: string
  readonly createdAt: string
  readonly metadata: { readonly generation: number }
}

const viewDeclared = <Spec>({ id, spec, createdAt, generation }: Declared<Spec>): DeclaredView<Spec> => ({
  id,
  ...spec,
  createdAt: isoTime(createdAt),
  metadata: { generation },
})

export type PolicyView = DeclaredView<PolicySpec> & { readonly builtin: boolean }
export type UserView = DeclaredView<UserSpec>
export type ServiceAccountView = DeclaredView<ServiceAccountSpec>

export const policyKind: Kind<Policy, PolicyView> = {
  name: "policy",
  plural: "policies",
  aliases: [],
  namespaced: false,
  table: "policies",
  find: (state, { name }) => findPolicy(state, name),
  list: (state, _, from) =>
    [...BUILT_IN_POLICIES.values(), ...state.policies.values()]
      .filter(({ name }) => name >= (from?.name ?? ""))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
  view: (_, policy) => ({ ...viewDeclared(policy), builtin: BUILT_IN_POLICIES.has(policy.name) }),
  cast: { spec: PolicySpec, command: ApplyPolicy.type },
  deletion: DeletePolicy.type,
}

export const userKind: Kind<User, UserView> = {
  name: "user",
  plural: "users",
  aliases: [],
  namespaced: false,
  table: "users",
  find: (state, { name }) => state.users.get(name),
  list: (state, _, from) => state.users.values("", from?.name),
  view: (_, user) => viewDeclared(user),
  cast: { spec: UserSpec, command: ApplyUser.type },
  deletion: DeleteUser.type,
}

export const serviceAccountKind: Kind<ServiceAccount, ServiceAccountView> = {
  name: "serviceaccount",
  plural: "serviceaccounts",
  aliases: ["sa"],
  namespaced: false,
  table: "serviceAccounts",
  find: (state, { name }) => state.serviceAccounts.get(name),
  list: (state, _, from) => state.serviceAccounts.values("", from?.name),
  view: (_, account) => viewDeclared(account),
  cast: { spec: ServiceAccountSpec, command: ApplyServiceAccount.type },
  deletion: DeleteServiceAccount.type,
}

export interface TokenView extends Pick<Token, "id" | "name" | "kind" | "description" | "issuedBy"> {
  readonly subjectId: string
  readonly subjectType: ActorKind
  readonly issuedAt: string
  readonly expiresAt?: string
  /** When a refresh token was last exchanged. */
  readonly lastUsedAt?: string
}

export const tokenKind: Kind<Token, TokenView> = {
  name: "token",
  plural: "tokens",
  aliases: [],
  namespaced: false,
  table: "tokens",
  find: (state, { name }) => findToken(state, name),
  list: (state, _, from) => state.tokens.sorted("name", "", from?.name),
  view: (_, token) => ({
    id: token.id,
    name: token.name,
    kind: token.kind,
    subjectId: nameOfActor(token.subject),
    subjectType: kindOfActor(token.subject),
    description: token.description,
    issuedBy: token.issuedBy,
    issuedAt: isoTime(token.createdAt),
    expiresAt: optionalTime(expiryOf(token)),
    lastUsedAt: token.rotation && isoTime(token.updatedAt),
  }),
  deletion: RevokeToken.type,
}

export interface JoinTokenView {
  readonly id: string
  readonly name: string
  readonly role: NodeRole
  readonly createdAt: string
  readonly expiresAt: string
}

export const joinTokenKind: Kind<JoinToken, JoinTokenView> = {
  name: "jointoken",
  plural: "jointokens",
  aliases: [],
  namespaced: false,
  table: "joinTokens",
  find: (state, { name }) => state.joinTokens.get(name),
  list: (state, _, from) => state.joinTokens.values("", from?.name),
  view: (_, { id, name, role, createdAt, expiresAt }) => ({
    id,
    name,
    role,
    createdAt: isoTime(createdAt),
    expiresAt: isoTime(expiresAt),
  }),
  deletion: RevokeJoinToken.type,
}
