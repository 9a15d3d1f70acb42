import * as Schema from "effect/Schema"
import type { Ref, Target } from "../core/envelope.ts"
import { accept, decider } from "../decider.ts"
import { ALL_KINDS } from "../kinds.ts"
import type { Specs } from "../release/model.ts"

export const CASTABLE_KINDS = ALL_KINDS.flatMap(({ cast, ...kind }) => (cast ? [{ ...kind, cast }] : []))

export type CastableKind = (typeof CASTABLE_KINDS)[number]

export const castFields = Object.fromEntries(
  CASTABLE_KINDS.map(({ plural, cast }) => [plural, Schema.optionalKey(Schema.Array(cast.spec))]),
)

export interface Piece {
  readonly kind: CastableKind
  readonly target: Target
  readonly spec: object
}

/** In the order in which they are applied. */
export const piecesOf = (specs: Specs): Piece[] =>
  CASTABLE_KINDS.flatMap((kind) =>
    (specs[kind.plural] ?? []).map((spec) => {
      const { namespace, name } = spec as Ref
      return { kind, target: { kind: kind.name, namespace: kind.namespaced ? namespace : "", name }, spec }
    }),
  )

/** Applies many specs as one entry: all of them, or none. */
export const Cast = decider("Cast", castFields, {
  from: () => [],
  before: (_, specs) => piecesOf(specs).map(({ kind, spec }) => ({ type: kind.cast.command, spec })),
  decide: () => accept(),
})
