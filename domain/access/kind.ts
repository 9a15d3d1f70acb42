import { isoTime } from "../core/envelope.ts"
import type { Kind } from "../kind.ts"
import type { NodeRole } from "../node/model.ts"
import { RevokeJoinToken } from "./decide.ts"
import type { JoinToken } from "./model.ts"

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
