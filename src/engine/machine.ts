import type { LogRecord, Raft } from "../../raft/index.ts"
import { openBatch } from "./batch.ts"
import type { History } from "./history.ts"
import type { Ledger } from "./ledger.ts"
import type { Proposals } from "./proposals.ts"
import { readSnapshot, writeSnapshot } from "./snapshot.ts"

export const DEFAULT_SNAPSHOT_AFTER_BYTES = 32 * 1024 * 1024

/** Applies what Raft commits, and keeps Raft's log short. */
export class Machine {
  private recordIndex = 0
  private bytesSinceSnapshot = 0
  private snapshotBytes = 0
  private snapshotting: Promise<void> | undefined

  constructor(
    private readonly ledger: Ledger,
    private readonly history: History,
    private readonly proposals: Proposals,
    private readonly snapshotAfterBytes: number,
  ) {}

  apply(record: LogRecord): void {
    this.recordIndex = record.index
    if (record.kind === "data") {
      const batch = openBatch(record.data)
      this.history.append(batch)
      this.bytesSinceSnapshot += record.data.length
      this.ledger.apply(batch, this.proposals.matching(record)?.folded)
    }
    this.proposals.settle(record)
  }

  async restore(chunks: AsyncIterable<Uint8Array>): Promise<void> {
    this.proposals.abandon()
    this.bytesSinceSnapshot = 0
    this.ledger.replace(await readSnapshot(this.measured(chunks)))
  }

  /** A large state waits for more log, so that snapshots cost a fixed share of the writing. */
  snapshotIfDue(raft: Raft, onFailure: (error: unknown) => void): void {
    if (this.snapshotting || this.bytesSinceSnapshot < Math.max(this.snapshotAfterBytes, this.snapshotBytes)) return
    const { recordIndex } = this
    const chunks = this.measured(writeSnapshot(this.ledger.edition))
    this.bytesSinceSnapshot = 0
    // Once the log is trimmed, the history is the only copy of those batches.
    this.snapshotting = this.history
      .flush()
      .then(() => raft.snapshot(recordIndex, chunks))
      .catch(onFailure)
      .finally(() => {
        this.snapshotting = undefined
      })
  }

  private async *measured(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    this.snapshotBytes = 0
    for await (const chunk of chunks) {
      this.snapshotBytes += chunk.length
      yield chunk
    }
  }
}
