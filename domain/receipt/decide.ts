import type { Actor } from "../core/actor.ts"
import type { Refusal } from "../core/refusal.ts"
import type { State } from "../state.ts"
import {
  MAX_RECEIPTS,
  type Once,
  type Outcome,
  RESERVED_RECEIPTS,
  receiptKey,
  sequenceOf,
  sessionKey,
} from "./model.ts"

/** The answer to a command that must not be decided: its first outcome, or why it cannot be told from a repeat. */
export function repeatOf(state: State, actor: Actor, once: Once, now: number): Outcome | undefined {
  const refused = (reason: Refusal["reason"], message: string): Outcome => ({
    index: state.index,
    refusal: { reason, message },
  })
  if ("session" in once && once.sequence <= (state.sessions.get(sessionKey(actor, once.session))?.acknowledged ?? 0))
    return refused("Conflict", "The answer to this command was acknowledged already.")
  const receipt = state.receipts.get(receiptKey(actor, once))
  const first = receipt?.outcomes.find((kept) => kept[0] === sequenceOf(once))?.[1]
  if (receipt && first && receipt.expiresAt > now) {
    const isSame = !("key" in once) || once.digest === receipt.digest
    return isSame ? first : refused("Conflict", "This idempotency key was used for a different request.")
  }
  const isFull =
    state.receipts.count("all", "") >= MAX_RECEIPTS && (state.receipts.first("expiry")?.expiresAt ?? 0) > now
  return isFull && state.receipts.count("actor", actor) >= RESERVED_RECEIPTS
    ? refused("Overloaded", `The cluster is keeping its limit of ${MAX_RECEIPTS} answers for retries. Try again later.`)
    : undefined
}
