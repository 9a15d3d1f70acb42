import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { settingsOf } from "../cluster/model.ts"
import type { Actor } from "../core/actor.ts"
import type { Target } from "../core/envelope.ts"
import { ConditionFields, Name, Text, Whole, withDefault } from "../core/fields.ts"
import { existing } from "../core/precondition.ts"
import { notFound, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { State } from "../state.ts"
import { type AccessEvent, ADMIN, expiryOf, PolicyNames, REFRESH_LIFETIME_SECONDS, type Token } from "./model.ts"
import { policiesOf, right, rightsIn, rulesOf, subjectOf } from "./rights.ts"
import { ApplyServiceAccount, ApplyUser } from "./subjects.ts"
import { isInGrace, refreshTokenOf } from "./validity.ts"

export const SecretHash = Schema.String.check(
  Schema.isPattern(/^[a-f0-9]{64}$/, { message: "must be a SHA-256 in hex" }),
)

export const TokenRequest = Schema.Struct({
  name: Name,
  subjectType: withDefault(Schema.Literals(["user", "service"]), "user"),
  subjectId: Name,
  /** A subject that does not exist is created with these. One that does must have just these. */
  policies: Schema.optionalKey(PolicyNames),
  kind: withDefault(Schema.Literals(["static", "refresh"]), "static"),
  lifetimeSeconds: Schema.optionalKey(Whole(1, 10 * 365 * 24 * 3600)),
  description: Schema.optionalKey(Text),
})

export const findToken = (state: State, name: string): Token | undefined => state.tokens.within("name", name)[0]

const tokenTarget = ({ name }: { readonly name: string }): Target => ({ kind: "token", namespace: "", name })

const subjectIn = ({ subjectType, subjectId }: typeof TokenRequest.Type): Actor => `${subjectType}:${subjectId}`

type Revoked = Extract<AccessEvent, { type: "TokenRevoked" }>

export const revoked = ({ id, name }: Token, reason: Revoked["reason"]): Revoked => ({
  type: "TokenRevoked",
  id,
  name,
  reason,
})

export function expiredBy(state: State, now: number): Revoked[] {
  const expired: Revoked[] = []
  for (const token of state.tokens.sorted("expiry")) {
    if ((expiryOf(token) ?? Infinity) > now) break
    expired.push(revoked(token, "Expired"))
  }
  return expired
}

/** Whoever sees the secret can act as the subject, and so must hold all that the subject does. */
export const IssueToken = decider(
  "IssueToken",
  { ...TokenRequest.fields, secretHash: SecretHash },
  {
    from: (state, command) => [
      right("create", "tokens"),
      ...rightsIn(rulesOf(state, policiesOf(state, subjectIn(command)))),
    ],
    target: tokenTarget,
    before: (state, command) => {
      const { subjectType, subjectId: name, policies } = command
      if (!policies || subjectOf(state, subjectIn(command))) return []
      return [(subjectType === "user" ? ApplyUser : ApplyServiceAccount).make({ spec: { name, policies } })]
    },
    decide: (state, command, { actor, now, newId }) => {
      const { type: _, subjectType, subjectId, policies, ...terms } = command
      const subject = subjectIn(command)
      const held = subjectOf(state, subject)?.spec.policies
      if (!held)
        return notFound({ kind: subjectType === "user" ? "user" : "serviceaccount", namespace: "", name: subjectId })
      if (policies && !same(policies.toSorted(), held.toSorted()))
        return refuse("Conflict", `A token has its subject's policies, and ${subject} has others.`, "policies")
      const expired = expiredBy(state, now)
      if (findToken(state, terms.name) && !expired.some(({ name }) => name === terms.name))
        return refuse("Conflict", `There is a token "${terms.name}" already.`, "name")
      if ((["secretHash", "bearerHash"] as const).some((index) => state.tokens.within(index, terms.secretHash)[0]))
        return refuse("Conflict", "Another token has that secret.", "secretHash")
      const { refreshLifetimeSeconds: lifetimeSeconds = REFRESH_LIFETIME_SECONDS } = settingsOf(state)
      const defaults = terms.kind === "refresh" ? { lifetimeSeconds } : {}
      return Result.succeed([
        ...expired,
        { type: "TokenIssued", id: newId(), subject, issuedBy: actor, ...defaults, ...terms },
      ])
    },
  },
)

/** Sent by a node on behalf of whoever can read its data directory. It mends whatever was done to the admin. */
export const IssueAdminToken = decider(
  "IssueAdminToken",
  { secretHash: SecretHash },
  {
    from: "system",
    decide: (state, { secretHash }, { actor, newId }) => {
      const spec = state.users.get(ADMIN)?.spec
      const events: Event[] = []
      if (!spec) events.push({ type: "UserCreated", id: newId(), spec: { name: ADMIN, policies: ["root"] } })
      else if (!spec.policies.includes("root"))
        events.push({ type: "UserUpdated", spec: { ...spec, policies: ["root"] } })
      if (state.tokens.within("secretHash", secretHash)[0]) return Result.succeed(events)
      const id = newId()
      const name = findToken(state, ADMIN) ? `${ADMIN}-${id.toLowerCase()}` : ADMIN
      const terms = { kind: "static", subject: `user:${ADMIN}`, issuedBy: actor, secretHash } as const
      return accept(...events, { type: "TokenIssued", id, name, ...terms })
    },
  },
)

const keyPrefixOf = (node: string): string => `runefile-${node}-`

export const runefileTokensOf = (state: State, node: string): Token[] =>
  [...state.tokens.sorted("name", keyPrefixOf(node))].filter(
    ({ name, issuedBy }) => issuedBy === "system:runefile" && !name.slice(keyPrefixOf(node).length).includes("-"),
  )

/** Makes the admin's tokens from a server's runefile just these. */
export const ConfigureTokens = decider(
  "ConfigureTokens",
  { node: Name, secretHashes: Schema.Array(SecretHash) },
  {
    from: "system",
    decide: (state, { node, secretHashes }, { actor, newId }) => {
      const present = runefileTokensOf(state, node)
      const dropped = present.filter(({ secretHash }) => !secretHashes.includes(secretHash))
      const added = secretHashes.filter((hash) => !present.some(({ secretHash }) => secretHash === hash))
      const issued = added.map((secretHash): Event => {
        const id = newId()
        const name = keyPrefixOf(node) + id.slice(-6).toLowerCase()
        return { type: "TokenIssued", id, name, kind: "static", subject: `user:${ADMIN}`, issuedBy: actor, secretHash }
      })
      return accept(...dropped.map((token) => revoked(token, "Requested")), ...issued)
    },
  },
)

/** A secret that belongs to the token but was spent is in two hands, and nobody can tell which are the thief's. */
export const RotateToken = decider(
  "RotateToken",
  { firstHash: SecretHash, spentHash: SecretHash, refreshHash: SecretHash, accessHash: SecretHash },
  {
    from: "system",
    target: ({ firstHash }, state) => tokenTarget(state.tokens.within("secretHash", firstHash)[0] ?? { name: "" }),
    decide: (state, { type: _, firstHash, ...rotation }, { now }) => {
      const token = refreshTokenOf(state, firstHash, now)
      if (!token) return refuse("Unauthenticated", "The refresh token was revoked, or has expired.")
      if (isInGrace(state, token, rotation.spentHash, now)) return accept()
      return rotation.spentHash === (token.rotation?.refreshHash ?? token.secretHash)
        ? accept({ type: "TokenRotated", id: token.id, ...rotation })
        : accept(revoked(token, "Reused"))
    },
  },
)

export const RevokeToken = decider(
  "RevokeToken",
  { name: Name, ...ConditionFields },
  {
    from: () => [right("delete", "tokens")],
    target: tokenTarget,
    decide: (state, { name, ifGeneration }) =>
      Result.map(existing(findToken(state, name), tokenTarget({ name }), ifGeneration), (token) => [
        revoked(token, "Requested"),
      ]),
  },
)

/** Anybody may give up the token that they call with. */
export const SignOut = decider(
  "SignOut",
  {},
  {
    from: () => [],
    decide: (state, _, { tokenId = "" }) => {
      const token = state.tokens.get(tokenId)
      return token ? accept(revoked(token, "Requested")) : refuse("Unauthenticated", "The command came with no token.")
    },
  },
)
