import type { LogEntry } from "../client/index.ts"
import { fullName } from "./targets.ts"

type Event = LogEntry["events"][number]

/** An entry may hold thousands of events. */
const MAX_SPELLED_OUT = 3

const wordsOf = (type: string): string => type.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase()

const IRREGULAR_PAST: Readonly<Record<string, string>> = {
  apply: "applied",
  cast: "cast",
  forget: "forgot",
  report: "reported on",
  set: "set",
  stop: "stopped",
}

const inThePast = (words: string): string =>
  words.replace(/^\w+/, (verb) => IRREGULAR_PAST[verb] ?? `${verb.replace(/e$/, "")}ed`)

/** Who did what, and what came of it. A type that is not known here reads as its own words. */
export function sentenceFor({ actor, command, cause, refusal, events }: LogEntry): string {
  const { type, kind = "", namespace, name } = command
  const deed = wordsOf(type)
  const target =
    name === undefined ? "" : ` ${deed.endsWith(kind) ? "" : `of ${kind} `}${fullName({ namespace, name })}`
  const rest = `${target}${cause === null ? "" : ` because of entry ${cause}`}`
  if (refusal) return `${actor} tried to ${deed}${rest}, and was refused: ${refusal.message}`
  return `${actor} ${inThePast(deed)}${rest}: ${phrasesFor(events).join(", ") || "nothing changed"}.`
}

const aside = (message?: string): string => (message ? ` (${message.replace(/\.$/, "")})` : "")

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
      return `its scale is ${event.scale}`
    case "NamespaceCreated":
      return `namespace ${event.spec.name} created`
    case "InstanceCreated":
      return `instance ${event.name} created`
    case "InstanceUnplaceable":
      return `instance unplaceable${aside(event.message)}`
    case "InstanceReadinessChanged":
      return event.ready ? "ready" : "no longer ready"
    case "InstanceEnded":
      return `instance ${event.ending.status.toLowerCase()}${aside(event.ending.message)}`
    case "NodeJoined":
      return `node ${event.node.name} joined`
    case "NodeConditionChanged":
      return `node is ${event.condition.toLowerCase()}`
    default:
      return wordsOf(event.type)
  }
}
