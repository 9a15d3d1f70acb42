import type { Entry } from "../../domain/entry.ts"
import type { Folded } from "../../projections/fold.ts"
import type { LogRecord, Position } from "../../raft/index.ts"

export type Fate = "committed" | "not-applied" | "unknown"

export interface Proposal extends Position {
  readonly folded: Folded & { readonly entries: readonly Entry[] }
  readonly listeners: ((fate: Fate) => void)[]
}

/** Batches that Raft has taken and not yet applied. They outlive a leadership, since a successor may commit them. */
export class Proposals {
  private readonly pending: Proposal[] = []

  get size(): number {
    return this.pending.length
  }

  get newest(): Proposal | undefined {
    return this.pending.at(-1)
  }

  add(proposal: Proposal): void {
    this.pending.push(proposal)
  }

  /** The proposal that a record is, if it is ours. An index and a term name one record for good. */
  matching({ index, term }: LogRecord): Proposal | undefined {
    const [oldest] = this.pending
    return oldest?.index === index && oldest.term === term ? oldest : undefined
  }

  /** Once a record of a later term is applied, no earlier term's record can follow it. */
  settle(applied: LogRecord): void {
    if (this.matching(applied)) this.resolve(1, "committed")
    else this.resolve(this.pending.findLastIndex(({ term }) => term < applied.term) + 1, "not-applied")
  }

  /** Stops waiting for the proposals of `term` and before. */
  abandon(term = Number.POSITIVE_INFINITY): void {
    this.resolve(this.pending.findLastIndex((proposal) => proposal.term <= term) + 1, "unknown")
  }

  private resolve(count: number, fate: Fate): void {
    for (const { listeners } of this.pending.splice(0, count)) for (const listener of listeners) listener(fate)
  }
}
