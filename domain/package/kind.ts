import { isoTime } from "../core/envelope.ts"
import type { Kind } from "../kind.ts"
import { DeletePackage } from "./decide.ts"
import { chunkSizeOf, type Metadata, type Release } from "./header-spec.ts"
import { type Extent, headerOf, type Package } from "./model.ts"

export interface PackageView extends Omit<Metadata, "name">, Release, Partial<Extent> {
  readonly id: string
  /** `NAME_VERSION_OS_ARCH`. */
  readonly name: string
  readonly package: string
  readonly generation: number
  readonly status: "Ready" | "Uploading"
  /** In bytes. */
  readonly upload?: { readonly received: number; readonly size: number }
  readonly createdAt: string
  readonly updatedAt: string
}

export function viewPackage(row: Package): PackageView {
  const { id, name, generation, stored, upload } = row
  const { metadata, release } = headerOf(row)
  return {
    id,
    ...metadata,
    name,
    package: metadata.name,
    generation,
    ...release,
    files: stored?.files,
    unpackedSize: stored?.unpackedSize,
    status: stored ? "Ready" : "Uploading",
    upload: upload && {
      received: upload.received.reduce((sum, index) => sum + chunkSizeOf(upload.header, index), 0),
      size: upload.header.release.size,
    },
    createdAt: isoTime(row.createdAt),
    updatedAt: isoTime(row.updatedAt),
  }
}

export const packageKind: Kind<Package, PackageView> = {
  name: "package",
  plural: "packages",
  aliases: ["pkg"],
  namespaced: false,
  table: "packages",
  find: (state, { name }) => state.packages.get(name),
  list: (state, _, from) => state.packages.values("", from?.name),
  view: (_, row) => viewPackage(row),
  hasEnded: ({ stored }) => stored === undefined,
  deletion: DeletePackage.type,
}
