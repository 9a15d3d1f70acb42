import { kindOfActor } from "../../domain/core/actor.ts"
import { type Envelope, isDeleting, isoTime, type Target } from "../../domain/core/envelope.ts"
import { fullName, titleOf } from "../../domain/core/title.ts"
import { type Account, namedActor, ownerOf, subjectFinder } from "../../domain/history/account.ts"
import { capitalised, isFailure } from "../../domain/history/events.ts"
import { fieldChanges, phraseForField } from "../../domain/history/fields.ts"
import type { Filter, Story, Touch } from "../../domain/history/model.ts"
import { listed, sentenceFor } from "../../domain/history/sentence.ts"
import { type Standing, standingOf } from "../../domain/instance/kind.ts"
import { isLive } from "../../domain/instance/model.ts"
import type { Kind } from "../../domain/kind.ts"
import { kindNamed } from "../../domain/kinds.ts"
import type { State } from "../../domain/state.ts"
import { fold } from "../fold.ts"
import { specOf } from "./diff.ts"
import { concerns } from "./segment.ts"

/** The past, as far as it is kept and the reader may see it. */
export interface Trail {
  /** The entries that match, newest first, from `index` back. */
  search(filter: Filter, index: number): AsyncIterable<Account>
  account(index: number): Promise<Account | undefined>
  /** A state after entry `index` that has the target right. */
  stateAt(index: number, target: Target): Promise<State | undefined>
}

/** An entry, the resource in it that the story is about, and how it bears on the step before. */
interface Step extends Account {
  readonly focus: Touch | undefined
  readonly link: "latest" | "cause" | "earlier" | "birth" | "template"
}

const MAX_STEPS = 30
const MAX_FIELDS_TOLD = 5

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1_000],
] as const

function span(durationMs: number): string {
  const [unit, size] = UNITS.find(([, size]) => durationMs >= size) ?? []
  if (!unit) return "Moments"
  const count = Math.round(durationMs / size)
  return `${count} ${unit}${count === 1 ? "" : "s"}`
}

/** The changes of one incarnation, newest first, from before `index` back to its creation. */
async function* lifeOf(trail: Trail, subject: Target, index: number): AsyncGenerator<Step> {
  const filter = { kind: subject.kind, namespace: subject.namespace, name: subject.name, withoutOwned: true }
  for await (const account of trail.search(filter, index - 1)) {
    const focus = account.touches.find((touch) => touch.action !== "named" && concerns(filter, touch))
    if (!focus) continue
    yield { ...account, focus, link: "earlier" }
    if (focus.action === "created") return
  }
}

async function first(steps: AsyncIterable<Step>, holds: (step: Step) => boolean): Promise<Step | undefined> {
  for await (const step of steps) if (holds(step)) return step
  return undefined
}

const eventsAbout = ({ entry, touches, focus }: Step): Account["entry"]["events"] => {
  const subjectOf = subjectFinder(touches)
  return entry.events.filter((event) => focus !== undefined && subjectOf(event)?.id === focus.id)
}

const has = (step: Step, type: string): boolean => eventsAbout(step).some((event) => event.type === type)
const isBirth = ({ focus }: Step): boolean => focus?.action === "created"
const isUsers = ({ entry }: Step): boolean => ["user", "service"].includes(kindOfActor(entry.actor))

/** A cause may have touched many resources. The story stays with the same one, or else with its family. */
async function causeOf(trail: Trail, step: Step): Promise<Step | undefined> {
  const account = step.entry.cause === undefined ? undefined : await trail.account(step.entry.cause)
  if (!account) return undefined
  const { touches } = account
  const family = step.focus && (ownerOf(step.focus) ?? step.focus)
  const replaced = eventsAbout(step).map((event) => (event.type === "InstanceCreated" ? event.restart?.of : undefined))
  const focus =
    touches.find(({ id }) => replaced.includes(id)) ?? touches.find((touch) => family && concerns(family, touch))
  return { ...account, focus: focus ?? touches[0], link: "cause" }
}

/** The entry before `index` that gave a resource this generation, or else its latest. */
async function orderOf(trail: Trail, owner: Target, index: number, generation?: number): Promise<Step | undefined> {
  let [order, wanted]: [Step | undefined, number | undefined] = [undefined, generation]
  for await (const step of lifeOf(trail, owner, index)) {
    const found = step.focus?.generation ?? 0
    wanted ??= found
    if (found < wanted) return order
    if (found === wanted) order = step
  }
  // Otherwise the history begins within that generation.
  return order && isBirth(order) ? order : undefined
}

/** The step that explains this one. It is `null` where the trail ends by nature, at a person or a fault. */
async function explanationOf(trail: Trail, step: Step): Promise<Step | undefined | null> {
  const { focus, entry } = step
  const owner = focus && ownerOf(focus)
  const follow = (): Promise<Step | undefined> | null => (entry.cause === undefined ? null : causeOf(trail, step))
  if (isUsers(step)) return null
  // A node only ever does to a volume or a snapshot what the entry before asked of it.
  if (focus && ["volume", "snapshot"].includes(focus.kind) && kindOfActor(entry.actor) === "node")
    return first(lifeOf(trail, focus, step.index), () => true)
  if (!focus || !owner) return follow()
  if (step.link === "birth") {
    const order = await orderOf(trail, owner, step.index, focus.generation)
    return order && { ...order, link: "template" }
  }

  const hasEnded = has(step, "InstanceEnded")
  const isDecision =
    (focus.kind === "jobrun" && eventsAbout(step).length > 0) ||
    isBirth(step) ||
    has(step, "InstanceStopRequested") ||
    (hasEnded && entry.cause !== undefined)
  if (isDecision) return follow()
  const life = lifeOf(trail, focus, step.index)
  const earlier = await first(life, (one) => isBirth(one) || has(one, "InstanceStopRequested"))
  // Nobody asked for a failure, so it has no cause. What matters is what the instance was made from.
  if (earlier && isBirth(earlier) && (hasEnded || eventsAbout(step).some(isFailure)))
    return { ...earlier, link: "birth" }
  if (step.link !== "cause" || hasEnded) return earlier
  // A planner cites the last change that it saw, which may be routine news that came just after the real reason.
  const order = await orderOf(trail, owner, step.index)
  return order && order.index > (earlier?.index ?? 0) ? order : earlier
}

/** What the entry changed in the spec of the story's resource, field by field. */
async function specChangeOf(trail: Trail, { entry, focus }: Step): Promise<string | undefined> {
  const kind = focus?.action === "updated" ? kindNamed(focus.kind) : undefined
  const previous = focus && kind?.cast ? await trail.stateAt(entry.index - 1, focus) : undefined
  if (!focus || !kind || !previous) return undefined
  const [before, after] = [previous, fold(previous, [entry]).state].map((state) => specOf(kind, state, focus))
  const phrases = before && after ? fieldChanges(before, after).map(phraseForField) : []
  const untold = phrases.splice(MAX_FIELDS_TOLD)
  if (untold.length > 0) phrases.push(`changed ${untold.length} more fields`)
  return phrases.length > 0 ? `${listed(phrases)} in ${titleOf(focus)}` : undefined
}

async function textOf(trail: Trail, steps: readonly Step[], at: number): Promise<string> {
  const step = steps[at] as Step
  const { entry, link } = step
  // The autoscaler gives its reason, which says more than the field that it changed.
  const change = has(step, "ServiceAutoscaled") ? undefined : await specChangeOf(trail, step)
  const sentence = change ? `${namedActor(entry.actor, step.nodeNames)} ${change}.` : sentenceFor(step, step.focus)
  const gap = (later: number): string => span((steps[later]?.entry.time ?? 0) - entry.time)
  if (link === "cause") return `That was because ${sentence}`
  if (link === "template") return `${gap(at - 2)} before it failed, it got its template when ${sentence}`
  return link === "latest" ? sentence : `${gap(at - 1)} earlier, ${sentence}`
}

/** The news that best explains a resource: of an instance of its that is in trouble, or else its family's latest. */
async function latestOf(trail: Trail, state: State, target: Target, row?: Envelope): Promise<Step | undefined> {
  const troubled = state.instances
    .within("owner", row?.id ?? "")
    .find((instance) => isLive(instance) && standingOf(state, instance).statusReason !== undefined)
  const filter = troubled && row && !isDeleting(row) ? { ...target, kind: "instance", name: troubled.name } : target
  const isNews = ({ action, owner }: Touch): boolean => action !== "named" && !(owner && action === "deleted")
  for await (const account of trail.search(filter, state.index)) {
    const focus = account.touches.find((touch) => isNews(touch) && concerns(filter, touch))
    if (focus) return { ...account, focus, link: "latest" }
  }
  return undefined
}

function standingLine(kind: Kind, state: State, target: Target, row: Envelope | undefined): string {
  const it = `${capitalised(kind.name)} ${fullName(target)}`
  if (!row) return `${it} is gone.`
  const { status, statusReason, statusMessage } = kind.view(state, row) as Partial<Standing<string>>
  const reason = [statusReason, statusMessage].filter(Boolean).join(": ").replace(/\.$/, "")
  return `${it} ${status ? `is ${status}` : "exists"}${reason && ` (${reason})`}.`
}

/** Follows causes back from a resource's standing in `state`. There is no story of what never existed. */
export async function why(
  trail: Trail,
  state: State,
  kind: Kind,
  named: Omit<Target, "kind">,
): Promise<Story | undefined> {
  const row = kind.find(state, named)
  const subject = { kind: kind.name, namespace: named.namespace, name: row?.name ?? named.name }
  const steps: Step[] = []
  let next: Step | undefined | null = await latestOf(trail, state, subject, row)
  if (!row && !next) return undefined
  for (; next && steps.length < MAX_STEPS; next = await explanationOf(trail, next)) steps.push(next)

  const told: Story["steps"][number][] = []
  for (const [at, { entry, nodeNames }] of steps.entries()) {
    const actor = namedActor(entry.actor, nodeNames)
    told.push({ index: entry.index, time: isoTime(entry.time), actor, text: await textOf(trail, steps, at) })
  }
  const cutShort = next
    ? `The trail goes on at entry ${next.index}.`
    : "What came before is older than the history that is kept, or is not yours to read."
  return { subject, standing: standingLine(kind, state, subject, row), steps: told, ...(next !== null && { cutShort }) }
}
