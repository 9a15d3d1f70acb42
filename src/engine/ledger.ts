import type { Entry } from "../../domain/entry.ts"
import type { Change } from "../../domain/state.ts"
import { type Folded, fold } from "../../projections/fold.ts"
import type { Commit } from "../ports/replica.ts"
import type { Cancel } from "../ports/time.ts"
import { type Batch, entriesOf } from "./batch.ts"
import { type Edition, FIRST_EDITION } from "./snapshot.ts"
import { rehash } from "./state-hash.ts"

/** How far back a watch or a feed can resume. */
const MAX_RECENT_CHANGES = 30_000

/** A batch, what it changed, and the edition after it. */
export interface Applied {
  readonly batch: Batch
  readonly entries: readonly Entry[]
  readonly changes: readonly Change[]
  readonly edition: Edition
}

const weightOf = (commit: Commit): number => commit.changes.length + 1

/** The committed state, and the commits that last led to it. */
export class Ledger {
  edition: Edition = FIRST_EDITION
  /** Called before any subscriber, so that the index is never behind what they hear. */
  onApplied: ((applied: Applied) => void) | undefined
  private recent: Commit[] = []
  private recentChanges = 0
  private readonly listeners = new Set<(commit?: Commit) => void>()

  /** The leader has folded its own batches already. */
  apply(batch: Batch, folded?: Folded & Pick<Applied, "entries">): Applied {
    const before = this.edition
    if (batch.first !== before.state.index + 1 || batch.previousHash !== before.chainHash)
      throw new Error(`The batch that starts at entry ${batch.first} does not follow entry ${before.state.index}.`)
    const entries = folded?.entries ?? entriesOf(batch)
    const { state, changes } = folded ?? fold(before.state, entries)
    const stateHash = rehash(before.stateHash, changes)
    this.edition = { state, chainHash: batch.hash, stateHash }
    const commit = { after: before.state.index, index: state.index, changes, stateHash }
    this.remember(commit)
    const applied = { batch, entries, changes, edition: this.edition }
    this.onApplied?.(applied)
    for (const listener of this.listeners) listener(commit)
    return applied
  }

  replace(edition: Edition): void {
    this.edition = edition
    this.recent = []
    this.recentChanges = 0
    for (const listener of this.listeners) listener()
  }

  subscribe(listener: (commit?: Commit) => void): Cancel {
    this.listeners.add(listener)
    return () => this.listeners.delete(listener)
  }

  /** The oldest index that `commitsAfter` can answer for. */
  get horizon(): number {
    return this.recent[0]?.after ?? this.edition.state.index
  }

  commitsAfter(index: number): readonly Commit[] | undefined {
    if (index < this.horizon) return undefined
    return this.recent.slice(this.recent.findLastIndex((commit) => commit.index <= index) + 1)
  }

  /** Known only where a recent batch ended, and batches end at the same indexes on every server. */
  stateHashAt(index: number): string | undefined {
    if (index === this.edition.state.index) return this.edition.stateHash
    return this.recent.findLast((commit) => commit.index === index)?.stateHash
  }

  private remember(commit: Commit): void {
    this.recent.push(commit)
    this.recentChanges += weightOf(commit)
    while (this.recentChanges - weightOf(commit) > MAX_RECENT_CHANGES)
      this.recentChanges -= weightOf(this.recent.shift() as Commit)
  }
}
