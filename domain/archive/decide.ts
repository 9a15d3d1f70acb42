import { right } from "../access/rights.ts"
import type { BlobHolder } from "../blob/holder.ts"
import { Digest } from "../blob/model.ts"
import { Name } from "../core/fields.ts"
import { accept, decider } from "../decider.ts"
import type { TemplateSpec } from "../instance/template.ts"
import type { State } from "../state.ts"
import { Archive as SealedBlob } from "../volume/model.ts"
import { archiveKey } from "./model.ts"

export const archivesOf = ({ volumes = [] }: TemplateSpec): string[] => volumes.flatMap(({ archive }) => archive ?? [])

export const mayMountArchive = (state: State, namespace: string, digest: string): boolean =>
  state.archives.get(archiveKey(namespace, digest)) !== undefined

export const rightToUpload = (namespace: string): ReturnType<typeof right> => right("create", "volumes", namespace)

export const UploadArchive = decider(
  "UploadArchive",
  { namespace: Name, digest: Digest, blob: SealedBlob },
  {
    from: (_, { namespace }) => [rightToUpload(namespace)],
    isRouted: true,
    decide(state, { namespace, digest, blob }) {
      // A node may be reading the copy that is there.
      const earlier = state.archives.get(archiveKey(namespace, digest))
      return accept({ type: "ArchiveUploaded", namespace, digest, blob: earlier?.blob ?? blob })
    },
  },
)

export const ForgetArchive = decider(
  "ForgetArchive",
  { namespace: Name, digest: Digest },
  { from: "system", decide: (_, { namespace, digest }) => accept({ type: "ArchiveForgotten", namespace, digest }) },
)

export const archiveDeciders = [UploadArchive, ForgetArchive]

export const archiveBlobs: BlobHolder<"archives"> = {
  table: "archives",
  blobsOf: ({ blob }) => [blob],
  concerns: (state, { namespace, digest }, nodeId) =>
    state.instances
      .within("node", nodeId)
      .some((one) => one.namespace === namespace && archivesOf(one.template).includes(digest)),
}
