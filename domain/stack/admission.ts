import { briefly } from "../release/model.ts"
import type { PlannedChange, Tally } from "./report-spec.ts"
import type { Admission } from "./stack-spec.ts"

export interface Ruling {
  readonly verdict: Admission["create"]
  readonly message: string
}

export const vanished = (address: string): string =>
  `${address} was adopted by its id and no longer exists. It is never created anew.`

function breachOf({ address, action, adopted }: PlannedChange): string[] {
  if (!adopted) return []
  if (action === "create") return [vanished(address)]
  if (action !== "keep" && action !== "update")
    return [`${address} was adopted, so it may only be updated in place, and the plan would ${action} it.`]
  return adopted.isIntact ? [] : [`${address} is not, or would not stay, the object with the adopted id.`]
}

/** A replace deletes and creates, so what is refused of either is refused of it. To forget is ruled as to delete. */
function verdictOn({ action }: PlannedChange, policy: Admission): Ruling["verdict"] {
  if (action === "keep") return "allow"
  if (action === "replace" && [policy.create, policy.delete].includes("refuse")) return "refuse"
  return policy[action === "forget" ? "delete" : action]
}

/** Whether a plan may be applied: at once, once approved, or not at all. */
export function admit(changes: readonly PlannedChange[], policy: Admission): Ruling {
  const [breach] = changes.flatMap(breachOf)
  if (breach) return { verdict: "refuse", message: breach }
  for (const [verdict, fate] of [
    ["refuse", "the stack's admission refuses"],
    ["approve", "needs approval"],
  ] as const) {
    const deeds = changes
      .filter((one) => verdictOn(one, policy) === verdict)
      .map((one) => `${one.action} ${one.address}`)
    if (deeds.length > 0) return { verdict, message: `The plan would ${briefly(deeds)}, which ${fate}.` }
  }
  return { verdict: "allow", message: "" }
}

export function tallyOf(changes: readonly PlannedChange[]): Tally {
  const tally: Tally = {}
  for (const { action } of changes) if (action !== "keep") tally[action] = (tally[action] ?? 0) + 1
  return tally
}

export const phraseForTally = (tally: Tally = {}): string =>
  Object.entries(tally)
    .map(([action, count]) => `${count} to ${action}`)
    .join(", ") || "no change of resources"
