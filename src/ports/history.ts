import * as Context from "effect/Context"

/** A batch of entries, as the bytes that its leader encoded. */
export interface StoredBatch {
  readonly first: number
  readonly last: number
  readonly bytes: Uint8Array
}

export interface KeyRange {
  readonly gte: string
  readonly lt: string
}

/** Sorted records beside the batches: the history's index and its snapshots. */
export interface Shelf {
  /** All or nothing, and synced. */
  put(records: readonly (readonly [key: string, bytes: Uint8Array])[]): Promise<void>
  scan(range: KeyRange, reverse?: boolean): AsyncIterable<Uint8Array>
  clear(range: KeyRange): Promise<void>
}

/** The disk under the history. Unlike Raft's log, it is never trimmed by a snapshot. */
export class HistoryStore extends Context.Service<
  HistoryStore,
  {
    /** The index up to which there is no gap, as last written. */
    readonly completeThrough: number
    /** All or nothing, and synced. */
    write(batches: readonly StoredBatch[], completeThrough: number): Promise<void>
    /** Batches in order, beginning with the first that has an entry at `from` or later. */
    read(from: number): AsyncIterable<Uint8Array>
    /** Removes the batches that end at `through` or before. */
    trim(through: number): Promise<void>
    readonly shelf: Shelf
  }
>()("runelog/HistoryStore") {}
