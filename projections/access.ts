import type { AccessEvent } from "../domain/access/model.ts"
import { type Envelope, envelope, revise, touch } from "../domain/core/envelope.ts"
import type { Draft, Reducers } from "./draft.ts"

const born = (draft: Draft, id: string, name: string): Envelope => envelope(id, { namespace: "", name }, draft.state)

export const accessReducers: Reducers<AccessEvent> = {
  PolicyCreated: (draft, { id, spec }) => draft.put("policies", { ...born(draft, id, spec.name), spec }),
  PolicyUpdated: (draft, { spec }) => draft.update("policies", spec.name, (row) => revise(row, draft.state, { spec })),
  PolicyDeleted: (draft, { name }) => draft.remove("policies", name),
  UserCreated: (draft, { id, spec }) => draft.put("users", { ...born(draft, id, spec.name), spec }),
  UserUpdated: (draft, { spec }) => draft.update("users", spec.name, (row) => revise(row, draft.state, { spec })),
  UserDeleted: (draft, { name }) => draft.remove("users", name),
  ServiceAccountCreated: (draft, { id, spec }) => draft.put("serviceAccounts", { ...born(draft, id, spec.name), spec }),
  ServiceAccountUpdated: (draft, { spec }) =>
    draft.update("serviceAccounts", spec.name, (row) => revise(row, draft.state, { spec })),
  ServiceAccountDeleted: (draft, { name }) => draft.remove("serviceAccounts", name),
  TokenIssued: (draft, { type: _, id, name, ...terms }) => draft.put("tokens", { ...born(draft, id, name), ...terms }),
  TokenRotated: (draft, { type: _, id, ...rotation }) =>
    draft.update("tokens", id, (token) => touch(token, draft.state, { rotation })),
  TokenRevoked: (draft, { id }) => draft.remove("tokens", id),
  JoinTokenIssued: (draft, { id, name, secretHash, role, expiresAt }) =>
    draft.put("joinTokens", { ...born(draft, id, name), secretHash, role, expiresAt }),
  JoinTokenRevoked: (draft, { name }) => draft.remove("joinTokens", name),
}
