import type { Actor } from "../core/actor.ts"
import { REDACTED } from "../core/fields.ts"
import type { Event } from "../entry.ts"
import { withoutBoxes } from "../keyring/model.ts"
import type { State } from "../state.ts"
import type { AccessEvent } from "./model.ts"
import { holds, right } from "./rights.ts"

const RESOURCE_OF: Readonly<Record<AccessEvent["type"], string>> = {
  PolicyCreated: "policies",
  PolicyUpdated: "policies",
  PolicyDeleted: "policies",
  UserCreated: "users",
  UserUpdated: "users",
  UserDeleted: "users",
  ServiceAccountCreated: "serviceaccounts",
  ServiceAccountUpdated: "serviceaccounts",
  ServiceAccountDeleted: "serviceaccounts",
  TokenIssued: "tokens",
  TokenRotated: "tokens",
  TokenRevoked: "tokens",
  JoinTokenIssued: "jointokens",
  JoinTokenRevoked: "jointokens",
}

const isAboutAccess = (event: Event): event is AccessEvent => event.type in RESOURCE_OF

/**
 * The events that a reader of the log is shown. Those about access need the right to list their kind, and come without
 * hashes, against which guesses at a weak secret could be tested.
 */
export const censored = (state: State, reader: Actor, events: readonly Event[]): Event[] =>
  events.flatMap((event) => {
    if (event.type === "KeyringWrapped") return [{ ...event, wrapped: REDACTED }]
    // Its specs may be of kinds that the reader cannot list. The entry's other events tell what they changed.
    if (event.type === "ReleaseRevised") return [withoutBoxes({ ...event, specs: {} })]
    if (!isAboutAccess(event)) return [withoutBoxes(event)]
    if (!holds(state, reader, right("list", RESOURCE_OF[event.type]))) return []
    const fields = Object.entries(event).map(([key, value]) => [key, key.endsWith("Hash") ? "redacted" : value])
    return [Object.fromEntries(fields) as Event]
  })
