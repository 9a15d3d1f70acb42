import { type Actor, kindOfActor, nameOfActor } from "../core/actor.ts"
import type { Target } from "../core/envelope.ts"
import { titleOf } from "../core/title.ts"
import type { Entry, Event } from "../entry.ts"
import type { Subject, Touch } from "./model.ts"

/** What the index knows of an entry. Events name most things by id, and this has their names at the time. */
export interface Card {
  readonly index: number
  readonly touches: readonly Touch[]
  readonly nodeNames: ReadonlyMap<string, string>
}

export interface Account extends Card {
  readonly entry: Entry
}

export const ownerOf = ({ owner, namespace }: Subject): Target | undefined =>
  owner && { kind: owner.kind, namespace, name: owner.name }

export const namedActor = (actor: Actor, nodeNames: Card["nodeNames"]): Actor =>
  kindOfActor(actor) === "node" ? `node:${nodeNames.get(nameOfActor(actor)) ?? nameOfActor(actor)}` : actor

type Naming = Partial<Pick<Subject, "id" | "kind" | "namespace" | "name">>

/** Finds the resource that an event is about: by its name and the kind that its type begins with, or else as it can. */
export function subjectFinder(touches: readonly Touch[]): (event: Event) => Touch | undefined {
  const kinds = [...new Set(touches.map(({ kind }) => kind))].sort((a, b) => b.length - a.length)
  const known = new Map(touches.flatMap((touch) => [touch.id, titleOf(touch)].map((key) => [key, touch] as const)))
  return (event) => {
    const { spec, node } = event as { readonly spec?: Naming; readonly node?: Naming }
    const { id, kind, namespace = "", name = "" }: Naming = { ...node, ...spec, ...(event as Naming) }
    const stated = kinds.find((one) => one === kind) ?? kinds.find((one) => event.type.toLowerCase().startsWith(one))
    const named = (stated ? [stated] : kinds.toReversed()).map((one) =>
      known.get(titleOf({ kind: one, namespace, name })),
    )
    return (id ? known.get(id) : undefined) ?? named.find((touch) => touch !== undefined)
  }
}
