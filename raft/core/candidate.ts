import { hasMajority, votersOf } from "./membership.ts"
import type { Replica } from "./replica.ts"

/** A pre-vote changes no term. An invited vote is one that the leader asked for. */
export type Ballot = "preVote" | "vote" | "invitedVote"

/** Collects one round of pre-votes or votes. */
export class Candidate {
  readonly name = "candidate"
  readonly leader = undefined
  readonly hearsLeader = false
  readonly binding: boolean
  private readonly replica: Replica
  private readonly invited: boolean
  private readonly granted: Set<string>
  private ticksLeft: number
  private asked = false

  constructor(replica: Replica, ballot: Ballot) {
    this.replica = replica
    this.binding = ballot !== "preVote"
    this.invited = ballot === "invitedVote"
    this.granted = new Set([replica.id])
    this.ticksLeft = replica.electionTimeout()
    if (!this.binding) return
    replica.term++
    replica.vote = replica.id
  }

  /** A vote for oneself counts only once synced: forgotten in a crash, it could be cast again for another. */
  private get ready(): boolean {
    return !this.binding || this.replica.ballotSynced
  }

  get won(): boolean {
    return this.ready && hasMajority(this.replica.members, (id) => this.granted.has(id))
  }

  /** Returns whether this round has failed. Time spent waiting for the disk does not count. */
  tick(): boolean {
    this.asked = false
    return this.ready && --this.ticksLeft <= 0
  }

  count(voter: string): void {
    this.granted.add(voter)
  }

  /** The vote is probably split, and a whole timeout would double the outage. If not, the next pre-vote fails. */
  meetRival(): void {
    const { random, ticks } = this.replica
    this.ticksLeft = Math.min(this.ticksLeft, 2 + Math.floor(random() * ticks.electionMin))
  }

  flush(): void {
    if (this.asked || !this.ready) return
    this.asked = true
    const { replica, invited } = this
    const { last } = replica.log
    for (const voter of votersOf(replica.members)) {
      if (this.granted.has(voter)) continue
      replica.send(voter, this.binding ? { type: "vote", last, invited } : { type: "preVote", last })
    }
  }
}
