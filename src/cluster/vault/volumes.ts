import { randomBytes } from "node:crypto"
import * as Result from "effect/Result"
import { archivesOf } from "../../../domain/archive/decide.ts"
import { archiveKey } from "../../../domain/archive/model.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import type { State } from "../../../domain/state.ts"
import { PARAMETER_CONTEXT } from "../../../domain/volume/credentials.ts"
import type { ArchiveKey, OpenedArchive, VolumeSecrets } from "../../ports/vault.ts"
import { KEY_BYTES } from "./cipher.ts"
import type { Ring } from "./ring.ts"

const ARCHIVE_CONTEXT = ["volume archive"]

export function makeArchiveKey(ring: Ring): ArchiveKey {
  const plain = randomBytes(KEY_BYTES)
  return { plain, sealed: ring.seal(plain, ARCHIVE_CONTEXT) }
}

export function openArchive(
  { archives }: State,
  ring: Ring,
  { namespace, template }: Instance,
  { archive = "" }: { readonly archive?: string },
): Result.Result<OpenedArchive, string> {
  const row = archivesOf(template).includes(archive) && archives.get(archiveKey(namespace, archive))
  if (!row) return Result.fail("The instance does not mount that archive.")
  const key = ring.open(row.blob.key, ARCHIVE_CONTEXT)
  return key ? Result.succeed({ blobDigest: row.blob.digest, key }) : Result.fail("Its key cannot be opened.")
}

/** Nothing unless the volume is on that node, or within every node's reach. */
export function openVolume({ volumes }: State, ring: Ring, nodeId: string, handle: unknown): VolumeSecrets | undefined {
  const volume = [...volumes.within("node", nodeId), ...volumes.sorted("shared")].find((one) => one.handle === handle)
  return (
    volume && {
      parameters: ring.openAll(volume.driverParameters, PARAMETER_CONTEXT),
      seedKey: volume.seed && ring.open(volume.seed.blob.key, ARCHIVE_CONTEXT),
    }
  )
}
