import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { type Envelope, isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { titleOf } from "../core/title.ts"
import { ownershipOf } from "../release/kind.ts"
import { type Leftover, type Ownership, targetIn } from "../release/model.ts"
import type { State } from "../state.ts"
import { CASTABLE_KINDS, type CastableKind, type Piece } from "./cast.ts"

export const castableKind = (name: string): CastableKind | undefined =>
  CASTABLE_KINDS.find((kind) => kind.name === name)

/** What is shared by the whole cluster is only referred to. */
export const isOwnable = ({ kind }: Piece): boolean => kind.namespaced

export interface Holding {
  readonly kind: CastableKind
  readonly row: Envelope
  readonly ownership: Ownership
}

/** What a release owns that still exists. */
export const holdingsOf = (state: State, release: Ref): Holding[] =>
  state.ownerships.within("release", keyOf(release)).flatMap((ownership) => {
    const kind = castableKind(ownership.kind)
    const row = kind?.find(state, ownership)
    return kind && row?.id === ownership.id ? [{ kind, row, ownership }] : []
  })

/** What a release owns besides these pieces. */
export function leftoversOf(state: State, release: Ref, pieces: readonly Piece[], deletesData = false): Leftover[] {
  const wanted = new Set(pieces.map(({ target }) => titleOf(target)))
  return holdingsOf(state, release)
    .filter(({ row, ownership }) => !isDeleting(row) && !wanted.has(titleOf(ownership)))
    .map(({ kind, row, ownership }) => {
      const kept = deletesData ? undefined : kind.precious?.(state, row)
      return kept === undefined ? targetIn(ownership) : { ...targetIn(ownership), kept }
    })
}

export const isDoomed = ({ kept }: Leftover): boolean => kept === undefined

export const rightsToPrune = (leftovers: readonly Leftover[]): Right[] =>
  leftovers.filter(isDoomed).map(({ kind, namespace }) => right("delete", castableKind(kind)?.plural ?? "*", namespace))

export interface Adoptee extends Piece {
  /** The other release that has it, if one does. */
  readonly from?: Ref
}

/** The pieces that exist, and are not the release's. */
export const adopteesOf = (state: State, release: Ref, pieces: readonly Piece[]): Adoptee[] =>
  pieces.filter(isOwnable).flatMap((piece) => {
    const row = piece.kind.find(state, piece.target)
    const from = row && ownershipOf(state, piece.kind.name, row)?.release
    return !row || (from && keyOf(from) === keyOf(release)) ? [] : [{ ...piece, from }]
  })
