import { MAX_BACKLOG_BYTES } from "../limits.ts"
import type { Checkpoint } from "../record.ts"
import type { Append } from "./messages.ts"
import type { Replica } from "./replica.ts"

/** Follows one term's leader, or waits for one. Learners are followers too. */
export class Follower {
  readonly name = "follower"
  leader: string | undefined
  private readonly replica: Replica
  private readonly timeout: number
  private silentTicks = 0
  private agreed = 0
  private acknowledged = 0
  private round = 0
  private polled = false
  private owedVote: string | undefined

  constructor(replica: Replica) {
    this.replica = replica
    this.timeout = replica.electionTimeout()
  }

  get hearsLeader(): boolean {
    return this.leader !== undefined && this.silentTicks < this.replica.ticks.electionMin
  }

  /** Returns whether it is time for an election. */
  tick(): boolean {
    if (this.owedVote !== undefined || ++this.silentTicks < this.timeout) return false
    this.leader = undefined
    return true
  }

  heardFrom(leader: string): void {
    this.leader = leader
    this.silentTicks = 0
  }

  grantVote(candidate: string): void {
    this.replica.vote = this.owedVote = candidate
    this.silentTicks = 0
  }

  append(leader: string, { previous, records, commit, poll }: Append): void {
    const { replica } = this
    const { log } = replica
    this.heardFrom(leader)
    // Committed records agree with every later leader, so they need no check, and may be gone from memory.
    if (previous.index > replica.commit && !log.has(previous)) {
      replica.send(leader, { type: "rejected", index: previous.index, hint: log.latestWithin(previous) })
      return
    }
    for (const record of records) {
      if (record.index <= replica.commit || log.has(record)) continue
      if (record.index <= log.last.index) log.truncateAfter(record.index - 1)
      log.append(record)
    }
    this.agreed = Math.max(this.agreed, replica.commit, previous.index + records.length)
    replica.commit = Math.max(replica.commit, Math.min(commit, this.agreed))
    if (poll === undefined) return
    this.polled = true
    this.round = Math.max(this.round, poll)
  }

  install(leader: string, checkpoint: Checkpoint): void {
    const { replica } = this
    this.heardFrom(leader)
    if (checkpoint.index <= replica.commit) return
    // A log that reaches the checkpoint is kept: its later records may have been acknowledged.
    if (!replica.log.has(checkpoint)) replica.log.adopt(checkpoint, replica.commit)
    replica.commit = checkpoint.index
    this.agreed = Math.max(this.agreed, checkpoint.index)
  }

  /** Promises are made here alone, from what is on disk now, so none can run ahead of a write. */
  flush(): void {
    const { replica, leader, agreed, round } = this
    if (this.owedVote !== undefined && replica.ballotSynced) {
      replica.send(this.owedVote, { type: "voteGranted" })
      this.owedVote = undefined
    }
    const swamped = replica.log.bytesBetween(replica.applied, replica.commit) > MAX_BACKLOG_BYTES
    const synced = swamped ? this.acknowledged : Math.min(agreed, replica.log.synced)
    if (leader === undefined || !(this.polled || synced > this.acknowledged)) return
    replica.send(leader, { type: "accepted", agreed, synced, round })
    this.acknowledged = synced
    this.polled = false
  }
}
