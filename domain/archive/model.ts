import type { BlobRef } from "../blob/model.ts"
import { Table } from "../core/table.ts"

export const MAX_ARCHIVE_BYTES = 256 * 2 ** 20

/** A tar file that was uploaded to a namespace. This row, and not knowing the digest, lets a template there mount it. */
export interface Archive {
  readonly namespace: string
  readonly blob: BlobRef
  readonly uploadedAt: number
}

export type ArchiveEvent =
  | { type: "ArchiveUploaded"; namespace: string; blob: BlobRef }
  | { type: "ArchiveForgotten"; namespace: string; digest: string }

export const archiveKey = (namespace: string, digest: string): string => `${namespace}/${digest}`

export const archives = Table.empty<Archive>({ key: ({ namespace, blob }) => archiveKey(namespace, blob.digest) })
