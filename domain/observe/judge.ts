import { compares } from "../logql/syntax.ts"
import { type AlertRule, type AlertState, millisecondsIn } from "./model.ts"

export interface Count {
  readonly value: number
  /** A node did not answer, so the true count may be higher. */
  readonly isPartial: boolean
}

/** Missing lines can make an alert fire, as an absence should, but never end one. */
export function stateAfter({ spec, state, since }: AlertRule, { value, isPartial }: Count, now: number): AlertState {
  if (!compares(value, spec.op, spec.threshold)) {
    const mightHold = isPartial && (spec.op.startsWith(">") || value < spec.threshold)
    return mightHold ? state : "ok"
  }
  const heldMs = state === "ok" ? 0 : Math.max(0, now - since)
  return state === "firing" || heldMs >= millisecondsIn(spec.for) ? "firing" : "pending"
}
