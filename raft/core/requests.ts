import * as Result from "effect/Result"
import { type Outcome, refuse } from "../errors.ts"
import { MAX_BACKLOG_BYTES, MAX_RECORD_BYTES } from "../limits.ts"
import type { Member, MemberChange, Position } from "../record.ts"
import type { Core } from "./core.ts"
import { isVoter, votersOf, withChange } from "./membership.ts"

const notLeader = (): Outcome<never> => refuse("NotLeader", "This member is not leading")

export function propose({ role, replica }: Core, data: Uint8Array): Outcome<Position> {
  if (role.name !== "leader" || !role.leading) return notLeader()
  if (data.length > MAX_RECORD_BYTES) return refuse("TooLarge", `A record holds at most ${MAX_RECORD_BYTES} bytes`)
  const { log, applied } = replica
  if (log.bytesBetween(Math.min(applied, log.synced), log.last.index) >= MAX_BACKLOG_BYTES) {
    return refuse("Overloaded", "Too many records are waiting to commit")
  }
  return Result.succeed(role.append({ kind: "data", data }))
}

/** One change at a time, of one member: any majority before it then overlaps any majority after it. */
export function membersAfter({ role, replica }: Core, change: MemberChange): Outcome<readonly Member[]> {
  if (role.name !== "leader" || role.handover) return notLeader()
  if (!role.committedOwnTerm) return refuse("ChangeInProgress", "The leader has not committed a record of its own yet")
  if (replica.log.membership.index > replica.commit) {
    return refuse("ChangeInProgress", "An earlier change of members has not committed yet")
  }
  const { type, id } = change
  if (type !== "add" && !replica.members.some((member) => member.id === id)) {
    return refuse("UnknownMember", `${id} is not a member`)
  }
  const members = withChange(replica.members, change)
  if (members === replica.members) return Result.succeed(members)
  if (type === "promote" && !role.caughtUp(id)) return refuse("NotCaughtUp", `${id} has not caught up with the log`)
  if (votersOf(members).length === 0) return refuse("WouldLoseQuorum", `${id} is the only voter`)
  if (!role.hearsMajority(members, replica.ticks.electionMax)) {
    return refuse("WouldLoseQuorum", "The voters that answer would not be a majority")
  }
  return Result.succeed(members)
}

/** Gives the record to wait for, or nothing if the change would unseat this leader, which must hand over instead. */
export function changeMembers(core: Core, change: MemberChange): Outcome<Position | undefined> {
  const { role, replica } = core
  if (role.name !== "leader") return notLeader()
  return Result.map(membersAfter(core, change), (members) => {
    if (!isVoter(members, replica.id)) return undefined
    return members === replica.members ? replica.log.membership : role.append({ kind: "members", members })
  })
}

export function handOver({ role, replica }: Core, to: string | undefined): Outcome {
  if (role.name !== "leader" || role.handover) return notLeader()
  if (to === replica.id) return Result.void
  if (to !== undefined && !isVoter(replica.members, to)) return refuse("UnknownMember", `${to} is not a voter`)
  const successor = to === undefined ? role.successor : role.peers.get(to)
  if (!successor?.active) return refuse("TransferFailed", to ? `${to} does not answer` : "No other voter answers")
  role.handOver(successor)
  return Result.void
}
