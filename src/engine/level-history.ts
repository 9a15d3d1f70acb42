import { crc32 } from "node:zlib"
import { Level } from "level"
import { sortable } from "../../domain/core/table.ts"
import type { HistoryStore, KeyRange, Shelf } from "../ports/history.ts"

type Database = Level<string, Uint8Array>

/** Batches are keyed by their last index, in digits, so these keys sort after them all. */
const COMPLETE_THROUGH = "complete"
const SHELF = "shelf/"

const READ_AHEAD = { highWaterMarkBytes: 256 * 1024 }
const CHECKSUM_BYTES = 4

/** Keys only ever rise, so nothing else would make LevelDB give the space back. */
async function erase(db: Database, range: KeyRange): Promise<void> {
  await db.clear(range)
  await (db as Database & { compactRange(from: string, to: string): Promise<void> }).compactRange(range.gte, range.lt)
}

/** LevelDB does not verify what it reads. A batch has its hash, and these get a checksum. */
function shelfIn(db: Database): Shelf {
  const within = ({ gte, lt }: KeyRange): KeyRange => ({ gte: SHELF + gte, lt: SHELF + lt })
  const checksumOf = (bytes: Uint8Array): Buffer => Buffer.from(Uint32Array.of(crc32(bytes)).buffer)
  return {
    put: (records) =>
      db.batch(
        records.map(([key, bytes]) => ({
          type: "put",
          key: SHELF + key,
          value: Buffer.concat([checksumOf(bytes), bytes]),
        })),
        { sync: true },
      ),
    async *scan(range, reverse) {
      for await (const [key, value] of db.iterator({ ...within(range), reverse, ...READ_AHEAD })) {
        const bytes = value.subarray(CHECKSUM_BYTES)
        if (!checksumOf(bytes).equals(value.subarray(0, CHECKSUM_BYTES)))
          throw new Error(`The record ${key} is damaged.`)
        yield bytes
      }
    },
    clear: (range) => erase(db, within(range)),
  }
}

export async function openLevelHistory(
  directory: string,
): Promise<HistoryStore["Service"] & { close(): Promise<void> }> {
  const db: Database = new Level(directory, { valueEncoding: "view", cacheSize: 1024 * 1024 })
  await db.open()
  const marker = await db.get<string, string | undefined>(COMPLETE_THROUGH, { valueEncoding: "utf8" })
  return {
    completeThrough: Number(marker ?? 0),
    write: (batches, completeThrough) =>
      db.batch(
        [
          ...batches.map(({ last, bytes }) => ({ type: "put", key: sortable(last), value: bytes }) as const),
          { type: "put", key: COMPLETE_THROUGH, value: Buffer.from(String(completeThrough)) },
        ],
        { sync: true },
      ),
    read: (from) => db.values({ gte: sortable(from), lt: COMPLETE_THROUGH, ...READ_AHEAD }),
    trim: (through) => erase(db, { gte: sortable(0), lt: sortable(through + 1) }),
    shelf: shelfIn(db),
    close: () => db.close(),
  }
}
