import type { Level } from "level"
import { encode } from "../codec.ts"
import { StorageError } from "../errors.ts"
import type { LogRecord } from "../record.ts"
import type { Batch, Head } from "../store.ts"
import { decodeStored } from "./files.ts"
import { serialKey } from "./marker.ts"

/** `Level` is typed for browsers too, which hides what it can do on Node. */
export type Database = Level<string, Uint8Array> & { compactRange?(start: string, end: string): Promise<void> }

interface StoredBatch extends Batch {
  readonly serial: number
  /** The earliest write that still holds a record after the checkpoint. */
  readonly oldest: number
}

/**
 * Every write is one LevelDB key, its serial number, and is never overwritten. So a write that LevelDB has lost
 * leaves a gap, even if it held only a vote or replaced records that are still there.
 */
export class Journal {
  serial = 0
  head: Head | undefined
  private readonly database: Database
  /** The writes that hold records, oldest first, from the oldest that is still needed. */
  private holders: { readonly serial: number; readonly lastIndex: number }[] = []
  private clearing: Promise<void> = Promise.resolve()

  constructor(database: Database) {
    this.database = database
  }

  async replay(): Promise<Batch | undefined> {
    const [last] = await this.database.iterator({ reverse: true, limit: 1 }).all()
    if (!last) return undefined
    const { serial, oldest, head } = decodeStored<StoredBatch>(last[1], `Write ${Number(last[0])} of the log`)
    const byIndex = new Map<number, LogRecord>()
    this.holders = []
    this.serial = oldest - 1
    for await (const bytes of this.database.values({ gte: serialKey(oldest) })) {
      const batch = decodeStored<StoredBatch>(bytes, `Write ${this.serial + 1} of the log`)
      if (batch.serial !== this.serial + 1) break
      this.note(batch)
      for (const record of batch.records) byIndex.set(record.index, record)
    }
    if (this.serial !== serial) throw new StorageError("Damaged", `Write ${this.serial + 1} of the log is missing`)
    const records: LogRecord[] = []
    for (let index = head.checkpoint.index + 1; index <= head.lastIndex; index++) {
      const record = byIndex.get(index)
      if (!record) throw new StorageError("Damaged", `Record ${index} is missing from the log`)
      records.push(record)
    }
    return { head, records }
  }

  async append({ head, records }: Batch): Promise<void> {
    const serial = this.serial + 1
    const trimming = head.checkpoint.index !== this.head?.checkpoint.index
    if (trimming) {
      const needed = this.holders.findIndex(({ lastIndex }) => lastIndex > head.checkpoint.index)
      this.holders = needed < 0 ? [] : this.holders.slice(needed)
    }
    const batch: StoredBatch = { serial, oldest: this.holders[0]?.serial ?? serial, head, records }
    await this.database.put(serialKey(serial), encode(batch), { sync: true })
    this.note(batch)
    if (trimming && batch.oldest > 1) this.clearBefore(batch.oldest)
  }

  async close(): Promise<void> {
    await this.clearing
    await this.database.close()
  }

  private note({ serial, head, records }: StoredBatch): void {
    this.serial = serial
    this.head = head
    if (records.length > 0) this.holders.push({ serial, lastIndex: head.lastIndex })
  }

  /** Nothing reads these keys again, so no write waits for this, and what a failure leaves goes the next time. */
  private clearBefore(serial: number): void {
    const clear = async (): Promise<void> => {
      await this.database.clear({ lt: serialKey(serial) })
      // Keys only rise, so LevelDB would be slow to revisit these on its own.
      await this.database.compactRange?.(serialKey(0), serialKey(serial - 1))
    }
    this.clearing = this.clearing.then(clear).catch(() => {})
  }
}
