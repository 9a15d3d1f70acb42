import * as Schema from "effect/Schema"
import type { Ref, Target } from "../core/envelope.ts"
import { ForceFields } from "../core/fields.ts"
import { accept, decider, type Tagged } from "../decider.ts"
import { ALL_KINDS } from "../kinds.ts"
import { type Specs, Tag } from "../release/model.ts"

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

export const CastTerms = { ...ForceFields, tag: Schema.optionalKey(Tag) }
export type CastTerms = Schema.Struct<typeof CastTerms>["Type"]

export const specsOfCast = ({ type: _type, force: _force, tag: _tag, ...specs }: Tagged & CastTerms): Specs => specs

/** Applies many specs as one entry: all of them, or none. */
export const Cast = decider(
  "Cast",
  { ...castFields, ...CastTerms },
  {
    from: () => [],
    before: (_, command) =>
      piecesOf(specsOfCast(command)).map(({ kind, spec }) => ({ type: kind.cast.command, spec, force: command.force })),
    decide: (_, { tag }) => (tag ? accept({ type: "CastTagged", tag }) : accept()),
  },
)
