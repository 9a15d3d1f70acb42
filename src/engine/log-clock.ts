import { nodeIdOfMember } from "../../domain/node/model.ts"
import type { Raft } from "../../raft/index.ts"
import type { Time } from "../ports/time.ts"
import type { Presence } from "./presence.ts"

interface Sources {
  readonly raft: Raft
  readonly presence: Presence
  readonly time: Time["Service"]
}

/**
 * The time that a leader stamps on entries. One whose clock is far from the majority's uses theirs, and resigns.
 * If a wrong clock did put the log ahead, time flows at half speed until the wall clock catches up, so that
 * backoffs and cooldowns still end.
 */
export function logClock(startAt: number, { raft, presence, time }: Sources): () => number {
  let logTime = startAt
  let readAt = time.monotonic()
  return () => {
    const { id, members } = raft.status()
    const otherVoters = members.filter((member) => member.role === "voter" && member.id !== id)
    const majorityTime = presence.dissentingTime(otherVoters.map((member) => nodeIdOfMember(member.id)))
    if (majorityTime !== undefined) time.soon(() => void raft.transfer())
    const elapsed = time.monotonic() - readAt
    readAt += elapsed
    logTime = Math.max(majorityTime ?? time.now(), logTime + elapsed / 2)
    return Math.floor(logTime)
  }
}
