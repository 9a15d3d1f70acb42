import { Table } from "../core/table.ts"
import type { Archive as SealedBlob } from "../volume/model.ts"

export const MAX_ARCHIVE_BYTES = 256 * 2 ** 20

/** A tar file that was uploaded to a namespace. This row, and not knowing the digest, lets a template there mount it. */
export interface Archive {
  readonly namespace: string
  /** Of the file as it was uploaded. The blob has that of the encrypted bytes. */
  readonly digest: string
  readonly blob: SealedBlob
  readonly uploadedAt: number
}

export type ArchiveEvent =
  | { type: "ArchiveUploaded"; namespace: string; digest: string; blob: SealedBlob }
  | { type: "ArchiveForgotten"; namespace: string; digest: string }

export const archiveKey = (namespace: string, digest: string): string => `${namespace}/${digest}`

export const archives = Table.empty<Archive>({ key: ({ namespace, digest }) => archiveKey(namespace, digest) })
