import type { Checkpoint, LogRecord } from "./record.ts"

/** Everything durable except the records and the snapshot's bytes. */
export interface Head {
  readonly epoch: string
  readonly term: number
  readonly vote: string | undefined
  /** A lower bound: it is saved along with other writes, and never causes one. */
  readonly commit: number
  readonly checkpoint: Checkpoint
  readonly lastIndex: number
}

export interface Batch {
  readonly head: Head
  readonly records: readonly LogRecord[]
}

/** A member's disk. Failures reject with a `StorageError`. */
export interface Store {
  /** The latest head, with every record after its checkpoint up to its last index. Nothing, if never written. */
  load(): Promise<Batch | undefined>
  /**
   * Replaces the head and puts each record at its index, all or nothing, and resolves once that is synced.
   * The caller waits for one write before it starts the next.
   */
  write(batch: Batch): Promise<void>
  /** Resolves once the snapshot is whole and synced. It has no effect until a head names its index. */
  saveSnapshot(index: number, chunks: AsyncIterable<Uint8Array>): Promise<void>
  readSnapshot(index: number): AsyncIterable<Uint8Array>
  dropSnapshotsBefore(index: number): Promise<void>
  close(): Promise<void>
}
