import * as Result from "effect/Result"
import type { Core } from "../core/core.ts"
import { type Outcome, refuse } from "../errors.ts"
import { MAX_READ_BATCHES } from "../limits.ts"
import { type Deferred, deferred } from "./host.ts"

interface ReadBatch extends Deferred<Outcome> {
  readonly id: number
  ticksLeft: number
  /** What to apply before answering. Infinite until the leader has confirmed it. */
  index: number
}

const UNCONFIRMED = Number.POSITIVE_INFINITY
const FRESH: Promise<Outcome> = Promise.resolve(Result.void)

/** ReadIndex from the caller's side. Callers share a batch until it is sent, and one question is out at a time. */
export class Reads {
  private readonly core: Core
  private open: Deferred<Outcome> | undefined
  private batches: ReadBatch[] = []
  private lastId: number
  /** The leader that owes an answer. */
  private asked: string | undefined
  private askAgain = false

  constructor(core: Core) {
    this.core = core
    // An answer to a question from before a restart must not match one asked after it.
    this.lastId = Math.floor(core.replica.random() * 2 ** 52)
  }

  read(): Promise<Outcome> {
    const { replica, leadsAlone } = this.core
    if (leadsAlone && replica.applied >= replica.commit) return FRESH
    if (this.batches.length >= MAX_READ_BATCHES)
      return Promise.resolve(refuse("Overloaded", "Too many reads are waiting"))
    this.open ??= deferred()
    return this.open.promise
  }

  tick(): void {
    this.askAgain = true
    for (const batch of this.batches) batch.ticksLeft--
  }

  ask(): void {
    const { replica, role } = this.core
    const outstanding = this.batches.at(-1)?.index === UNCONFIRMED
    const due = outstanding ? this.askAgain || this.asked !== role.leader : this.open !== undefined
    this.askAgain = false
    if (!due) return
    if (this.open)
      this.batches.push({ ...this.open, id: ++this.lastId, ticksLeft: replica.ticks.read, index: UNCONFIRMED })
    this.open = undefined
    this.asked = role.leader
    if (role.name === "leader") role.read(replica.id, this.lastId)
    else if (role.leader !== undefined) replica.send(role.leader, { type: "read", id: this.lastId })
  }

  /** The question was sent after every batch up to its own had closed, so the answer holds for them all. */
  confirm(id: number, index: number): void {
    if (id > this.lastId) return
    for (const batch of this.batches) if (batch.id <= id) batch.index = Math.min(batch.index, index)
  }

  settle(): void {
    const { applied } = this.core.replica
    this.batches = this.batches.filter(({ index, ticksLeft, resolve }) => {
      if (index <= applied) resolve(Result.void)
      else if (ticksLeft > 0) return true
      else if (index === UNCONFIRMED) resolve(refuse("NoQuorum", "No leader with a majority answered"))
      else resolve(refuse("NoQuorum", "This member is too far behind the majority"))
      return false
    })
  }

  close(outcome: Outcome): void {
    this.open?.resolve(outcome)
    for (const batch of this.batches) batch.resolve(outcome)
  }
}
