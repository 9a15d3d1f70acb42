import type { AccessEvent } from "../domain/access/model.ts"
import { envelope } from "../domain/core/envelope.ts"
import type { Reducers } from "./draft.ts"

export const accessReducers: Reducers<AccessEvent> = {
  UserCreated: (draft, { name, policies }) => draft.put("users", { name, policies }),
  TokenIssued: (draft, { id, secretHash, user }) =>
    draft.put("tokens", { id, secretHash, user, issuedAt: draft.state.time }),
  JoinTokenIssued: (draft, { id, name, secretHash, role, expiresAt }) =>
    draft.put("joinTokens", { ...envelope(id, { namespace: "", name }, draft.state), secretHash, role, expiresAt }),
  JoinTokenRevoked: (draft, { name }) => draft.remove("joinTokens", name),
}
