import type { Target } from "../core/envelope.ts"
import { Name, Whole } from "../core/fields.ts"
import { notFound } from "../core/refusal.ts"
import { accept, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { NodeRole } from "../node/model.ts"
import { administer, EVERYTHING } from "./rights.ts"
import { SecretHash } from "./tokens.ts"

export const JoinTokenLifetime = Whole(1, 365 * 24 * 3600)

const joinTokenTarget = ({ name }: { readonly name: string }): Target => ({ kind: "jointoken", namespace: "", name })

export const IssueJoinToken = decider(
  "IssueJoinToken",
  { secretHash: SecretHash, role: NodeRole, lifetimeSeconds: JoinTokenLifetime },
  {
    // A server is given the cluster key, and with it everything.
    from: (_, { role }) => (role === "server" ? [EVERYTHING] : administer()),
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
