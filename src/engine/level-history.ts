import { Level } from "level"
import { sortable } from "../../domain/core/table.ts"
import type { HistoryStore } from "../ports/history.ts"

/** Batches are keyed by their last index, in digits, so this key sorts after them all. */
const COMPLETE_THROUGH = "complete"

export async function openLevelHistory(
  directory: string,
): Promise<HistoryStore["Service"] & { close(): Promise<void> }> {
  const db = new Level<string, Uint8Array>(directory, { valueEncoding: "view", cacheSize: 1024 * 1024 })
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
    read: (from) => db.values({ gte: sortable(from), lt: COMPLETE_THROUGH, highWaterMarkBytes: 256 * 1024 }),
    close: () => db.close(),
  }
}
