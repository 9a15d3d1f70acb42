import type { Status } from "../api.ts"
import { MAX_HELD_TAIL_BYTES, TAIL_BYTES } from "../limits.ts"
import type { Checkpoint, Position } from "../record.ts"
import { Candidate } from "./candidate.ts"
import { Follower } from "./follower.ts"
import { Leader } from "./leader.ts"
import { isSoleVoter } from "./membership.ts"
import type { Message, Outgoing } from "./messages.ts"
import type { Peer } from "./peer.ts"
import type { Replica } from "./replica.ts"

/** One member without its I/O: ticks and messages go in, and `flush` gives what to send. Terms and roles live here. */
export class Core {
  readonly replica: Replica
  role: Follower | Candidate | Leader
  /** While these last, nobody's silence is held against them. */
  private excusedTicks = 0

  constructor(replica: Replica) {
    this.replica = replica
    this.role = new Follower(replica)
  }

  get leading(): boolean {
    return this.role.name === "leader" && this.role.leading
  }

  /** Nobody else can have been elected, so the commit index needs no confirming. */
  get leadsAlone(): boolean {
    const { role, replica } = this
    return role.name === "leader" && role.committedOwnTerm && isSoleVoter(replica.members, replica.id)
  }

  get peers(): Peer[] {
    return this.role.name === "leader" ? [...this.role.peers.values()] : []
  }

  status(): Status {
    const { role, leading } = this
    const { id, term, commit, applied, members, log } = this.replica
    return {
      id,
      role: role.name,
      term,
      leader: role.leader,
      leading,
      commit,
      applied,
      lastIndex: log.last.index,
      snapshotIndex: log.checkpoint.index,
      members,
      peers: role.name === "leader" ? role.peerStatuses : [],
    }
  }

  tick(): void {
    const { role, replica } = this
    replica.tick()
    const isExcused = this.excusedTicks > 0
    if (isExcused) this.excusedTicks--
    if (role.name === "candidate") role.tick()
    else if (role.name === "follower" ? !isExcused && role.tick() : role.tick() && !isExcused) {
      if (role.name === "follower" && this.fitToStand) this.role = new Candidate(replica, "preVote")
      else this.follow()
    }
    this.trim()
  }

  /** Only delays elections, so it cannot cost safety. */
  excuse(ticks: number): void {
    this.excusedTicks = Math.max(this.excusedTicks, ticks)
    for (const peer of this.peers) this.replica.send(peer.id, { type: "excuse", ticks })
  }

  /** Takes note of this member's own snapshot, unless the leader's has overtaken it. */
  compact(checkpoint: Checkpoint): void {
    const { log, commit } = this.replica
    if (checkpoint.index > log.checkpoint.index) log.adopt(checkpoint, commit)
    this.trim()
  }

  receive(from: string, term: number, message: Message): void {
    const { replica } = this
    if (term < replica.term) {
      // Without this, a member whose term ran ahead could never follow again.
      if (message.type === "append" || message.type === "preVote") replica.send(from, { type: "outdated" })
      return
    }
    if (message.type === "preVote") {
      // While a vote is being synced, its election is not over.
      if (!this.role.hearsLeader && replica.ballotSynced) this.answerPreVote(from, term, message.last)
      return
    }
    // One member that has lost the leader must not take it from those that have not.
    if (message.type === "vote" && !message.invited && this.role.hearsLeader) return
    if (term > replica.term) {
      replica.term = term
      replica.vote = undefined
      this.role = new Follower(replica)
    }
    this.dispatch(from, message)
  }

  flush(): Outgoing[] {
    const { replica } = this
    if (this.role.name === "follower" && isSoleVoter(replica.members, replica.id)) {
      this.role = new Candidate(replica, "vote")
    }
    if (this.role.name === "candidate" && this.role.elected) this.role = new Leader(replica)
    if (this.role.name === "candidate" && this.role.nominated) this.role = new Candidate(replica, "vote")
    this.role.flush()
    if (this.role.name === "leader" && this.role.retired) this.follow()
    return replica.outbox.splice(0)
  }

  private answerPreVote(candidate: string, term: number, last: Position): void {
    const { role, replica } = this
    if (this.isUpToDate(last)) replica.send(candidate, { type: "preVoteGranted" }, term)
    // The candidate counts this learner as a voter, by a promotion that never committed. It cannot win without this
    // vote, and may refuse its own to every other voter. Then only the learner's longer log can end the election.
    else if (role.name === "follower" && !replica.mayStand && !replica.diskHangs) {
      this.role = new Candidate(replica, "preVote")
    }
  }

  private dispatch(from: string, message: Message): void {
    const { role, replica } = this
    switch (message.type) {
      case "append":
        this.follow().append(from, message)
        break
      case "snapshot":
        this.follow().install(from, message.checkpoint)
        break
      case "accepted":
        if (role.name === "leader") role.peers.get(from)?.accepted(message)
        break
      case "rejected":
        if (role.name === "leader") role.peers.get(from)?.rejected(message)
        break
      case "read":
        if (role.name === "leader") role.read(from, message.id)
        break
      case "vote":
        // Learners vote too: one may have been promoted without having heard of it.
        if ((replica.vote ?? from) === from && this.isUpToDate(message.last)) this.follow().grantVote(from)
        else if (role.name === "candidate") role.meetRival()
        break
      case "preVoteGranted":
        if (role.name === "candidate") role.preVotes?.add(from)
        break
      case "voteGranted":
        if (role.name === "candidate") role.votes?.add(from)
        break
      case "excuse":
        if (role.leader === from) this.excuse(message.ticks)
        break
      case "takeOver":
        if (this.fitToStand) this.role = new Candidate(replica, "invitedVote")
        break
    }
  }

  /** With a hung disk it could not win, and its raised term would depose whoever did. */
  private get fitToStand(): boolean {
    return this.replica.mayStand && !this.replica.diskHangs
  }

  private trim(): void {
    const { log, applied } = this.replica
    log.trim(Math.min(applied, ...this.peers.map((peer) => peer.needsAfter)), TAIL_BYTES)
    log.trim(applied, MAX_HELD_TAIL_BYTES)
  }

  private follow(): Follower {
    if (this.role.name !== "follower") this.role = new Follower(this.replica)
    return this.role
  }

  private isUpToDate(candidate: Position): boolean {
    const { last } = this.replica.log
    return candidate.term > last.term || (candidate.term === last.term && candidate.index >= last.index)
  }
}
