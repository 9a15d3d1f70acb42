import type { Envelope } from "../core/envelope.ts"
import { sortable, Table } from "../core/table.ts"
import type { Header } from "./header-spec.ts"

/** How long an upload may stand still and yet be resumed. */
const UPLOAD_PATIENCE_MS = 24 * 3_600_000

export interface Contents {
  /** Of the upload that brought them. */
  readonly id: string
  readonly header: Header
  /** The archive's pieces, each a blob, by digest. */
  readonly chunks: readonly string[]
}

export interface Upload extends Contents {
  /** The places of the chunks that are on a majority of the servers. The other digests are only the sender's word. */
  readonly received: readonly number[]
}

export interface Extent {
  readonly files: number
  readonly unpackedSize: number
}

/** One version for one platform, named `NAME_VERSION_OS_ARCH`. What is stored stays until its successor is verified. */
export type Package = Envelope &
  (
    | { readonly stored: Contents & Extent; readonly upload?: Upload }
    | { readonly stored?: undefined; readonly upload: Upload }
  )

export type PackageEvent = { name: string } & (
  | ({ type: "PackageUploadStarted"; uploadId: string } & Omit<Contents, "id">)
  | { type: "PackageChunkReceived"; index: number }
  | { type: "PackageUploadFailed"; message: string }
  | ({ type: "PackagePushed" } & Extent)
  | { type: "PackageDeleted" }
)

export const headerOf = (row: Package): Header => (row.stored ? row.stored.header : row.upload.header)

export const missingOf = ({ chunks, received }: Upload): number[] =>
  [...chunks.keys()].filter((index) => !received.includes(index))

export const expiryOf = ({ upload, updatedAt }: Package): number | undefined => upload && updatedAt + UPLOAD_PATIENCE_MS

export const packages = Table.empty({
  key: (row: Package) => row.name,
  indexes: {
    stored: ({ stored }) => stored?.header.metadata.name,
    expiry: (row) => row.upload && sortable(expiryOf(row) ?? 0),
  },
})
