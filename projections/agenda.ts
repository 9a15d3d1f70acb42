import { releasePlanner } from "../domain/cast/plan.ts"
import { PLANNERS } from "../domain/kinds.ts"
import { type Observations, type Planner, SLICE_ROWS } from "../domain/planner.ts"
import { type Change, everyRow, type State } from "../domain/state.ts"
import type { Submission } from "./transact.ts"

interface Turn {
  readonly planner: Planner
  unseen: Change[]
  wakeAt: number
}

/** Which planner has yet to see which changes. It belongs to one leadership, and starts by replanning every row. */
export class Agenda {
  private readonly turns: readonly Turn[] = [...PLANNERS, releasePlanner].map((planner) => ({
    planner,
    unseen: [],
    wakeAt: 0,
  }))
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
    for (const { planner, unseen } of this.turns)
      for (const change of changes) if (planner.watches.includes(change.kind)) unseen.push(change)
  }

  /**
   * Gives each planner that is due one turn. Every submission must be decided, and its changes noticed,
   * before the next is drawn, so that a later planner sees what an earlier one did.
   */
  *round(tip: () => State, observations: Observations, now: number): Generator<Submission> {
    this.noticeBacklog()
    for (const turn of this.turns) {
      if (turn.unseen.length === 0 && turn.wakeAt > now) continue
      const { intents, wakeAt } = turn.planner.plan(tip(), turn.unseen.splice(0, SLICE_ROWS * 4), observations, now)
      turn.wakeAt = wakeAt ?? Number.POSITIVE_INFINITY
      for (const intent of intents) yield { actor: `system:${turn.planner.name}`, ...intent }
    }
  }

  private noticeBacklog(): void {
    for (let taken = 0; this.backlog && taken < SLICE_ROWS; taken++) {
      const next = this.backlog.next()
      if (next.done) this.backlog = undefined
      else this.notice([next.value])
    }
  }
}
