import { createReadStream, createWriteStream } from "node:fs"
import { mkdir, rm } from "node:fs/promises"
import { join } from "node:path"
import { pipeline } from "node:stream/promises"
import * as Result from "effect/Result"
import { keyOf } from "../../../domain/core/envelope.ts"
import { ReportSnapshot } from "../../../domain/volume/decide-snapshot.ts"
import { refOf } from "../../../domain/volume/model.ts"
import { type Snapshot, sourceKeyOf } from "../../../domain/volume/snapshot-model.ts"
import { ciphered } from "../../contract/cipher.ts"
import { orThrow } from "../../ports/vault.ts"
import type { Chore } from "./chores.ts"
import type { Storage } from "./mounting.ts"

const CHUNK_BYTES = 256 * 1024

/** The writers are paused only for the archive's way to this node's own disk, and never for the network. */
export function snapshotChoreOf(storage: Storage, staging: string, snapshot: Snapshot): Chore {
  const { holdings, drivers, pauses, blobs, vault } = storage
  const { id, copy } = snapshot
  const [key, file] = [sourceKeyOf(snapshot), join(staging, id)]
  return {
    title: `take snapshot ${keyOf(snapshot)} (${id})`,
    revision: 0,
    async perform(signal) {
      const { plain, sealed } = orThrow(await vault.newArchiveKey())
      await mkdir(staging, { recursive: true, mode: 0o700 })
      try {
        await pauses.alone(
          [key],
          () => holdings.writersOf(key),
          () => drivers[copy.driver].archive(copy, signal, (archive) => pipeline(archive, createWriteStream(file))),
        )
        const encrypted = ciphered(createReadStream(file, { highWaterMark: CHUNK_BYTES }), plain)
        const blob = Result.getOrThrow(await blobs.put(encrypted, { signal }))
        return ReportSnapshot.make({ ...refOf(snapshot), id, outcome: { blob: { ...blob, key: sealed } } })
      } finally {
        await rm(file, { force: true })
      }
    },
    failure: (message) => ReportSnapshot.make({ ...refOf(snapshot), id, outcome: { message } }),
    isImpatient: true,
  }
}
