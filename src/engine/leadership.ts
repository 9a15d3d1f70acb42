import * as Result from "effect/Result"
import { formatOf } from "../../domain/cluster/model.ts"
import type { Entry } from "../../domain/entry.ts"
import { memberIdOf } from "../../domain/node/model.ts"
import type { Observations } from "../../domain/planner.ts"
import type { Outcome } from "../../domain/receipt/model.ts"
import type { Change, State } from "../../domain/state.ts"
import { Agenda } from "../../projections/agenda.ts"
import { type Submission, type Surroundings, type Transaction, transact } from "../../projections/transact.ts"
import type { Raft } from "../../raft/index.ts"
import type { Entropy } from "../ports/entropy.ts"
import type { Answer } from "../ports/submit.ts"
import type { Cancel, Time } from "../ports/time.ts"
import { Backlog, type Waiting } from "./backlog.ts"
import { encodeBatch } from "./batch.ts"
import { DenialBudget } from "./denial-budget.ts"
import { logClock } from "./log-clock.ts"
import { meterBatch, meterCommit } from "./meter.ts"
import type { Presence } from "./presence.ts"
import type { Fate, Proposals } from "./proposals.ts"
import type { Edition } from "./snapshot.ts"
import { FATE_UNKNOWN, NO_LEADER, OVERLOADED } from "./unanswered.ts"

/** While a batch replicates, commands gather into the next. It follows early only when it is worth its fixed cost. */
const MAX_BATCHES_IN_FLIGHT = 2
const COMMANDS_WORTH_PIPELINING = 64

/** Enough for a cast, its instances and their placement to commit together. */
const PLANNING_ROUNDS = 3
const PLANNED_CHANGES_PER_BATCH = 1_000

const RETRY_MS = 20

/** One command cannot be sliced, and a large cast can take longer than an election. */
export const LARGE_BYTES = 256 * 1024
const EXCUSE_MS_PER_KIB = 1
const MAX_EXCUSE_MS = 15_000

export const braceFor = (raft: Raft, bytes: number): Promise<void> =>
  raft.excuse(Math.min(MAX_EXCUSE_MS, (bytes / 1024) * EXCUSE_MS_PER_KIB))

export interface Office {
  readonly raft: Raft
  readonly proposals: Proposals
  readonly presence: Presence
  readonly time: Time["Service"]
  readonly entropy: Entropy["Service"]
}

interface Decided {
  readonly waiting: Waiting
  readonly outcome: Outcome
  readonly hasEntry: boolean
}

/** One spell of leading. It decides against the tip: the state with all of its own proposals folded in. */
export class Leadership {
  private tip: State
  private chainHash: string
  private agenda: Agenda
  private readonly backlog = new Backlog()
  private readonly denials = new DenialBudget()
  private readonly observations: Observations
  private readonly logTime: () => number
  private isScheduled = false
  private isHeldBack = false
  private hasEnded = false
  private cancelWake: Cancel | undefined
  private wakeAt = Number.POSITIVE_INFINITY

  constructor(
    readonly term: number,
    { state, chainHash }: Edition,
    private readonly office: Office,
  ) {
    this.tip = state
    this.chainHash = chainHash
    this.agenda = new Agenda(state)
    this.observations = office.presence.observationsFromNow()
    this.logTime = logClock(state.time, office)
    this.schedule()
  }

  take(waiting: Waiting): void {
    const enqueue = (): void => {
      if (this.hasEnded) waiting.answer(NO_LEADER)
      else this.backlog.add(waiting)
      this.schedule()
    }
    const { bytes = 0 } = waiting.submission
    if (bytes < LARGE_BYTES) enqueue()
    else void braceFor(this.office.raft, bytes).then(enqueue)
  }

  /** A server that forwards commands may need to have applied them before it can answer. */
  attend(nodeId: string): void {
    const node = this.tip.nodes.get(nodeId)
    if (node) this.office.raft.attend(memberIdOf(node))
  }

  /** Gives back the commands that it never decided. */
  end(): Waiting[] {
    this.hasEnded = true
    this.cancelWake?.()
    return this.backlog.takeWhere(() => true)
  }

  private schedule(): void {
    if (this.isScheduled) return
    this.isScheduled = true
    this.office.time.soon(() => {
      this.isScheduled = false
      const room = this.backlog.size >= COMMANDS_WORTH_PIPELINING ? MAX_BATCHES_IN_FLIGHT : 1
      this.isHeldBack = this.office.proposals.size >= room
      if (!this.hasEnded && !this.isHeldBack) this.flush()
    })
  }

  private needsVoteOf(nodeId: string): string | undefined {
    const node = this.tip.nodes.get(nodeId)
    const check = node && this.office.raft.check({ type: "remove", id: memberIdOf(node) })
    return check && Result.isFailure(check) && check.failure.reason === "WouldLoseQuorum"
      ? `Without server "${node.name}", too few voters would be reachable for a majority.`
      : undefined
  }

  private flush(): void {
    const startedAt = this.office.time.monotonic()
    const base = this.tip
    const now = this.logTime()
    const surroundings: Surroundings = { now, newId: this.office.entropy.id, needsVoteOf: (id) => this.needsVoteOf(id) }
    const entries: Entry[] = []
    const changes: Change[] = []
    const decide = (submission: Submission): Transaction => {
      const transaction = this.denials.charge(transact(this.tip, submission, surroundings), this.tip)
      this.tip = transaction.state
      if (transaction.entry) entries.push(transaction.entry)
      for (const change of transaction.changes) changes.push(change)
      this.agenda.notice(transaction.changes)
      return transaction
    }

    const decided = this.backlog.takeBatch().map((waiting): Decided => {
      const { outcome, entry } = decide(waiting.submission)
      return { waiting, outcome, hasEntry: entry !== undefined }
    })
    const limit = changes.length + PLANNED_CHANGES_PER_BATCH
    for (let round = 0; round < PLANNING_ROUNDS && this.agenda.dueAt <= now && changes.length < limit; round++)
      for (const submission of this.agenda.round(() => this.tip, this.observations, now)) decide(submission)

    const refused = entries.length > 0 ? this.propose(entries, changes, startedAt) : undefined
    if (refused) {
      this.tip = base
      this.agenda = new Agenda(base)
      for (const { waiting } of decided) waiting.answer(refused)
      this.wakeIn(RETRY_MS)
      return
    }
    const awaited = this.office.proposals.newest
    if (awaited) awaited.listeners.push((fate) => this.conclude(decided, fate))
    else this.conclude(decided, "committed")
    if (!this.backlog.isEmpty || this.agenda.dueAt <= now) this.schedule()
    else this.wakeIn(this.agenda.dueAt - now)
  }

  private propose(entries: readonly Entry[], changes: readonly Change[], startedAt: number): Answer | undefined {
    const batch = encodeBatch(entries, this.chainHash, formatOf(this.tip))
    const { raft, proposals, time } = this.office
    // Raft may have lost and regained the lead before we were told, and then the tip is stale.
    if (raft.status().term !== this.term) return NO_LEADER
    const proposed = raft.propose(batch.bytes)
    if (Result.isFailure(proposed)) return proposed.failure.reason === "NotLeader" ? NO_LEADER : OVERLOADED
    this.chainHash = batch.hash
    const proposedAt = time.monotonic()
    meterBatch(entries, changes, proposedAt - startedAt)
    const listeners = [(fate: Fate) => fate === "committed" && meterCommit(time.monotonic() - proposedAt)]
    proposals.add({ ...proposed.success, folded: { state: this.tip, changes, entries }, listeners })
    return undefined
  }

  private conclude(decided: readonly Decided[], fate: Fate): void {
    if (this.isHeldBack) this.schedule()
    for (const { waiting, outcome, hasEntry } of decided) {
      if (fate !== "committed") waiting.answer(fate === "not-applied" ? NO_LEADER : FATE_UNKNOWN)
      else if (hasEntry) waiting.answer(Result.succeed(outcome))
      else void this.confirm(outcome).then(waiting.answer)
    }
  }

  /** An answer without an entry was read from the tip, which is current only if nobody else has led since. */
  private async confirm(outcome: Outcome): Promise<Answer> {
    const { raft } = this.office
    const isConfirmed = Result.isSuccess(await raft.read()) && raft.status().term === this.term
    return isConfirmed ? Result.succeed(outcome) : NO_LEADER
  }

  private wakeIn(delayMs: number): void {
    const { time } = this.office
    const wakeAt = time.monotonic() + delayMs
    if (wakeAt >= this.wakeAt) return
    this.cancelWake?.()
    this.wakeAt = wakeAt
    this.cancelWake = time.after(delayMs, () => {
      this.wakeAt = Number.POSITIVE_INFINITY
      this.schedule()
    })
  }
}
