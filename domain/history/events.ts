import { isoTime, type Moment } from "../core/envelope.ts"
import { titleOf } from "../core/title.ts"
import type { Event } from "../entry.ts"
import { type Account, ownerOf, subjectFinder } from "./account.ts"
import type { ResourceEvent, Subject, Touch } from "./model.ts"
import { phraseFor, phraseForEnding, sentenceFor } from "./sentence.ts"

type Sighting = Pick<ResourceEvent, "level" | "reason" | "message"> & { readonly subject: Subject }

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1)

export const isFailure = (event: Event): boolean => levelOf(event) === "ERR"

function levelOf(event: Event): ResourceEvent["level"] {
  switch (event.type) {
    case "InstanceEnded":
      return event.ending.status === "Failed" ? "ERR" : "INFO"
    case "InstanceReadinessChanged":
      return event.ready ? "INFO" : "WARN"
    case "NodeConditionChanged":
      return event.condition === "Lost" ? "ERR" : event.condition === "Silent" ? "WARN" : "INFO"
    default:
      if (/Failed|Diverged/.test(event.type)) return "ERR"
      return /Unplaceable|Unhealthy|Stalled|Skipped|TimedOut|AlertFired/.test(event.type) ? "WARN" : "INFO"
  }
}

function sightingsOf(event: Event, subject: Touch, account: Account): Sighting[] {
  const level = levelOf(event)
  const reason = (event.type === "InstanceEnded" && event.ending.reason) || event.type
  const own = { subject, level, reason, message: `${capitalised(phraseFor(event, subject, account))}.` }
  const owner = ownerOf(subject)
  if (!owner || event.type !== "InstanceEnded" || level !== "ERR") return [own]
  // Each restart is a new instance, so a crash loop repeats only on the owner.
  return [own, { ...own, subject: { ...owner, id: "" }, message: `An instance ${phraseForEnding(event.ending)}.` }]
}

function sightingsIn(account: Account): Sighting[] {
  const { entry, touches } = account
  const { refusal } = entry
  if (refusal)
    return touches.map((subject) => ({ subject, level: "WARN", reason: refusal.reason, message: sentenceFor(account) }))
  const subjectOf = subjectFinder(touches)
  return entry.events.flatMap((event) => {
    const subject = subjectOf(event)
    return subject ? sightingsOf(event, subject, account) : []
  })
}

const firstOf = ({ subject, ...news }: Sighting, { index, time }: Moment): ResourceEvent => ({
  id: `${capitalised(subject.kind)}/${subject.name}/${index}`,
  seq: index,
  namespace: subject.namespace || undefined,
  kind: capitalised(subject.kind),
  name: subject.name,
  uid: subject.id || undefined,
  ...news,
  firstSeen: isoTime(time),
  lastSeen: isoTime(time),
  count: 1,
})

/** The events of some entries, by when they were last seen. One that repeats its resource's latest is counted in it. */
export function foldEvents(
  accounts: Iterable<Account>,
  isWanted: (subject: Subject) => boolean = () => true,
): ResourceEvent[] {
  const events: ResourceEvent[] = []
  const latest = new Map<string, number>()
  for (const account of accounts) {
    const ids = new Set<string>()
    for (const sighting of sightingsIn(account).filter(({ subject }) => isWanted(subject))) {
      const event = firstOf(sighting, account.entry)
      const at = latest.get(titleOf(sighting.subject)) ?? -1
      const last = events[at]
      if (last?.reason === event.reason && last.message === event.message && last.uid === event.uid) {
        events[at] = { ...last, seq: event.seq, lastSeen: event.lastSeen, count: last.count + 1 }
        continue
      }
      // One entry can say several things about a resource.
      const id = ids.has(event.id) ? `${event.id}.${ids.size}` : event.id
      ids.add(id)
      latest.set(titleOf(sighting.subject), events.push({ ...event, id }) - 1)
    }
  }
  return events.sort((a, b) => a.seq - b.seq)
}
