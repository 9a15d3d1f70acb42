import * as Data from "effect/Data"
import pLimit from "p-limit"
import { isoTime, type Target } from "../../domain/core/envelope.ts"
import type { Entry } from "../../domain/entry.ts"
import type { Account } from "../../domain/history/account.ts"
import type { Filter } from "../../domain/history/model.ts"
import { kindNamed } from "../../domain/kinds.ts"
import { initialState, type State } from "../../domain/state.ts"
import { Draft } from "../../projections/draft.ts"
import { foldInto } from "../../projections/fold.ts"
import { CHANGES_SHARED_ROWS, cardsIn, concerns, matchesIn } from "../../projections/history/segment.ts"
import type { Cancel, Time } from "../ports/time.ts"
import type { Archive } from "./archive.ts"
import { Pace } from "./pace.ts"

/** Why a question about the past has no answer on this server. */
export class Unavailable extends Data.TaggedError("Unavailable")<{
  readonly reason: "Gone" | "Overloaded" | "Internal"
  readonly message: string
}> {}

const REBUILDS_AT_ONCE = 2
const MAX_REBUILDS_WAITING = 16
const STATES_KEPT = 4
const KEPT_FOR_MS = 60_000
const INDEX_PATIENCE_MS = 2_000
const CARDS_PER_FETCH = 64

/** How much of a state a question needs. */
interface Extent {
  /** Of the rows that have an owner, only these families'. */
  readonly families?: readonly Target[]
  readonly findsInstancesByName?: boolean
}

const keyOf = (index: number, extent: Extent): string => JSON.stringify([index, extent])

/** Indexing instances is half the work of a rebuild. An index that is left out is still built if it is read. */
const blankFor = ({ findsInstancesByName }: Extent): State => ({
  ...initialState,
  instances: initialState.instances.deferred("owner", ...(findsInstancesByName ? (["name"] as const) : [])),
})

/** Answers questions from an archive. Its methods reject with `Unavailable`. */
export class Past {
  private readonly rebuilding = pLimit(REBUILDS_AT_ONCE)
  private readonly kept = new Map<string, Promise<State>>()
  private cancelExpiry: Cancel | undefined

  constructor(
    private readonly archive: Archive,
    private readonly time: Time["Service"],
  ) {}

  /** The earliest state that can be read. Entries begin after it. */
  get earliest(): number {
    return this.archive.origin.index
  }

  gone(): Unavailable {
    const { index, time } = this.archive.origin
    const message = `That is older than the history that is kept. The earliest index is ${index + 1}, after ${isoTime(time)}.`
    return new Unavailable({ reason: "Gone", message })
  }

  /** Waits a little for the index to have this entry. */
  async reach(index: number): Promise<void> {
    const { archive } = this
    if (archive.catalogue.through >= index) return
    archive.catchUp()
    await new Promise<void>((resolve) => {
      const cancel = this.time.after(INDEX_PATIENCE_MS, resolve)
      void archive.settled().then(resolve).then(cancel)
    })
    if (archive.catalogue.through >= index) return
    if (archive.trouble) throw new Unavailable({ reason: "Internal", message: archive.trouble })
    const doing = archive.history.completeThrough < index ? "fetching" : "indexing"
    const message = `This server is still ${doing} the history, and has it up to index ${archive.catalogue.through}.`
    throw new Unavailable({ reason: "Overloaded", message })
  }

  /** The last entry that was decided by `time`, among those up to `through`. Log time never runs backwards. */
  async indexAt(time: number, through: number): Promise<number> {
    await this.reach(through)
    if (this.earliest > 0 && time < this.archive.origin.time) throw this.gone()
    let [low, high] = [this.earliest, through]
    while (low < high) {
      const middle = Math.ceil((low + high) / 2)
      const [entry] = await this.entries([middle])
      if (entry && entry.time <= time) low = middle
      else high = middle - 1
    }
    return low
  }

  /** The entries `from` to `through` that match. */
  async *search(filter: Filter, from: number, through: number, reverse = false): AsyncGenerator<Account> {
    await this.reach(through)
    const pace = new Pace(this.time)
    const start = Math.max(from, this.earliest + 1)
    for await (const segment of this.archive.catalogue.search([filter], start, through, reverse)) {
      const matches = matchesIn(segment, filter).filter((index) => index >= start && index <= through)
      while (matches.length > 0) {
        const indexes = reverse ? matches.splice(-CARDS_PER_FETCH) : matches.splice(0, CARDS_PER_FETCH)
        const entries = await this.entries(indexes)
        const accounts = cardsIn(segment, indexes).map((card, at) => ({ ...card, entry: entries[at] as Entry }))
        for (const account of reverse ? accounts.reverse() : accounts) {
          yield account
          if (pace.isDue) await pace.rest()
        }
      }
    }
    if (start <= Math.min(through, this.earliest)) throw this.gone()
  }

  async account(index: number): Promise<Account | undefined> {
    for await (const account of this.search({}, index, index)) return account
    return undefined
  }

  /**
   * The state after an entry. For one resource in a namespace, it is much sooner made: of the rows that have an
   * owner, only those of that resource's family are then right.
   */
  async stateAt(index: number, about?: Target): Promise<State> {
    if (index < this.earliest) throw this.gone()
    await this.reach(index)
    const whole = { findsInstancesByName: about === undefined || about.kind === "instance" }
    const family =
      about?.namespace && !this.kept.has(keyOf(index, whole)) ? await this.familyOf(about, index) : undefined
    if (!family) return this.rebuilt(index, whole)
    const state = await this.rebuilt(index, { families: [family] })
    const kind = kindNamed(family.kind)
    const row = kind?.find(state, family)
    const relatives = (row && kind?.relatives?.(row)) ?? []
    const named = relatives.map(({ kind, namespace, name }) => ({ kind, namespace, name }))
    return named.length > 0 ? this.rebuilt(index, { families: [family, ...named] }) : state
  }

  close(): void {
    this.cancelExpiry?.()
    this.kept.clear()
  }

  private async familyOf(target: Target, index: number): Promise<Target | undefined> {
    const filter = { kind: target.kind, namespace: target.namespace, name: target.name }
    for await (const segment of this.archive.catalogue.search([filter], this.earliest + 1, index, true)) {
      const subject = segment.subjects.find((one) => one.id !== "" && concerns(filter, one))
      if (subject) return { ...filter, ...subject.owner }
    }
    return undefined
  }

  private rebuilt(index: number, extent: Extent): Promise<State> {
    const key = keyOf(index, extent)
    const state = this.kept.get(key) ?? this.schedule(index, extent)
    this.keep(key, state)
    return state
  }

  private schedule(index: number, extent: Extent): Promise<State> {
    if (this.rebuilding.pendingCount >= MAX_REBUILDS_WAITING)
      throw new Unavailable({ reason: "Overloaded", message: "This server is rebuilding too many past states." })
    return this.rebuilding(() => this.rebuild(index, extent)).catch((error) => {
      throw index < this.earliest ? this.gone() : error
    })
  }

  private keep(key: string, state: Promise<State>): void {
    this.kept.delete(key)
    this.kept.set(key, state)
    for (const old of [...this.kept.keys()].slice(0, -STATES_KEPT)) this.kept.delete(old)
    state.catch(() => this.kept.delete(key))
    this.cancelExpiry?.()
    this.cancelExpiry = this.time.after(KEPT_FOR_MS, () => this.kept.clear())
  }

  private async rebuild(index: number, extent: Extent): Promise<State> {
    const { milestones, history } = this.archive
    const milestone = milestones.nearest(index)
    const { families } = extent
    const names = families?.map(({ name }) => name)
    const draft = new Draft((await milestones.load(milestone, names, blankFor(extent))).state)
    const pace = new Pace(this.time)
    const from = milestone.index + 1
    const runs = families ? history.pick(await this.bearingOn(families, from, index)) : history.runs(from, index)
    for await (const entries of runs)
      for (const entry of entries) {
        foldInto(draft, entry)
        draft.changes.length = 0
        if (pace.isDue) await pace.rest()
      }
    if (draft.state.index !== index) throw this.damaged(draft.state.index + 1)
    return draft.state
  }

  /** The last entry always counts, because a state has its index and time. */
  private async bearingOn(families: readonly Target[], from: number, through: number): Promise<number[]> {
    const filters = [...families, { type: CHANGES_SHARED_ROWS }]
    const indexes = new Set([through])
    for await (const segment of this.archive.catalogue.search(filters, from, through))
      for (const filter of filters) for (const index of matchesIn(segment, filter)) indexes.add(index)
    return [...Float64Array.from(indexes).sort()].filter((index) => index >= from && index <= through)
  }

  private async entries(indexes: readonly number[]): Promise<Entry[]> {
    const entries: Entry[] = []
    for await (const run of this.archive.history.pick(indexes)) entries.push(...run)
    const missing = indexes[entries.length]
    if (missing !== undefined) throw missing <= this.earliest ? this.gone() : this.damaged(missing)
    return entries
  }

  private damaged(index: number): Unavailable {
    const message = `This server's history cannot be read at entry ${index}. Run \`rune log verify\`.`
    return new Unavailable({ reason: "Internal", message })
  }
}
