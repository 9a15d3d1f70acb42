import { MAX_APPEND_BYTES, MAX_UNACKNOWLEDGED_APPENDS, MAX_UNACKNOWLEDGED_BYTES } from "../limits.ts"
import type { LogRecord, Position } from "../record.ts"
import { sizeOf } from "./log.ts"
import type { Accepted, Cargo, Rejected } from "./messages.ts"
import type { Replica } from "./replica.ts"

const ORIGIN: Position = { index: 0, term: 0 }
const AWAITED_TICKS = 2

const lastIndexOf = (cargo: Cargo): number =>
  cargo.kind === "snapshot" ? cargo.checkpoint.index : cargo.previous.index + 1

/** The leader's replication to one other member: it probes for agreement, streams records, or waits for cargo. */
export class Peer {
  readonly id: string
  match = 0
  round = 0
  /** Set while the driver should be shipping it. */
  cargo: Cargo | undefined
  private readonly replica: Replica
  private readonly firstIndex: number
  /** The last record sent, or the one being probed. */
  private sent: number
  private probing = false
  /** The unacknowledged appends, each with the records after one index and through another. */
  private inFlight: { readonly after: number; readonly through: number }[] = []
  private shipped = 0
  private toldCommit = 0
  private pollDue = true
  private silentTicks = Number.POSITIVE_INFINITY
  private awaitedTicks = 0

  /** The log's last record must be one that is new to the peer. */
  constructor(replica: Replica, id: string) {
    this.replica = replica
    this.id = id
    this.firstIndex = replica.log.last.index
    this.sent = this.firstIndex - 1
  }

  get active(): boolean {
    return this.heardWithin(this.replica.ticks.electionMax)
  }

  /** The records after this index are worth keeping for the peer. */
  get needsAfter(): number {
    const { log, ticks } = this.replica
    const index = Math.max(this.match, this.shipped)
    return this.heardWithin(ticks.shipment) && index >= log.base.index ? index : Number.POSITIVE_INFINITY
  }

  /** It has callers of its own, who wait for it to apply what commits. */
  get isAwaited(): boolean {
    return this.awaitedTicks > 0
  }

  /** There is something to send that the peer would answer. */
  get hasQuestion(): boolean {
    return this.pollDue || (this.sent < this.replica.log.last.index && this.mayStream)
  }

  get isOwed(): boolean {
    return this.hasQuestion || this.lacksCommit
  }

  attend(): void {
    this.awaitedTicks = AWAITED_TICKS
  }

  heardWithin(ticks: number): boolean {
    return this.silentTicks <= ticks
  }

  hasReached(index: number): boolean {
    return this.active && this.match >= Math.max(index, this.firstIndex)
  }

  tick(): void {
    this.silentTicks++
    if (this.isAwaited) this.awaitedTicks--
    this.poll()
  }

  poll(): void {
    this.pollDue = true
  }

  accepted({ agreed, synced, round }: Accepted): void {
    this.silentTicks = 0
    this.round = Math.max(this.round, round)
    this.match = Math.max(this.match, synced)
    this.inFlight = this.inFlight.filter(({ through }) => through > this.match)
    if (agreed < (this.cargo ? lastIndexOf(this.cargo) : this.sent)) return
    this.sent = agreed
    this.probing = false
    this.cargo = undefined
  }

  rejected({ index, hint }: Rejected): void {
    // Either late, or from a member that lost synced records. That one must not pass for healthy.
    if (index <= this.match) return
    this.silentTicks = 0
    if (this.cargo || index > this.sent || (this.probing && index !== this.sent)) return
    const { log } = this.replica
    const guess = log.latestWithin(hint)
    if (guess.index > hint.index || guess.term > hint.term) this.ship({ kind: "snapshot", checkpoint: log.checkpoint })
    else this.probe(Math.max(this.match, guess.index))
  }

  /** Delivered or not, the probe finds out. */
  shipmentEnded(): void {
    if (this.cargo) this.probe(lastIndexOf(this.cargo))
  }

  flush(round: number): void {
    const { log } = this.replica
    if (!this.cargo && this.sent < log.base.index) this.probe(log.base.index)
    while (this.mayStream) {
      const records = log.after(this.sent, MAX_APPEND_BYTES)
      const [first] = records
      if (!first) break
      if (sizeOf(first) <= MAX_APPEND_BYTES) this.append(records, round)
      else if (this.match < this.sent) break
      else this.ship({ kind: "record", previous: log.positionAt(this.sent), term: first.term })
    }
    if (this.pollDue || this.lacksCommit) this.append([], round)
  }

  private get lacksCommit(): boolean {
    return !this.probing && Math.min(this.replica.commit, this.sent) > this.toldCommit
  }

  private get mayStream(): boolean {
    if (this.probing || this.cargo || this.inFlight.length >= MAX_UNACKNOWLEDGED_APPENDS) return false
    const from = this.inFlight[0]?.after ?? this.sent
    return this.replica.log.bytesBetween(from, this.sent) < MAX_UNACKNOWLEDGED_BYTES
  }

  private probe(index: number): void {
    this.sent = index
    this.probing = true
    this.cargo = undefined
    this.inFlight = []
    this.poll()
  }

  private ship(cargo: Cargo): void {
    this.cargo = cargo
    if (cargo.kind === "snapshot") this.shipped = cargo.checkpoint.index
  }

  /** An empty append names the last record sent, so a follower that missed any rejects it: no timer is needed. */
  private append(records: readonly LogRecord[], round: number): void {
    const { log, commit } = this.replica
    const previous = this.cargo ? ORIGIN : log.positionAt(this.sent)
    this.replica.send(this.id, { type: "append", previous, records, commit, poll: this.pollDue ? round : undefined })
    this.sent += records.length
    if (records.length > 0) this.inFlight.push({ after: previous.index, through: this.sent })
    this.toldCommit = Math.min(commit, this.sent)
    this.pollDue = false
  }
}
