import { mkdir, readdir } from "node:fs/promises"
import { dirname, join } from "node:path"
import type * as Result from "effect/Result"
import { Level } from "level"
import { attempt, StorageError } from "../errors.ts"
import type { Store } from "../store.ts"
import { codeOf, syncFolder } from "./files.ts"
import { type Database, Journal } from "./journal.ts"
import { Marker } from "./marker.ts"
import { SnapshotFiles } from "./snapshot-files.ts"

const WRITE_BUFFER_BYTES = 8 * 1024 * 1024
/** LevelDB reports these as bad arguments or I/O errors, not as corruption. */
const MISSING_OR_CUT = /does not exist|IO error.*No such file|\.ldb: Invalid argument/

function classify(error: unknown): StorageError {
  if (error instanceof StorageError) return error
  const cause = codeOf(error) === "LEVEL_DATABASE_NOT_OPEN" && error instanceof Error ? (error.cause ?? error) : error
  const { message } = StorageError.from(cause)
  if (codeOf(cause) === "LEVEL_LOCKED")
    return new StorageError("Locked", `Another process has the log open: ${message}`)
  const damaged = codeOf(cause) === "LEVEL_CORRUPTION" || MISSING_OR_CUT.test(message)
  return new StorageError(damaged ? "Damaged" : "Failed", message, cause)
}

const rethrow = (error: unknown): never => {
  throw classify(error)
}

/** Opens or creates a store in a directory, and verifies all of it. */
export const openLevelStore = (directory: string): Promise<Result.Result<Store, StorageError>> =>
  attempt(() => open(directory).catch(rethrow))

async function open(directory: string): Promise<Store> {
  // Opening LevelDB rewrites its files, so the marker's version is checked first.
  const known = (await Marker.read(join(directory, "marker"))) !== undefined
  await mkdir(join(directory, "snapshots"), { recursive: true, mode: 0o700 })
  const database: Database = new Level(join(directory, "log"), {
    valueEncoding: "view",
    createIfMissing: !known,
    compression: false,
    writeBufferSize: WRITE_BUFFER_BYTES,
  })
  try {
    await database.open()
    return await storeOn(database, directory)
  } catch (error) {
    await database.close()
    throw error
  }
}

async function storeOn(database: Database, directory: string): Promise<Store> {
  const markerPath = join(directory, "marker")
  const snapshotsPath = join(directory, "snapshots")
  const snapshots = new SnapshotFiles(snapshotsPath)
  const journal = new Journal(database)
  let replayed = await journal.replay()
  const marked = await Marker.read(markerPath)
  if (marked === undefined) {
    const used = replayed !== undefined || (await readdir(snapshotsPath)).length > 0
    if (used) throw new StorageError("Damaged", `${markerPath} is missing`)
    await syncFolder(join(directory, "log"))
    await Marker.create(markerPath)
    await syncFolder(dirname(directory))
  } else if (journal.serial < marked) {
    throw new StorageError(
      "Damaged",
      `The log in ${directory} ends at write ${journal.serial}, but ${marked} were synced`,
    )
  }
  if (replayed && replayed.head.checkpoint.index > 0) await snapshots.verify(replayed.head.checkpoint.index)
  await snapshots.dropPartial()
  const marker = await Marker.open(markerPath)
  // A write that completed just before a crash is acknowledged from now on.
  marker.advance(journal.serial)

  return {
    load: async () => replayed ?? journal.replay().catch(rethrow),
    async write(batch) {
      const newBallot = batch.head.term !== journal.head?.term || batch.head.vote !== journal.head.vote
      replayed = undefined
      try {
        await journal.append(batch)
        marker.advance(journal.serial)
        if (newBallot) await marker.sync()
      } catch (error) {
        throw classify(error)
      }
    },
    // What the chunks throw is the caller's own, and passes through.
    saveSnapshot: (index, chunks) =>
      snapshots.save(index, chunks).catch((error: unknown) => Promise.reject(codeOf(error) ? classify(error) : error)),
    readSnapshot: (index) => snapshots.read(index),
    dropSnapshotsBefore: (index) => snapshots.dropBefore(index).catch(rethrow),
    async close() {
      await marker.close()
      await journal.close()
    },
  }
}
