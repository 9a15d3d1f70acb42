import { nodeIdOfMember } from "../../domain/node/model.ts"
import type { Raft } from "../../raft/index.ts"
import { HEARTBEAT_EVERY_MS } from "../ports/heartbeat.ts"
import type { Time } from "../ports/time.ts"
import type { Presence } from "./presence.ts"

/** When all clocks are set at once, each server looks outvoted until the next heartbeats, and the lead would spin. */
const DISSENT_PATIENCE_MS = 2 * HEARTBEAT_EVERY_MS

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
  let agreedAt = readAt
  return () => {
    const { id, members } = raft.status()
    const otherVoters = members.filter((member) => member.role === "voter" && member.id !== id)
    const majorityTime = presence.dissentingTime(otherVoters.map((member) => nodeIdOfMember(member.id)))
    const elapsed = time.monotonic() - readAt
    readAt += elapsed
    if (majorityTime === undefined) agreedAt = readAt
    else if (readAt - agreedAt > DISSENT_PATIENCE_MS) time.soon(() => void raft.transfer())
    logTime = Math.max(majorityTime ?? time.now(), logTime + elapsed / 2)
    return Math.floor(logTime)
  }
}
