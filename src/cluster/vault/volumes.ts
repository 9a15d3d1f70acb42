import { randomBytes } from "node:crypto"
import type { State } from "../../../domain/state.ts"
import { PARAMETER_CONTEXT } from "../../../domain/volume/credentials.ts"
import type { ArchiveKey, VolumeSecrets } from "../../ports/vault.ts"
import { KEY_BYTES } from "./cipher.ts"
import type { Ring } from "./ring.ts"

const ARCHIVE_CONTEXT = ["volume archive"]

export function makeArchiveKey(ring: Ring): ArchiveKey {
  const plain = randomBytes(KEY_BYTES)
  return { plain, sealed: ring.seal(plain, ARCHIVE_CONTEXT) }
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
