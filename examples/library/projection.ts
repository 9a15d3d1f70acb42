// A projection of your own: who changed the cluster, and how often they were turned down.
//   rune log list -o json | npx tsx projection.ts
import { json } from "node:stream/consumers"
import type { LogEntry } from "runelog"
import { type Actor, kindOfActor } from "runelog/domain"

interface Activity {
  readonly changes: number
  readonly refusals: number
}

function project(activity: Map<Actor, Activity>, { actor, outcome, events }: LogEntry): Map<Actor, Activity> {
  if (kindOfActor(actor) === "node" || kindOfActor(actor) === "system") return activity
  const { changes, refusals } = activity.get(actor) ?? { changes: 0, refusals: 0 }
  return activity.set(actor, {
    changes: changes + Number(events.length > 0),
    refusals: refusals + Number(outcome !== "success"),
  })
}

const entries = (await json(process.stdin)) as LogEntry[]
for (const [actor, { changes, refusals }] of entries.reduce(project, new Map<Actor, Activity>()))
  console.log(`${actor}: ${changes} changed, ${refusals} refused`)
