import { deepStrictEqual, match, strictEqual } from "node:assert"
import type { CommandInput } from "../../domain/commands.ts"
import type { Actor } from "../../domain/core/actor.ts"
import type { Refusal } from "../../domain/core/refusal.ts"
import type { Tagged } from "../../domain/decider.ts"
import type { Event } from "../../domain/entry.ts"
import { fold } from "../../projections/fold.ts"
import { transact } from "../../projections/transact.ts"
import { decoded, World } from "./world.ts"

export interface Verdict {
  /** Exactly these, in this order. New ids are `id-1`, `id-2`, and so on. */
  thenEvents(...events: readonly Event[]): void
  thenRefused(reason: Refusal["reason"], message?: RegExp): void
}

export interface Specification {
  when(command: CommandInput, circumstances?: { readonly actor?: Actor; readonly now?: number }): Verdict
}

/** The time of the given events, and by default of the command. */
export const GIVEN_TIME = new World().now

/** Starts from a new cluster, as `World` has it, with these events folded in. */
export function given(...events: readonly Event[]): Specification {
  const { state: founded } = new World()
  const entry = { index: founded.index + 1, time: GIVEN_TIME, id: "given", actor: "system:given", events } as const
  const { state } = fold(founded, [{ ...entry, command: { type: "Given" }, outcome: "success" }])
  return {
    when(input, { actor = "user:admin", now = GIVEN_TIME } = {}) {
      let ids = 0
      const command: Tagged = actor.startsWith("user:") ? decoded(input) : input
      const surroundings = { now, newId: () => `id-${++ids}`, needsVoteOf: () => undefined }
      const transaction = transact(state, { actor, command }, surroundings)
      const { refusal } = transaction.outcome
      return {
        thenEvents: (...expected) => deepStrictEqual(refusal ?? transaction.entry?.events, expected),
        thenRefused(reason, message = /./) {
          strictEqual(refusal?.reason, reason)
          match(refusal.message, message)
          deepStrictEqual(transaction.changes, [])
        },
      }
    },
  }
}
