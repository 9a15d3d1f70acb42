import type { PeerStatus } from "../api.ts"
import { MAX_READ_BATCHES } from "../limits.ts"
import type { Member, Position, RecordBody } from "../record.ts"
import { hasMajority, isVoter, reachedByMajority } from "./membership.ts"
import { Peer } from "./peer.ts"
import type { Replica } from "./replica.ts"
import { Thrift } from "./thrift.ts"

interface PendingRead {
  readonly from: string
  readonly id: number
  /** The first round to start after the read arrived. Answers to an earlier one prove nothing about it. */
  readonly round: number
}

export class Leader {
  readonly name = "leader"
  readonly hearsLeader = true
  readonly leader: string
  readonly peers = new Map<string, Peer>()
  readonly thrift = new Thrift()
  handover: { readonly to: Peer; ticksLeft: number; invited: boolean } | undefined
  private readonly replica: Replica
  /** The record to apply before taking proposals. */
  private barrier = 0
  private ageTicks = 0
  private round = 0
  private reads: PendingRead[] = []
  /** The commit index at the last two ticks. Under load even a healthy peer is behind the current one. */
  private recentCommits: readonly [number, number]

  constructor(replica: Replica) {
    this.replica = replica
    this.leader = replica.id
    this.recentCommits = [replica.commit, replica.commit]
    this.raiseBarrier()
    this.reconcilePeers()
  }

  get leading(): boolean {
    const { applied, members, id } = this.replica
    return applied >= this.barrier && !this.handover && isVoter(members, id)
  }

  /** Until then the commit index may be behind, and an earlier leader's change of members may be lurking. */
  get committedOwnTerm(): boolean {
    const { log, commit, term } = this.replica
    return log.has({ index: commit, term })
  }

  /** No voter, but elected to pass its log on, and done. */
  get retired(): boolean {
    return !this.replica.mayStand && this.committedOwnTerm
  }

  get peerStatuses(): PeerStatus[] {
    return [...this.peers.values()].map(({ id, match, active }) => ({ id, match, active, caughtUp: this.caughtUp(id) }))
  }

  /** The active voter with the longest log. */
  get successor(): Peer | undefined {
    const able = [...this.peers.values()].filter((peer) => peer.active && isVoter(this.replica.members, peer.id))
    return able.sort((a, b) => b.match - a.match)[0]
  }

  caughtUp(id: string): boolean {
    return this.peers.get(id)?.hasReached(this.recentCommits[0]) ?? false
  }

  hearsMajority(members: readonly Member[], withinTicks: number): boolean {
    return hasMajority(members, (id) => id === this.leader || (this.peers.get(id)?.heardWithin(withinTicks) ?? false))
  }

  /** Returns whether to resign for want of a majority. */
  tick(): boolean {
    const { members, commit, ticks } = this.replica
    this.recentCommits = [this.recentCommits[1], commit]
    this.thrift.tick()
    for (const peer of this.peers.values()) peer.tick()
    if (this.handover) {
      this.handover.invited = false
      if (--this.handover.ticksLeft <= 0) this.resume()
    } else if (this.replica.diskHangs) this.yieldToFasterDisk()
    const patience = 2 * ticks.electionMax
    return ++this.ageTicks > patience && !this.hearsMajority(members, patience)
  }

  append(body: RecordBody): Position {
    const { log, term } = this.replica
    const position = { index: log.last.index + 1, term }
    log.append({ ...position, ...body })
    this.thrift.count()
    if (body.kind === "members") this.reconcilePeers()
    return position
  }

  handOver(to: Peer): void {
    this.handover = { to, ticksLeft: 2 * this.replica.ticks.electionMax, invited: false }
  }

  /** A read that does not fit is asked again by its member. */
  read(from: string, id: number): void {
    this.peers.get(from)?.attend()
    if (this.reads.length < MAX_READ_BATCHES) this.reads.push({ from, id, round: this.round + 1 })
  }

  flush(): void {
    const { replica } = this
    const changing = replica.log.membership.index > replica.commit
    this.advanceCommit()
    if ((this.reads.at(-1)?.round ?? 0) > this.round) this.startRound()
    if (changing || this.handover) this.thrift.release()
    this.thrift.flush([...this.peers.values()], replica.members, this.round)
    // After the flush, so that a removed member is told of the commit.
    if (changing) this.reconcilePeers()
    this.confirmReads()
    this.inviteSuccessor()
  }

  /** If no voter has synced more, the others' disks are no better, and the lead would only go round. */
  private yieldToFasterDisk(): void {
    const { successor } = this
    if (successor && successor.match > this.replica.log.synced) this.handOver(successor)
  }

  private raiseBarrier(): void {
    this.barrier = this.append({ kind: "empty" }).index
  }

  /** Gives up a handover. The barrier makes that look like a new election to the machine. */
  private resume(): void {
    this.handover = undefined
    this.raiseBarrier()
  }

  private reconcilePeers(): void {
    const { replica, peers } = this
    const ids = new Set([...replica.members, ...replica.formerMembers].map((member) => member.id))
    ids.delete(replica.id)
    for (const id of peers.keys()) if (!ids.has(id)) peers.delete(id)
    for (const id of ids) if (!peers.has(id)) peers.set(id, new Peer(replica, id))
  }

  private advanceCommit(): void {
    const { replica } = this
    const { log, members, term } = replica
    const index = reachedByMajority(members, (id) =>
      id === replica.id ? log.synced : (this.peers.get(id)?.match ?? 0),
    )
    // A record of an earlier term can be on a majority and still be overwritten, so it commits only under a later one.
    if (index > replica.commit && log.has({ index, term })) replica.commit = index
  }

  private startRound(): void {
    this.round++
    this.thrift.count()
    for (const peer of this.peers.values()) if (peer.active && isVoter(this.replica.members, peer.id)) peer.poll()
  }

  private confirmReads(): void {
    if (this.reads.length === 0 || !this.committedOwnTerm) return
    const { replica } = this
    const roundOn = (id: string): number => (id === replica.id ? this.round : (this.peers.get(id)?.round ?? 0))
    const confirmed = reachedByMajority(replica.members, roundOn)
    for (const { from, id, round } of this.reads) {
      if (round <= confirmed) replica.send(from, { type: "readConfirmed", id, index: replica.commit })
    }
    this.reads = this.reads.filter(({ round }) => round > confirmed)
  }

  /** Waits for every proposal to commit, so that the handover leaves no proposer in doubt. */
  private inviteSuccessor(): void {
    const { handover, replica } = this
    if (!handover || handover.invited || Math.min(handover.to.match, replica.commit) < replica.log.last.index) return
    replica.send(handover.to.id, { type: "takeOver" })
    handover.invited = true
  }
}
