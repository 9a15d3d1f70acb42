import { kindOfActor, nameOfActor } from "../../domain/core/actor.ts"
import type { Envelope } from "../../domain/core/envelope.ts"
import { titleOf } from "../../domain/core/title.ts"
import type { Entry } from "../../domain/entry.ts"
import { type Account, type Card, namedActor } from "../../domain/history/account.ts"
import { ACTIONS, type Filter, type Subject, type Touch } from "../../domain/history/model.ts"
import { ALL_KINDS } from "../../domain/kinds.ts"
import { type Change, rowOf, type State } from "../../domain/state.ts"
import { fold } from "../fold.ts"

/** The index of a run of entries. Entries are numbered from `first`, and the numbers in every list rise. */
export interface Segment {
  readonly first: number
  last: number
  readonly subjects: Subject[]
  /** Four numbers for each touch: the entry, the subject, the action and the generation. */
  readonly touches: number[]
  /** The entries of each actor, type and outcome. */
  readonly postings: Map<string, number[]>
  readonly nodeNames: Map<string, string>
}

/** The "type" of every entry that changed a row without an owner. No command can have this name. */
export const CHANGES_SHARED_ROWS = "*shared"

const TOUCH_SIZE = 4
const [CREATED, UPDATED, DELETED, NAMED] = [0, 1, 2, 3]
/** The kind that the history knows a table's rows by. An app, say, is recorded as the release that it is. */
export const KIND_NAMES = new Map(ALL_KINDS.filter((kind) => !kind.includes).map(({ table, name }) => [table, name]))

/** Indexes entries as they commit. It is on the write path, so it allocates little. */
export class SegmentWriter {
  readonly segment: Segment
  private readonly numbers = new Map<string, number>()
  private readonly lastTouches: number[] = []

  constructor(first: number) {
    this.segment = { first, last: first - 1, subjects: [], touches: [], postings: new Map(), nodeNames: new Map() }
  }

  /** `state` is the one after the entries. */
  add(entries: readonly Entry[], changes: readonly Change[], state: State): void {
    let next = 0
    for (const entry of entries) {
      const { index, actor, command, outcome, events } = entry
      const touched = this.segment.touches.length
      this.segment.last = index
      for (let change = changes[next]; change?.index === index; change = changes[++next]) this.record(change, state)
      if (touched === this.segment.touches.length) this.recordTarget(command)
      if (kindOfActor(actor) === "node") this.nameNode(nameOfActor(actor), state)
      this.post(namedActor(actor, this.segment.nodeNames))
      this.post(outcome)
      this.post(command.type)
      for (const { type } of events) this.post(type)
    }
  }

  private record(change: Change, state: State): void {
    if (change.kind === "receipts" || change.kind === "sessions") return
    const row = rowOf<object>(change) as Envelope & { readonly nodeId?: string }
    if (!row.owner) this.post(CHANGES_SHARED_ROWS)
    const kind = KIND_NAMES.get(change.kind)
    if (kind === undefined) return
    const { id, namespace, name, owner, nodeId } = row
    if (nodeId !== undefined) this.nameNode(nodeId, state)
    const subject =
      this.numbers.get(id) ??
      this.enrol(id, { kind, namespace, name, id, owner: owner && { kind: owner.kind, name: owner.name } })
    this.touch(subject, !change.before ? CREATED : change.after ? UPDATED : DELETED, row.generation)
  }

  private recordTarget({ kind, namespace = "", name = "" }: Entry["command"]): void {
    if (kind === undefined) return
    const key = titleOf({ kind, namespace, name })
    this.touch(this.numbers.get(key) ?? this.enrol(key, { kind, namespace, name, id: "", owner: undefined }), NAMED, 0)
  }

  private enrol(key: string, subject: Subject): number {
    this.numbers.set(key, this.segment.subjects.length)
    return this.segment.subjects.push(subject) - 1
  }

  /** An entry touches a subject once, however often it writes the row. */
  private touch(subject: number, action: number, generation: number): void {
    const { touches, first, last } = this.segment
    const at = this.lastTouches[subject]
    if (at === undefined || touches[at] !== last - first) {
      this.lastTouches[subject] = touches.length
      touches.push(last - first, subject, action, generation)
      return
    }
    if (action !== UPDATED) touches[at + 2] = action
    touches[at + 3] = generation
  }

  private post(term: string): void {
    const { postings, first, last } = this.segment
    const list = postings.get(term)
    if (!list) postings.set(term, [last - first])
    else if (list.at(-1) !== last - first) list.push(last - first)
  }

  private nameNode(id: string, state: State): void {
    const node = this.segment.nodeNames.has(id) ? undefined : state.nodes.get(id)
    if (node) this.segment.nodeNames.set(id, node.name)
  }
}

/** Words that a segment must have to hold any match of a filter. */
export const wordsSought = ({ kind, namespace, name, actor, type, outcome }: Filter): string[] =>
  [kind, namespace, name, actor, type, outcome].filter((word) => word !== undefined)

export function wordsIn({ subjects, postings }: Segment): Set<string> {
  const words = new Set(postings.keys())
  for (const { kind, namespace, name, owner } of subjects) {
    words.add(kind).add(namespace).add(name)
    if (owner) words.add(owner.kind).add(owner.name)
  }
  return words
}

export function concerns(filter: Filter, subject: Subject): boolean {
  const isIt = ({ kind, name }: { readonly kind: string; readonly name: string }): boolean =>
    (filter.kind ?? kind) === kind && (filter.name ?? name) === name
  if ((filter.namespace ?? subject.namespace) !== subject.namespace) return false
  return isIt(subject) || (!filter.withoutOwned && subject.owner !== undefined && isIt(subject.owner))
}

function entriesConcerned({ subjects, touches }: Segment, filter: Filter): number[] {
  const wanted = subjects.map((subject) => concerns(filter, subject))
  const found: number[] = []
  for (let at = 0; at < touches.length; at += TOUCH_SIZE)
    if (wanted[touches[at + 1] ?? 0] && found.at(-1) !== touches[at]) found.push(touches[at] ?? 0)
  return found
}

/** The indexes of the entries that match, in order. */
export function matchesIn(segment: Segment, filter: Filter): number[] {
  const { first, last, postings } = segment
  const { kind, namespace, name, actor, type, outcome } = filter
  const lists = [actor, type, outcome].flatMap((term) => (term === undefined ? [] : [postings.get(term) ?? []]))
  if ((kind ?? namespace ?? name) !== undefined) lists.push(entriesConcerned(segment, filter))
  const [candidates = Array.from({ length: last - first + 1 }, (_, offset) => offset), ...others] = lists
  const sets = others.map((list) => new Set(list))
  return candidates.filter((offset) => sets.every((set) => set.has(offset))).map((offset) => first + offset)
}

export function cardsIn({ first, subjects, touches, nodeNames }: Segment, indexes: readonly number[]): Card[] {
  const found = new Map(indexes.map((index): [number, Touch[]] => [index, []]))
  for (let at = 0; at < touches.length; at += TOUCH_SIZE) {
    const list = found.get(first + (touches[at] ?? 0))
    if (!list) continue
    const [subject = 0, action = 0, generation = 0] = touches.slice(at + 1, at + TOUCH_SIZE)
    list.push({ ...(subjects[subject] as Subject), action: ACTIONS[action] ?? "named", generation })
  }
  return Array.from(found, ([index, list]) => ({ index, touches: list, nodeNames }))
}

/** Entries that follow `state`, each with the resources that it touched. */
export function accountsOf(state: State, entries: readonly Entry[]): Account[] {
  const writer = new SegmentWriter(state.index + 1)
  const folded = fold(state, entries)
  writer.add(entries, folded.changes, folded.state)
  const cards = cardsIn(writer.segment, matchesIn(writer.segment, {}))
  return cards.map((card, at) => ({ ...card, entry: entries[at] as Entry }))
}
