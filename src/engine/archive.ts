import { CLUSTER } from "../../domain/cluster/model.ts"
import { isoTime } from "../../domain/core/envelope.ts"
import { type State, TABLE_NAMES } from "../../domain/state.ts"
import { messageOf } from "../contract/thrown.ts"
import type { HistoryStore } from "../ports/history.ts"
import type { Time } from "../ports/time.ts"
import { damageIn, isIntact } from "./batch.ts"
import { Catalogue } from "./catalogue.ts"
import { History } from "./history.ts"
import { type Applied, Ledger } from "./ledger.ts"
import { Milestones, type Origin } from "./milestones.ts"
import { Pace } from "./pace.ts"
import { CUTS_PER_LIMIT, DEFAULT_RETENTION, nextOrigin, type Retention } from "./retention.ts"
import type { Edition } from "./snapshot.ts"

export interface ArchiveOptions extends Partial<Retention> {
  /** The work between milestones. By default it grows with the state, so that they cost a fixed share of it. */
  readonly milestoneAfter?: number
}

const MILESTONE_AFTER = 50_000
const WORK_PER_ROW = 0.75

/** Live batches that are kept while the index catches up, so that it can take over without a gap. */
const MAX_HELD_BATCHES = 50

const rowCount = (state: State): number => TABLE_NAMES.reduce((sum, name) => sum + state[name].size, 0)

/** The history, its index and its milestones, kept in step with a ledger and within the retention. */
export class Archive {
  readonly history: History
  readonly catalogue: Catalogue
  readonly milestones: Milestones
  /** Why the index has stopped following the log. The cluster works on without it. */
  trouble: string | undefined
  private readonly retention: Retention
  private readonly milestoneAfter: number | undefined
  private chores: Promise<void> = Promise.resolve()
  private saving: Promise<void> = Promise.resolve()
  private held: Applied[] | undefined
  private trimming: Promise<void> = Promise.resolve()
  private readers = 0
  private isMarking = false
  private isClosed = false

  private constructor(
    store: HistoryStore["Service"],
    private readonly ledger: Ledger,
    private readonly time: Time["Service"],
    onFailure: (error: unknown) => void,
    { maxAgeMs = DEFAULT_RETENTION.maxAgeMs, maxBytes = DEFAULT_RETENTION.maxBytes, milestoneAfter }: ArchiveOptions,
  ) {
    this.history = new History(store, time, onFailure)
    this.catalogue = new Catalogue(store.shelf)
    this.milestones = new Milestones(store.shelf, time)
    this.retention = { maxAgeMs, maxBytes }
    this.milestoneAfter = milestoneAfter
  }

  static async open(
    store: HistoryStore["Service"],
    ledger: Ledger,
    time: Time["Service"],
    onFailure: (error: unknown) => void = () => {},
    options: ArchiveOptions = {},
  ): Promise<Archive> {
    const archive = new Archive(store, ledger, time, onFailure, options)
    await archive.catalogue.open()
    await archive.milestones.open()
    // A crash may have cut a trim short.
    if (archive.origin.index > 0) await archive.sweep()
    return archive
  }

  /** The history has the state at this entry, and the entries after it. */
  get origin(): Origin {
    return this.milestones.origin
  }

  /** What an operator should know, while the size limit keeps less than the age limit promises. */
  get shortfall(): string | undefined {
    const { isEarly, index, time } = this.origin
    if (!isEarly || time <= this.ledger.edition.state.time - this.retention.maxAgeMs) return undefined
    return `The history reached its size limit before its age limit, and now begins at index ${index}, at ${isoTime(time)}.`
  }

  /** From now on, indexes whatever the ledger applies. */
  follow(): void {
    this.ledger.onApplied = (applied) => {
      if (this.held && this.held.length < MAX_HELD_BATCHES) this.held.push(applied)
      if (!this.held && !this.trouble) this.file(applied)
    }
    this.ledger.subscribe(() => this.catchUp())
  }

  /** Indexes what the ledger skipped, by a snapshot or before this start, once the history has it. */
  catchUp(): void {
    const { index } = this.ledger.edition.state
    if (this.held || this.trouble || this.catalogue.through >= index || this.history.completeThrough < index) return
    this.held = []
    this.chore(() => this.replay().finally(() => this.letGo()))
  }

  /** Makes the history begin after an edition, because what came before it cannot be had. */
  adopt(edition: Edition): Promise<void> {
    const adopted = this.chores.then(async () => {
      await this.beginAt(await this.milestones.save(edition, this.catalogue.totals))
    })
    this.chores = adopted.catch(() => {})
    return adopted
  }

  /** Reads from the origin on. Meanwhile nothing is trimmed: that waits for the next milestone. */
  async *untrimmed<Item>(read: () => AsyncIterable<Item>): AsyncGenerator<Item> {
    this.readers += 1
    try {
      await this.trimming
      yield* read()
    } finally {
      this.readers -= 1
    }
  }

  /** Resolves once the work that has begun is done. */
  async settled(): Promise<void> {
    await this.chores
    await this.saving
  }

  async close(): Promise<void> {
    this.isClosed = true
    await this.settled()
    await this.history.flush()
  }

  private file(applied: Applied): void {
    if (this.index(applied) && !this.isMarking) {
      const { totals } = this.catalogue
      this.isMarking = true
      this.chore(() => this.mark(applied.edition, totals))
    }
  }

  /** Says whether a milestone is due, in which case a segment ends here too. */
  private index(applied: Applied): boolean {
    if (applied.batch.first !== this.catalogue.through + 1) return false
    this.catalogue.add(applied)
    const isDue = !this.isMarking && this.isMilestoneDue(applied.edition.state)
    if (!isDue && !this.catalogue.isFull) return false
    const save = this.catalogue.seal()
    // An index must never be ahead of the history on disk, nor have a hole.
    this.saving = this.saving
      .then(() => this.history.flush())
      .then(() => (this.trouble ? undefined : save()))
      .catch((error) => this.giveUp(error))
    return isDue
  }

  private isMilestoneDue(state: State): boolean {
    const { totals, time, rows } = this.milestones.nearest(state.index)
    const { work, bytes } = this.catalogue.totals
    const since = time || (state.cluster.get(CLUSTER)?.createdAt ?? state.time)
    // A new row must be loaded if it is not folded, so growth alone is no reason for a milestone.
    const present = rowCount(state)
    const avoidable = work - totals.work - Math.max(0, present - rows)
    return (
      (this.milestoneAfter === undefined
        ? avoidable >= Math.max(MILESTONE_AFTER, WORK_PER_ROW * present)
        : work - totals.work >= this.milestoneAfter) ||
      bytes - totals.bytes >= this.retention.maxBytes / CUTS_PER_LIMIT ||
      state.time - since >= this.retention.maxAgeMs / CUTS_PER_LIMIT
    )
  }

  private async mark(edition: Edition, totals: Catalogue["totals"]): Promise<void> {
    await this.saving
    await this.milestones.save(edition, totals)
    const origin = nextOrigin(this.milestones.all, totals, edition.state.time, this.retention)
    if (origin && this.readers === 0) this.trimming = this.beginAt(origin)
    await this.trimming
    this.isMarking = false
  }

  private async beginAt(origin: Origin): Promise<void> {
    await this.milestones.beginAt(origin)
    await this.sweep()
  }

  private async sweep(): Promise<void> {
    await this.catalogue.trim(this.origin.index)
    await this.history.trim(this.origin.index)
    await this.milestones.sweep()
  }

  private async replay(): Promise<void> {
    const pace = new Pace(this.time)
    const replayed = new Ledger()
    replayed.replace(await this.milestones.load(this.milestones.nearest(this.catalogue.through)))
    do {
      this.held = []
      const goal = this.ledger.edition.state.index
      for await (const batch of this.history.batches(replayed.edition.state.index + 1, goal)) {
        if (this.isClosed || this.trouble) return
        if (!isIntact(batch)) throw new Error(damageIn(batch).message)
        if (this.index(replayed.apply(batch))) await this.mark(replayed.edition, this.catalogue.totals)
        if (pace.isDue) await pace.rest()
      }
      // A snapshot from the leader has made a new gap.
      if (this.history.completeThrough < goal) return
      if (replayed.edition.state.index < goal) throw new Error(`Entry ${replayed.edition.state.index + 1} is missing.`)
    } while (this.held.length === MAX_HELD_BATCHES)
  }

  private letGo(): void {
    const { held = [] } = this
    this.held = undefined
    for (const applied of held) this.file(applied)
  }

  private chore(work: () => Promise<void>): void {
    this.chores = this.chores.then(() => (this.isClosed ? undefined : work())).catch((error) => this.giveUp(error))
  }

  private giveUp(error: unknown): void {
    this.trouble ??= `The history cannot be indexed: ${messageOf(error)}`
  }
}
