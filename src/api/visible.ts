import type { Right, Verb } from "../../domain/access/model.ts"
import { reachOf, right } from "../../domain/access/rights.ts"
import type { Actor } from "../../domain/core/actor.ts"
import type { Envelope, Ref } from "../../domain/core/envelope.ts"
import { type Kind, prefixOf } from "../../domain/kind.ts"
import { KINDS } from "../../domain/kinds.ts"
import type { State } from "../../domain/state.ts"

const isNamespaces = (kind: Kind): boolean => kind === KINDS.namespaces

/** A rule for one namespace covers that namespace's own object too. */
export const rightToRead = (verb: Verb, kind: Kind, { namespace, name }: Ref): Right =>
  right(verb, kind.plural, isNamespaces(kind) ? name : namespace)

/** The actor's rights over these kinds, in one namespace or in all. If it has none, one that it lacks. */
export function rightsToSee(state: State, actor: Actor, verb: Verb, kinds: readonly Kind[], within = ""): Right[] {
  const held = kinds.flatMap((kind) =>
    reachOf(state, actor, verb, kind.plural)
      .filter(({ namespace }) => namespace === "" || kind.namespaced || isNamespaces(kind))
      .filter(({ namespace }) => namespace === "" || within === "" || namespace === within)
      .map(({ namespace }) => right(verb, kind.plural, within || namespace)),
  )
  return held.length > 0 ? held : kinds.slice(0, 1).map(({ plural }) => right(verb, plural, within))
}

/** The rows that the rights cover, in order. No other is visited, so that not even a cursor can name one. */
export function* visibleRows(kind: Kind, state: State, rights: readonly Right[], from?: Ref): Generator<Envelope> {
  const keyOf = isNamespaces(kind) ? String : prefixOf
  const start = keyOf((isNamespaces(kind) ? from?.name : from?.namespace) ?? "")
  for (const { namespace } of rights.toSorted((a, b) => (keyOf(a.namespace) < keyOf(b.namespace) ? -1 : 1))) {
    if (namespace === "") yield* kind.list(state, "", from)
    else if (keyOf(namespace) < start) continue
    else if (isNamespaces(kind)) yield* [kind.find(state, { namespace: "", name: namespace }) ?? []].flat()
    else yield* kind.list(state, namespace, from?.namespace === namespace ? from : undefined)
  }
}
