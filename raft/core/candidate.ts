import { hasMajority, votersOf } from "./membership.ts"
import type { Replica } from "./replica.ts"

/** A pre-vote changes no term. An invited vote is one that the leader asked for. */
export type Ballot = "preVote" | "vote" | "invitedVote"

/** Collects the votes of one term, pre-votes for the next, or both: after a timeout, votes from slow disks count. */
export class Candidate {
  readonly name = "candidate"
  readonly leader = undefined
  readonly hearsLeader = false
  /** Only the candidacy that began a term has these, so that nobody leads a term twice. */
  readonly votes: Set<string> | undefined
  preVotes: Set<string> | undefined
  private readonly replica: Replica
  private readonly invited: boolean
  private ticksLeft: number
  private asked = false

  constructor(replica: Replica, ballot: Ballot) {
    this.replica = replica
    this.invited = ballot === "invitedVote"
    this.ticksLeft = replica.electionTimeout()
    if (ballot === "preVote") this.preVotes = new Set([replica.id])
    else {
      replica.term++
      replica.vote = replica.id
      this.votes = new Set([replica.id])
    }
  }

  get elected(): boolean {
    return this.wins(this.votes)
  }

  get nominated(): boolean {
    return this.wins(this.preVotes)
  }

  /** Time spent waiting for the disk does not count. */
  tick(): void {
    this.asked = false
    if (!this.replica.ballotSynced || --this.ticksLeft > 0) return
    this.preVotes = new Set([this.replica.id])
    this.ticksLeft = this.replica.electionTimeout()
  }

  /** The vote is probably split, and a whole timeout would double the outage. If not, the next pre-vote fails. */
  meetRival(): void {
    const { random, ticks } = this.replica
    if (!this.preVotes) this.ticksLeft = Math.min(this.ticksLeft, 2 + Math.floor(random() * ticks.electionMin))
  }

  flush(): void {
    const { replica, invited, preVotes, votes } = this
    if (this.asked || !replica.ballotSynced) return
    this.asked = true
    const { last } = replica.log
    for (const voter of votersOf(replica.members)) {
      if ((preVotes ?? votes)?.has(voter)) continue
      replica.send(voter, preVotes ? { type: "preVote", last } : { type: "vote", last, invited })
    }
  }

  /** A vote for oneself counts only once synced: forgotten in a crash, it could be cast again for another. */
  private wins(granted: ReadonlySet<string> | undefined): boolean {
    const { ballotSynced, members } = this.replica
    return granted !== undefined && ballotSynced && hasMajority(members, (id) => granted.has(id))
  }
}
