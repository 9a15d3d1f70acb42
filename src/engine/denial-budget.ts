import { type Actor, kindOfActor } from "../../domain/core/actor.ts"
import type { State } from "../../domain/state.ts"
import type { Transaction } from "../../projections/transact.ts"

export const DENIALS_PER_WINDOW = 30
export const DENIAL_WINDOW_MS = 60_000

/** What anybody can cause without a single right: a denial, a cast of nothing, or as a node, any refusal. */
function isFutile({ entry, outcome }: Transaction): boolean {
  if (!entry || kindOfActor(entry.actor) === "system") return false
  if (outcome.refusal) return entry.outcome === "denied" || kindOfActor(entry.actor) === "node"
  return entry.command.type === "Cast" && outcome.impacts.length === 0
}

/** Keeps each actor's futile commands from filling the log. Past its share, they get their answer and leave no entry. */
export class DenialBudget {
  private readonly spent = new Map<Actor, number>()
  private windowEndsAt = 0

  /** The transaction as it is, or as if it had been a dry run on `before`. */
  charge(transaction: Transaction, before: State): Transaction {
    const { entry, outcome } = transaction
    if (!entry || !isFutile(transaction)) return transaction
    if (entry.time >= this.windowEndsAt) {
      this.spent.clear()
      this.windowEndsAt = entry.time + DENIAL_WINDOW_MS
    }
    const spent = (this.spent.get(entry.actor) ?? 0) + 1
    this.spent.set(entry.actor, spent)
    if (spent <= DENIALS_PER_WINDOW) return transaction
    return { state: before, changes: [], outcome: { ...outcome, index: before.index } }
  }
}
