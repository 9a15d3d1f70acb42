import { BUSY_EXCHANGES_PER_TICK } from "../limits.ts"
import type { Member } from "../record.ts"
import { isVoter, votersOf } from "./membership.ts"
import type { Peer } from "./peer.ts"

/**
 * Spares a busy leader the messages that nobody waits for. Records and polls go at once to just enough voters for a
 * majority, and all else gathers until the next `release`. That only delays messages, so it cannot cost safety.
 */
export class Thrift {
  /** Some peer is owed a message. */
  isHolding = false
  private isReleased = false
  private exchanges = 0
  private wasBusy = false

  tick(): void {
    this.wasBusy = this.exchanges >= BUSY_EXCHANGES_PER_TICK
    this.exchanges = 0
    this.release()
  }

  /** Notes a record or a round of reads. */
  count(): void {
    this.exchanges++
  }

  release(): void {
    this.isReleased = true
  }

  flush(peers: readonly Peer[], members: readonly Member[], round: number): void {
    const needed = this.wasBusy && !this.isReleased ? quickestMajority(peers, members) : undefined
    for (const peer of peers)
      if (!needed || peer.isAwaited || (needed.includes(peer) && peer.hasQuestion)) peer.flush(round)
    this.isHolding = needed !== undefined && peers.some((peer) => peer.isOwed)
    this.isReleased = false
  }
}

/** Whoever answered last time is ahead, so a voter that stalls loses its place at the first release. */
const quickestMajority = (peers: readonly Peer[], members: readonly Member[]): Peer[] =>
  peers
    .filter((peer) => peer.active && isVoter(members, peer.id))
    .sort((a, b) => b.match - a.match || b.round - a.round)
    .slice(0, votersOf(members).length >> 1)
