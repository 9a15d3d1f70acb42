import * as Schema from "effect/Schema"
import type { Target } from "../core/envelope.ts"
import { Name, Whole } from "../core/fields.ts"
import { notFound } from "../core/refusal.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { NodeRole } from "../node/model.ts"
import { ADMIN } from "./model.ts"
import { administer } from "./rights.ts"

const SecretHash = Schema.String.check(Schema.isPattern(/^[a-f0-9]{64}$/, { message: "must be a SHA-256 in hex" }))

export const JoinTokenLifetime = Whole(1, 365 * 24 * 3600)

const joinTokenTarget = ({ name }: { readonly name: string }): Target => ({ kind: "jointoken", namespace: "", name })

/** Sent by a node on behalf of whoever can read its data directory. */
export const IssueAdminToken = decider(
  "IssueAdminToken",
  { secretHash: SecretHash },
  {
    from: "system",
    decide: (state, { secretHash }, { newId }) =>
      state.tokens.get(secretHash)
        ? accept()
        : accept(
            ...(state.users.get(ADMIN) ? [] : [{ type: "UserCreated", name: ADMIN, policies: ["root"] } as const]),
            {
              type: "TokenIssued",
              id: newId(),
              secretHash,
              user: ADMIN,
            },
          ),
  },
)

export const IssueJoinToken = decider(
  "IssueJoinToken",
  { secretHash: SecretHash, role: NodeRole, lifetimeSeconds: JoinTokenLifetime },
  {
    from: administer,
    target: ({ secretHash }) => joinTokenTarget({ name: nameOfJoinToken(secretHash) }),
    decide: (state, { secretHash, role, lifetimeSeconds }, { now, newId }) => {
      const expired = [...state.joinTokens.values()].filter((token) => token.expiresAt <= now)
      const expiresAt = now + lifetimeSeconds * 1000
      return accept(...expired.map(({ name }): Event => ({ type: "JoinTokenRevoked", name })), {
        type: "JoinTokenIssued",
        id: newId(),
        name: nameOfJoinToken(secretHash),
        secretHash,
        role,
        expiresAt,
      })
    },
  },
)

const nameOfJoinToken = (secretHash: string): string => secretHash.slice(0, 12)

export const RevokeJoinToken = decider(
  "RevokeJoinToken",
  { name: Name },
  {
    from: administer,
    target: joinTokenTarget,
    decide: (state, { name }) =>
      state.joinTokens.get(name) ? accept({ type: "JoinTokenRevoked", name }) : notFound(joinTokenTarget({ name })),
  },
)

export const accessDeciders = [IssueAdminToken, IssueJoinToken, RevokeJoinToken]
