import type { BlobHolder } from "../../../domain/blob/holder.ts"
import { type Change, everyRow, type RowOf, type State, type TableName } from "../../../domain/state.ts"

type Row = RowOf<TableName>

/** Which rows refer to each digest, by their table and key. */
export class References {
  private readonly rows = new Map<string, Map<string, readonly [BlobHolder, Row]>>()
  private readonly holders: ReadonlyMap<TableName, BlobHolder>

  constructor(holders: readonly BlobHolder[], state: State) {
    this.holders = new Map(holders.map((holder) => [holder.table, holder]))
    for (const change of everyRow(state, [...this.holders.keys()])) this.follow(change)
  }

  /** `onTurn` hears of each digest that gains its first row, or loses its last. */
  follow({ kind, id, before, after }: Change, onTurn?: (digest: string, isHeld: boolean) => void): void {
    const holder = this.holders.get(kind)
    if (!holder) return
    const digestsOf = (row: Row | undefined): string[] =>
      row ? holder.blobsOf(row).flatMap((blob) => blob?.digest ?? []) : []
    const [name, held] = [`${kind} ${id}`, new Set(digestsOf(after))]
    for (const digest of held) {
      if (!this.has(digest)) onTurn?.(digest, true)
      this.rows.set(digest, (this.rows.get(digest) ?? new Map()).set(name, [holder, after]))
    }
    for (const digest of digestsOf(before)) {
      if (!held.has(digest)) this.rows.get(digest)?.delete(name)
      if (this.rows.get(digest)?.size !== 0) continue
      this.rows.delete(digest)
      onTurn?.(digest, false)
    }
  }

  has(digest: string): boolean {
    return this.rows.has(digest)
  }

  digests(): Iterable<string> {
    return this.rows.keys()
  }

  /** One of the rows that refer to it, for a message. */
  holderOf(digest: string): string | undefined {
    return this.rows.get(digest)?.keys().next().value
  }

  concerns(state: State, digest: string, nodeId: string): boolean {
    return [...(this.rows.get(digest)?.values() ?? [])].some(([holder, row]) => holder.concerns?.(state, row, nodeId))
  }
}
