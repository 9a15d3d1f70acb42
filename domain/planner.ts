import type { Tagged } from "./decider.ts"
import type { Amounts } from "./instance/resources-spec.ts"
import type { Change, State, TableName } from "./state.ts"

/** What the leader has heard outside the log. */
export interface Observations {
  /** How long a node has been unheard, counted at most from when this leader took over. */
  silenceOf(nodeId: string): number
  /** Whether this leader has itself had a recent heartbeat from the node. */
  isHeard(nodeId: string): boolean
  /** What an instance of an autoscaled service has used on average lately, if enough is known of that. */
  usageOf(instanceId: string, windowMs: number): Amounts | undefined
}

export interface Intent {
  readonly command: Tagged
  /** The index of the entry that led to it. */
  readonly cause?: number
}

export interface Plan {
  readonly intents: readonly Intent[]
  /** When to plan again even if nothing changes. */
  readonly wakeAt?: number
}

/** Decides what should happen next. It is called when a table that it watches changes, and when it asked to wake. */
export interface Planner {
  readonly name: string
  readonly watches: readonly TableName[]
  readonly plan: (state: State, changes: readonly Change[], observations: Observations, now: number) => Plan
}

/** A planner's own changes bring it back, so it may leave work beyond this many rows for its next turn. */
export const SLICE_ROWS = 500

/** From rows in the order of their times: a slice of those whose time has come, and the time of the next. */
export function dueAmong<Row>(
  rows: Iterable<Row>,
  timeOf: (row: Row) => number | undefined,
  now: number,
): { readonly due: readonly Row[]; readonly wakeAt: number } {
  const due: Row[] = []
  for (const row of rows) {
    const wakeAt = timeOf(row) ?? 0
    if (wakeAt > now || due.length === SLICE_ROWS) return { due, wakeAt }
    due.push(row)
  }
  return { due, wakeAt: Number.POSITIVE_INFINITY }
}
