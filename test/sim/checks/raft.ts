import { isDeepStrictEqual } from "node:util"

const nameOf = ({ index, term }) => `record ${index} of term ${term}`
const isBehindOrEqual = (a, b) => a.term < b.term || (a.term === b.term && a.index <= b.index)

/** Learners are in brackets. */
export const listOf = (members) => members.map(({ id, role }) => (role === "voter" ? id : `(${id})`)).join(" ")

/** Written apart from Raft's own, so that a mistake there is not repeated here. */
export function isMajority(members, holds) {
  const voters = members.filter(({ role }) => role === "voter")
  return voters.filter(({ id }) => holds(id)).length > voters.length / 2
}

/** Raft's safety, judged from disks and statuses. It asks what would survive if every server crashed now. */
export class RaftCheck {
  leaders = new Map()
  /** By member id, with those that were replaced. */
  disks = new Map()
  committed = { index: 0, term: 0 }
  members = []
  #committedInTerm = 0
  /** Every record that reached a disk, with the term of the one before it. */
  #written = new Map()

  constructor(world, onCommit) {
    this.world = world
    this.onCommit = onCommit
  }

  written(disk, before) {
    const { world } = this
    const { head, records } = disk.log
    this.disks.set(disk.memberId, disk)
    if (head.checkpoint.index > before?.head.lastIndex) world.count("snapshot installed")
    if (before?.records.some((record) => !disk.holds(record))) world.count("log truncated")
    const old = new Set(before?.records)
    for (const record of records.filter((one) => !old.has(one))) {
      const seen = { record, previousTerm: disk.termAt(record.index - 1) }
      const first = this.#written.get(nameOf(record))
      if (!first) this.#written.set(nameOf(record), seen)
      else if (!isSame(first, seen)) world.fail("log matching", `${disk.memberId} has another ${nameOf(record)}`)
    }
    if (!before && head.commit > 0) this.#commitThrough(disk.last)
  }

  observe(status, disk) {
    const { id, term, role, commit } = status
    if (role === "leader" && this.leaders.get(term) !== id) this.#elected(status, disk)
    if (commit <= this.committed.index) return
    if (this.leaders.get(term) !== id)
      return this.world.fail("state machine safety", `${id} commits record ${commit}, which no leader has`)
    // What a leader has yet to write is of its own term.
    const position = { index: commit, term: disk.termAt(commit) ?? term }
    this.#checkDurable(status, position)
    this.#committedInTerm = Math.max(this.#committedInTerm, term)
    if (!this.world.failure) this.#commitThrough(position)
  }

  #elected({ id, term, members }, disk) {
    const { world, leaders, committed } = this
    world.note(`${id} leads term ${term}`)
    if (leaders.has(term)) world.fail("election safety", `${id} and ${leaders.get(term)} both lead term ${term}`)
    leaders.set(term, id)
    const isBound = (voter) => {
      const head = this.disks.get(voter)?.log.head
      return head?.term > term || (head?.term === term && head.vote === id)
    }
    if (!isMajority(members, isBound))
      world.fail("election safety", `${id} leads term ${term} on votes that a crash would free`)
    if (term > this.#committedInTerm && !disk.holds(committed))
      world.fail("leader completeness", `${id} leads term ${term} without the committed ${nameOf(committed)}`)
  }

  #checkDurable({ id, members }, position) {
    const { world, disks } = this
    if (!isMajority(members, (voter) => disks.get(voter)?.holds(position)))
      world.fail("durability", `${id} commits ${nameOf(position)}, which no majority has synced`)
    for (const rival of disks.values()) {
      const wouldVote = (voter) => !disks.has(voter) || isBehindOrEqual(disks.get(voter).last, rival.last)
      if (!rival.holds(position) && isMajority(rival.membership.members, wouldVote))
        world.fail(
          "leader completeness",
          `${id} commits ${nameOf(position)}, and ${rival.memberId} could win without it`,
        )
    }
  }

  #commitThrough(position) {
    const records = []
    let { index, term } = position
    for (; index > this.committed.index; index--) {
      const { record, previousTerm } = this.#written.get(nameOf({ index, term }))
      records.unshift(record)
      term = previousTerm
    }
    if (term !== this.committed.term)
      return this.world.fail("state machine safety", `${nameOf(position)} replaces the ${nameOf(this.committed)}`)
    this.committed = position
    for (const record of records) {
      if (record.kind === "members") this.#adopt(record.members)
      if (record.kind === "data") this.onCommit(record)
    }
  }

  #adopt(members) {
    this.members = members
    this.world.note(`members: ${listOf(members)}`)
  }
}

const isSame = (a, b) =>
  a.previousTerm === b.previousTerm &&
  a.record.kind === b.record.kind &&
  (a.record.kind === "data"
    ? Buffer.compare(a.record.data, b.record.data) === 0
    : isDeepStrictEqual(a.record.members, b.record.members))
