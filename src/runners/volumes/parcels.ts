import { archivesOf } from "../../../domain/archive/decide.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import type { Template } from "../../../domain/instance/template.ts"
import { platformFor } from "../../../domain/package/match.ts"
import { type Build, buildFor } from "../../../domain/package/mount-spec.ts"
import { ciphered } from "../../contract/cipher.ts"
import { gunzippedIfNeedBe } from "../../contract/compression.ts"
import { HOST_PLATFORM } from "../../contract/platform.ts"
import type { BlobStore } from "../../ports/blobs.ts"
import { tarOf } from "../../ports/package-bytes.ts"
import { orThrow, type Vault } from "../../ports/vault.ts"
import { partsOf } from "../workload-id.ts"
import type { Parcel } from "./shelf.ts"

/** A template's packages, as they are built for this node. The scheduler sends none here that is not. */
export const buildsOf = (template: Template): (Build & { readonly mountPath: string })[] =>
  (template.pins ?? []).flatMap(({ builds, mountPath }) => {
    const build = buildFor(builds, platformFor(template, HOST_PLATFORM))
    return build ? [{ ...build, mountPath }] : []
  })

async function* counted(bytes: AsyncIterable<Uint8Array>, onRead: (bytes: number) => void): AsyncGenerator<Uint8Array> {
  for await (const piece of bytes) {
    onRead(piece.length)
    yield piece
  }
}

/** All that must be on the shelf for an instance to run. */
export const parcelsOf = (
  { id, template }: Instance,
  { blobs, vault }: { readonly blobs: BlobStore["Service"]; readonly vault: Vault["Service"] },
): Parcel[] => [
  ...archivesOf(template).map(
    (digest): Parcel => ({
      digest,
      title: `archive ${digest}`,
      async *tar(onRead) {
        const { blobDigest, key } = orThrow(await vault.archiveFor(partsOf(id).instanceId, digest))
        yield* gunzippedIfNeedBe(ciphered(counted(blobs.read(blobDigest), onRead), key))
      },
    }),
  ),
  ...buildsOf(template).map(
    (build): Parcel => ({
      digest: build.digest,
      title: `package ${build.id}`,
      tar: (onRead) => tarOf(blobs, build, onRead),
    }),
  ),
]
