import { crc32 } from "node:zlib"
import type { Envelope, Moment } from "../../domain/core/envelope.ts"
import { sortable } from "../../domain/core/table.ts"
import { type Change, everyRow, initialState } from "../../domain/state.ts"
import { Draft } from "../../projections/draft.ts"
import type { Shelf } from "../ports/history.ts"
import type { Time } from "../ports/time.ts"
import type { Totals } from "./catalogue.ts"
import { Pace } from "./pace.ts"
import { Drawer, END, under } from "./shelf.ts"
import { type Edition, FIRST_EDITION, packRows, rowLoader } from "./snapshot.ts"

/** A snapshot that is kept, with the hash of the log that led to it. */
export interface Milestone extends Moment, Omit<Edition, "state"> {
  readonly totals: Totals
  readonly bytes: number
  readonly rows: number
  /** How many chunks each shard has. */
  readonly chunks: readonly number[]
}

/** The milestone that the history begins after. */
export interface Origin extends Milestone {
  /** The size limit put it here, sooner than the age limit would have. */
  readonly isEarly?: boolean
}

const { chainHash, stateHash } = FIRST_EDITION
const GENESIS: Origin = {
  index: 0,
  time: 0,
  chainHash,
  stateHash,
  totals: { work: 0, bytes: 0 },
  bytes: 0,
  rows: 0,
  chunks: [],
}

/** Owned rows are most of a state. They are spread by their owner's name, so that one family can be loaded alone. */
const FAMILY_SHARDS = 64
const SHARED = 0

const shardOfFamily = (name: string): number => 1 + (crc32(name) % FAMILY_SHARDS)
const rowsKey = (index: number): string => `rows/${sortable(index)}/`
const shardKey = (index: number, shard: number): string => `${rowsKey(index)}${sortable(shard)}/`

export class Milestones {
  /** In order, from the origin on. */
  all: readonly [Origin, ...Milestone[]] = [GENESIS]
  private readonly headers: Drawer<Milestone>
  private readonly origins: Drawer<Origin>

  constructor(
    private readonly shelf: Shelf,
    private readonly time: Time["Service"],
  ) {
    this.headers = new Drawer(shelf, "milestone")
    this.origins = new Drawer(shelf, "origin")
  }

  async open(): Promise<void> {
    this.all = [(await this.origins.last()) ?? GENESIS]
    for await (const milestone of this.headers.scan(this.origin.index + 1, END)) this.all = [...this.all, milestone]
  }

  get origin(): Origin {
    return this.all[0]
  }

  /** The latest that is not after `index`. */
  nearest(index: number): Milestone {
    return this.all.findLast((milestone) => milestone.index <= index) ?? this.origin
  }

  /** The header goes last, so a milestone that a crash cut short does not exist. */
  async save({ state, ...hashes }: Edition, totals: Totals): Promise<Milestone> {
    const { index, time } = state
    const pace = new Pace(this.time)
    const shards = Array.from({ length: FAMILY_SHARDS + 1 }, (): Change[] => [])
    let seen = 0
    for (const change of everyRow(state)) {
      const { owner } = change.after as Partial<Envelope>
      shards[owner ? shardOfFamily(owner.name) : SHARED]?.push(change)
      if (++seen % 1_000 === 0 && pace.isDue) await pace.rest()
    }
    let bytes = 0
    const chunks: number[] = []
    for (const [shard, rows] of shards.entries()) {
      let count = 0
      for (const chunk of packRows(rows)) {
        await this.shelf.put([[shardKey(index, shard) + sortable(count++), chunk]])
        bytes += chunk.length
      }
      chunks.push(count)
    }
    const milestone = { index, time, ...hashes, totals, bytes, rows: seen, chunks }
    await this.shelf.put([this.headers.record(index, milestone)])
    this.all = [...this.all, milestone]
    return milestone
  }

  /** Every row, or only those without an owner and those of the families with these names. */
  async load(milestone: Milestone, families?: readonly string[], blank = initialState): Promise<Edition> {
    const wanted = families && new Set([SHARED, ...families.map(shardOfFamily)])
    const draft = new Draft(blank)
    const pace = new Pace(this.time)
    draft.advanceTo(milestone)
    for (const [shard, count] of milestone.chunks.entries()) {
      if (count === 0 || (wanted && !wanted.has(shard))) continue
      const load = rowLoader(draft)
      let loaded = 0
      for await (const chunk of this.shelf.scan(under(shardKey(milestone.index, shard)))) {
        load(chunk)
        loaded += 1
        draft.changes.length = 0
        if (pace.isDue) await pace.rest()
      }
      if (loaded !== count) throw new Error(`The snapshot at index ${milestone.index} is incomplete.`)
    }
    return { state: draft.state, chainHash: milestone.chainHash, stateHash: milestone.stateHash }
  }

  async beginAt(origin: Origin): Promise<void> {
    await this.shelf.put([this.origins.record(0, origin)])
    this.all = [origin, ...this.all.filter(({ index }) => index > origin.index)]
  }

  /** Removes what lies before the origin. */
  async sweep(): Promise<void> {
    await this.headers.clearBefore(this.origin.index)
    await this.shelf.clear({ gte: rowsKey(0), lt: rowsKey(this.origin.index) })
  }
}
