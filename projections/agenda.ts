import { releasePlanner } from "../domain/cast/plan.ts"
import { PLANNERS } from "../domain/kinds.ts"
import { type Observations, type Planner, SLICE_ROWS } from "../domain/planner.ts"
import { type Change, everyRow, type State } from "../domain/state.ts"
import type { Submission } from "./transact.ts"

interface Turn {
  readonly planner: Planner
  unseen: Change[]
  wakeAt: number
  /** How many changes it is shown at once. Fewer, while each of them calls for much work. */
  appetite: number
}

const MAX_APPETITE = SLICE_ROWS * 4

/** Which planner has yet to see which changes. It belongs to one leadership, and starts by replanning every row. */
export class Agenda {
  private readonly turns: readonly Turn[] = [...PLANNERS, releasePlanner].map((planner) => ({
    planner,
    unseen: [],
    wakeAt: 0,
    appetite: MAX_APPETITE,
  }))
  private noticed = 0
  private backlog: Iterator<Change> | undefined

  constructor(state: State) {
    this.backlog = everyRow(state, [
      "cluster",
      "nodes",
      "namespaces",
      "services",
      "jobs",
      "functions",
      "volumes",
      "discards",
      "stacks",
    ])
  }

  /** When a planner next has something to do. */
  get dueAt(): number {
    return this.backlog ? 0 : Math.min(...this.turns.map((turn) => (turn.unseen.length > 0 ? 0 : turn.wakeAt)))
  }

  notice(changes: readonly Change[]): void {
    this.noticed += changes.length
    for (const { planner, unseen } of this.turns)
      for (const change of changes) if (planner.watches.includes(change.kind)) unseen.push(change)
  }

  /**
   * Gives each planner that is due one turn. Every submission must be decided, and its changes noticed,
   * before the next is drawn, so that a later planner sees what an earlier one did.
   */
  *round(tip: () => State, observations: Observations, now: number): Generator<Submission> {
    this.noticeBacklog()
    for (const turn of this.turns)
      if (turn.unseen.length > 0 || turn.wakeAt <= now) yield* this.take(turn, tip(), observations, now)
  }

  /** A turn ends once it has changed a slice of rows. The planner then sees its changes again, and plans what is left. */
  private *take(turn: Turn, state: State, observations: Observations, now: number): Generator<Submission> {
    const shown = turn.unseen.splice(0, turn.appetite)
    const { intents, wakeAt } = turn.planner.plan(state, shown, observations, now)
    const limit = this.noticed + SLICE_ROWS
    for (const [done, intent] of intents.entries()) {
      if (this.noticed >= limit) {
        turn.unseen.unshift(...shown)
        turn.wakeAt = 0
        turn.appetite = Math.max(1, Math.ceil((shown.length * done) / intents.length))
        return
      }
      yield { actor: `system:${turn.planner.name}`, ...intent }
    }
    turn.wakeAt = wakeAt ?? Number.POSITIVE_INFINITY
    turn.appetite = Math.min(MAX_APPETITE, 2 * turn.appetite)
  }

  private noticeBacklog(): void {
    for (let taken = 0; this.backlog && taken < SLICE_ROWS; taken++) {
      const next = this.backlog.next()
      if (next.done) this.backlog = undefined
      else this.notice([next.value])
    }
  }
}
