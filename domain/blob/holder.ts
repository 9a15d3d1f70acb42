import type { RowOf, State, TableName } from "../state.ts"
import type { BlobRef } from "./model.ts"

/** Declares that a table's rows refer to blobs. Those are repaired and backed up, and all others are collected. */
export interface BlobHolder<Name extends TableName = TableName> {
  readonly table: Name
  blobsOf(row: RowOf<Name>): readonly (BlobRef | undefined)[]
  /** Whether this agent may read the row's blobs. Left out, only servers may. */
  concerns?(state: State, row: RowOf<Name>, nodeId: string): boolean
}
