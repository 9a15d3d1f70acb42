import { StorageError } from "../errors.ts"
import type { LogRecord } from "../record.ts"
import type { Head, Store } from "../store.ts"

/** A store that outlives the members started on it, but not the process. */
export function memoryStore(): Store {
  let head: Head | undefined
  const records = new Map<number, LogRecord>()
  const snapshots = new Map<number, readonly Uint8Array[]>()
  return {
    load: async () => head && { head, records: [...records.values()].sort((a, b) => a.index - b.index) },
    async write(batch) {
      const { checkpoint, lastIndex } = batch.head
      for (const record of batch.records) records.set(record.index, record)
      if (head && (checkpoint.index > head.checkpoint.index || lastIndex < head.lastIndex)) {
        for (const index of records.keys()) if (index <= checkpoint.index || index > lastIndex) records.delete(index)
      }
      head = batch.head
    },
    async saveSnapshot(index, chunks) {
      const saved: Uint8Array[] = []
      for await (const chunk of chunks) saved.push(new Uint8Array(chunk))
      snapshots.set(index, saved)
    },
    async *readSnapshot(index) {
      const chunks = snapshots.get(index)
      if (!chunks) throw new StorageError("Damaged", `Snapshot ${index} is missing`)
      yield* chunks
    },
    async dropSnapshotsBefore(index) {
      for (const saved of snapshots.keys()) if (saved < index) snapshots.delete(saved)
    },
    close: async () => {},
  }
}
