import { type Envelope, isDeleting, type Ref } from "../../domain/core/envelope.ts"
import { fieldChanges } from "../../domain/history/fields.ts"
import type { Difference } from "../../domain/history/model.ts"
import type { Kind } from "../../domain/kind.ts"
import { withoutVip } from "../../domain/network/discovery-spec.ts"
import type { State } from "../../domain/state.ts"

/** The part of a view that its user wrote. It is absent for a resource that is gone or going. */
export function specOf(kind: Kind, state: State, ref: Ref): object | undefined {
  const row = kind.find(state, ref)
  if (!row || isDeleting(row) || !kind.cast) return undefined
  const { fields } = kind.cast.spec
  const view = kind.view(state, row) as object
  return withoutVip(
    Object.fromEntries(Object.entries(view).filter(([key, value]) => key in fields && value !== undefined)),
  )
}

/** How one resource, as `rune get` shows it, differs between two states. */
export function differenceOf(kind: Kind, ref: Ref, from: State, to: State): Difference | undefined {
  const [before, after] = [from, to].map((state) => {
    const row = kind.find(state, ref)
    return row && kind.view(state, row)
  })
  const fields = fieldChanges(before, after).filter(({ path }) => path.at(-1) !== "updatedAt")
  if (fields.length === 0) return undefined
  const action = !before ? "created" : after ? "updated" : "deleted"
  return { kind: kind.name, namespace: ref.namespace, name: ref.name, action, fields }
}

/** The resources of either state, in one namespace or in all. */
export function* rowsOfEither(kind: Kind, namespace: string, from: State, to: State): Generator<Envelope> {
  yield* kind.list(to, namespace)
  for (const row of kind.list(from, namespace)) if (!kind.find(to, row)) yield row
}
