import type { Checkpoint, LogRecord, Member, Position } from "../record.ts"

/** Covers a record's framing on the wire and its objects in memory. */
const RECORD_OVERHEAD_BYTES = 256

export const sizeOf = (record: LogRecord): number =>
  RECORD_OVERHEAD_BYTES + (record.kind === "data" ? record.data.length : 0)

export const positionOf = ({ index, term }: Position): Position => ({ index, term })

/** The records in memory: all after the checkpoint, and a tail before it. */
export class Log {
  checkpoint: Checkpoint
  /** The disk holds the same records up to here. */
  synced: number
  /** What `synced` becomes when the write in flight completes. */
  written: number
  /** The position just before the first record. */
  private start: Position
  private records: LogRecord[] = []
  /** Running totals of record sizes: one for the start, then one per record. */
  private totals = [0]
  /** Changes of membership after the checkpoint. */
  private memberships: Checkpoint[] = []

  constructor(checkpoint: Checkpoint, records: readonly LogRecord[]) {
    this.checkpoint = checkpoint
    this.start = positionOf(checkpoint)
    for (const record of records) this.append(record)
    this.synced = this.written = this.last.index
  }

  get base(): Position {
    return this.start
  }

  get last(): Position {
    return positionOf(this.records.at(-1) ?? this.start)
  }

  /** A membership is in force from the moment it is appended, and until it is truncated. */
  get membership(): Checkpoint {
    return this.memberships.at(-1) ?? this.checkpoint
  }

  membersAt(index: number): readonly Member[] {
    return (this.memberships.findLast((change) => change.index <= index) ?? this.checkpoint).members
  }

  at(index: number): LogRecord | undefined {
    return this.records[index - this.start.index - 1]
  }

  positionAt(index: number): Position {
    const position = index === this.start.index ? this.start : this.at(index)
    if (!position) throw new RangeError(`Record ${index} is not in the log`)
    return positionOf(position)
  }

  has({ index, term }: Position): boolean {
    return (index === this.start.index ? this.start : this.at(index))?.term === term
  }

  /** The latest position with neither a higher index nor a higher term, or else the base. */
  latestWithin(limit: Position): Position {
    let index = Math.max(this.start.index, Math.min(limit.index, this.last.index))
    while ((this.at(index)?.term ?? 0) > limit.term) index--
    return this.positionAt(index)
  }

  bytesBetween(after: number, through: number): number {
    const total = (index: number): number => this.totals[Math.max(0, index - this.start.index)] ?? 0
    return total(through) - total(after)
  }

  /** As many records as fit, but always one if there is any. */
  after(index: number, maxBytes: number): LogRecord[] {
    let end = index + 1
    while (this.at(end + 1) && this.bytesBetween(index, end + 1) <= maxBytes) end++
    return this.records.slice(index - this.start.index, end - this.start.index)
  }

  append(record: LogRecord): void {
    if (record.index !== this.last.index + 1) throw new RangeError(`Record ${record.index} would leave a gap`)
    this.records.push(record)
    this.totals.push((this.totals.at(-1) ?? 0) + sizeOf(record))
    if (record.kind === "members") this.memberships.push(record)
  }

  truncateAfter(index: number): void {
    this.records.length = index - this.start.index
    this.totals.length = this.records.length + 1
    this.memberships = this.memberships.filter((change) => change.index <= index)
    // Lowering `written` keeps a write in flight from vouching for the records that replace its own.
    this.written = Math.min(this.written, index)
    this.synced = Math.min(this.synced, index)
  }

  /** Adopts a snapshot. One that this log does not lead up to replaces it, and only `commit` stays known as synced. */
  adopt(checkpoint: Checkpoint, commit: number): void {
    if (!this.has(checkpoint)) {
      this.truncateAfter(commit)
      this.start = positionOf(checkpoint)
      this.records = []
      this.totals = [0]
    }
    this.checkpoint = checkpoint
    this.memberships = this.memberships.filter((change) => change.index > checkpoint.index)
  }

  /** Forgets records up to `through`, as far as that leaves at least `spareBytes` behind the checkpoint. */
  trim(through: number, spareBytes: number): void {
    const limit = Math.min(through, this.checkpoint.index)
    let index = this.start.index
    while (index < limit && this.bytesBetween(index + 1, this.checkpoint.index) >= spareBytes) index++
    const count = index - this.start.index
    this.start = this.positionAt(index)
    this.records.splice(0, count)
    this.totals.splice(0, count)
  }
}
