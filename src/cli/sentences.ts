import type { LogEntry } from "../client/index.ts"
import { fullName } from "./targets.ts"

type Event = LogEntry["events"][number]

/** An entry may hold thousands of events. */
const MAX_SPELLED_OUT = 3

const wordsOf = (type: string): string => type.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase()

/** Who asked for what, and what came of it. A type that is not known here reads as its own words. */
export function sentenceFor({ actor, command, cause, refusal, events }: LogEntry): string {
  const { type, kind = "", namespace, name } = command
  const verb = wordsOf(type)
  const target =
    name === undefined ? "" : ` ${verb.endsWith(kind) ? "" : `of ${kind} `}${fullName({ namespace, name })}`
  const outcome = refusal ? `refused. ${refusal.message}` : `${phrasesFor(events).join(", ") || "nothing changed"}.`
  return `${actor} asked to ${verb}${target}${cause === null ? "" : ` after entry ${cause}`}: ${outcome}`
}

function phrasesFor(events: readonly Event[]): string[] {
  if (events.length <= MAX_SPELLED_OUT) return events.map(phraseFor)
  const counts = new Map<string, number>()
  for (const { type } of events) counts.set(type, (counts.get(type) ?? 0) + 1)
  return [...counts].map(([type, count]) => `${wordsOf(type)}${count > 1 ? ` ${count} times` : ""}`)
}

function phraseFor(event: Event): string {
  switch (event.type) {
    case "ServiceCreated":
      return `service ${fullName(event)} created`
    case "ServiceUpdated": {
      const changed = (["template", "scale", "labels"] as const).filter((field) => event[field] !== undefined)
      return `service ${fullName(event)} changed its ${changed.join(" and ")}`
    }
    case "ServiceScaled":
      return `scaled to ${event.scale}`
    case "NamespaceCreated":
      return `namespace ${event.spec.name} created`
    case "InstanceCreated":
      return `instance ${event.name} created`
    case "InstanceUnplaceable":
      return `instance unplaceable (${event.message})`
    case "InstanceReadinessChanged":
      return event.ready ? "ready" : "no longer ready"
    case "InstanceEnded":
      return `instance ${event.ending.status.toLowerCase()}${event.ending.message ? ` (${event.ending.message})` : ""}`
    case "NodeJoined":
      return `node ${event.node.name} joined`
    case "NodeConditionChanged":
      return `node is ${event.condition.toLowerCase()}`
    default:
      return wordsOf(event.type)
  }
}
