import type { Timing } from "../api.ts"
import { MAX_WRITE_BYTES, SHIPMENT_PATIENCE_MS, WRITE_PATIENCE_MS } from "../limits.ts"
import type { Member } from "../record.ts"
import type { Batch, Head } from "../store.ts"
import { Log } from "./log.ts"
import { isVoter } from "./membership.ts"
import type { Message, Outgoing } from "./messages.ts"

/** The core's only unit of time is the tick, which lasts one heartbeat. */
export interface Ticks {
  readonly electionMin: number
  readonly electionMax: number
  readonly read: number
  readonly shipment: number
  readonly write: number
}

export function inTicks({ heartbeatMs, electionMinMs, electionMaxMs, readTimeoutMs }: Timing): Ticks {
  const ticks = (ms: number): number => Math.ceil(ms / heartbeatMs)
  return {
    electionMin: ticks(electionMinMs),
    electionMax: ticks(electionMaxMs),
    read: ticks(readTimeoutMs),
    shipment: ticks(SHIPMENT_PATIENCE_MS),
    write: ticks(WRITE_PATIENCE_MS),
  }
}

/** What a member knows in every role, and how much of it is on disk. */
export class Replica {
  readonly id: string
  readonly epoch: string
  readonly ticks: Ticks
  readonly random: () => number
  readonly log: Log
  readonly outbox: Outgoing[] = []
  term: number
  vote: string | undefined
  commit: number
  applied = 0
  saved: Head
  /** The age of the write in flight, if there is one. */
  private writeTicks: number | undefined

  constructor(id: string, { head, records }: Batch, ticks: Ticks, random: () => number) {
    this.id = id
    this.epoch = head.epoch
    this.ticks = ticks
    this.random = random
    this.log = new Log(head.checkpoint, records)
    this.term = head.term
    this.vote = head.vote
    this.commit = head.commit
    this.saved = head
  }

  get members(): readonly Member[] {
    return this.log.membership.members
  }

  /** While a change is uncommitted, the members before it. */
  get formerMembers(): readonly Member[] {
    const { index } = this.log.membership
    return index > this.commit ? this.log.membersAt(index - 1) : []
  }

  /** A voter that alone holds its own removal has the longest log, so nobody else could win without it standing. */
  get mayStand(): boolean {
    return isVoter(this.members, this.id) || isVoter(this.formerMembers, this.id)
  }

  get ballotSynced(): boolean {
    return this.saved.term === this.term && this.saved.vote === this.vote
  }

  get unsaved(): boolean {
    const { log, saved } = this
    return !this.ballotSynced || log.synced < log.last.index || saved.checkpoint.index < log.checkpoint.index
  }

  get writing(): boolean {
    return this.writeTicks !== undefined
  }

  get diskHangs(): boolean {
    return (this.writeTicks ?? 0) > this.ticks.write
  }

  tick(): void {
    if (this.writeTicks !== undefined) this.writeTicks++
  }

  send(to: string, message: Message, term = this.term): void {
    this.outbox.push({ to, term, message })
  }

  electionTimeout(): number {
    const { electionMin, electionMax } = this.ticks
    return electionMin + 1 + Math.floor(this.random() * (electionMax - electionMin))
  }

  beginWrite(): Batch {
    const { epoch, term, vote, log } = this
    const { checkpoint } = log
    const from = Math.max(log.synced, checkpoint.index)
    const records = log.after(from, MAX_WRITE_BYTES)
    const lastIndex = from + records.length
    log.written = lastIndex
    this.writeTicks = 0
    return { head: { epoch, term, vote, commit: Math.min(this.commit, lastIndex), checkpoint, lastIndex }, records }
  }

  finishWrite({ head }: Batch): void {
    this.writeTicks = undefined
    this.saved = head
    this.log.synced = this.log.written
  }
}
