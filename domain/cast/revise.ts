import * as Result from "effect/Result"
import { brokenLink } from "../app/links.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { describe, type Refusal, refuse } from "../core/refusal.ts"
import { titleOf } from "../core/title.ts"
import type { Circumstances, Decision } from "../decider.ts"
import type { Event } from "../entry.ts"
import {
  briefly,
  type Claim,
  type Leftover,
  type Origin,
  type Release,
  type Rendering,
  releaseTarget,
  renderingKey,
  revisionsOf,
  type Terms,
} from "../release/model.ts"
import type { State } from "../state.ts"
import { type Piece, piecesOf } from "./cast.ts"
import { type Adoptee, adopteesOf, isDoomed, isOwnable } from "./ownership.ts"

export interface Content extends Pick<Rendering, "specs" | "values" | "pins"> {
  readonly origin: Origin
  readonly restores?: number
}

export interface Order extends Ref {
  readonly content: Content
  readonly terms: Terms
  readonly leftovers: readonly Leftover[]
  readonly adopt?: boolean
  readonly prune?: boolean
}

/** A stored revision, to be made again. The default is the last that was deployed before the latest. */
export function storedContent(state: State, release: Release, wanted?: number): Result.Result<Content, Refusal> {
  const it = describe(releaseTarget(release))
  const stored =
    wanted === undefined
      ? release.earlier.findLast(({ deployedAt }) => deployedAt !== undefined)
      : revisionsOf(release).find(({ revision }) => revision === wanted)
  const rendering = stored && state.renderings.get(renderingKey(release.id, stored.revision))
  if (!stored || !rendering)
    return refuse(
      "NotFound",
      `The ${it} has no ${wanted === undefined ? "earlier revision that was deployed" : `revision ${wanted}`}.`,
    )
  const { source, manifest, valueNames, revision: restores } = stored
  const origin = { valueNames, ...(source && { source }), ...(manifest && { manifest }) }
  return Result.succeed({ ...rendering, origin, restores })
}

function conflict(adoptees: readonly Adoptee[], remedy: string): Decision {
  const names = adoptees.map(
    ({ target, from }) => `${titleOf(target)} (${from ? `release ${keyOf(from)}` : "no release"})`,
  )
  return refuse("Conflict", `These exist, and belong to another release or to none: ${briefly(names)}. ${remedy}`)
}

function claimTo(state: State, prior: State, { kind, target }: Piece): Claim[] {
  const id = kind.find(state, target)?.id
  return id === undefined ? [] : [{ ...target, id, ...(!kind.find(prior, target) && { isNew: true }) }]
}

function pinning(state: State, { kind, target }: Piece, { pins }: Content): readonly Event[] {
  const [row, digest] = [kind.find(state, target), pins?.[titleOf(target)]]
  return (row && digest && kind.image?.pin(state, row, digest)) || []
}

/** Records a revision whose specs this entry has just applied. */
export function revise(state: State, order: Order, { prior, newId }: Circumstances): Decision {
  const { namespace, name, content, terms, leftovers } = order
  const release = prior.releases.get(keyOf(order))
  if (release?.status === "uninstalling")
    return refuse("Conflict", `The ${describe(releaseTarget(order))} is being uninstalled.`)
  const unmet = brokenLink(state, order, content.origin.manifest)
  if (unmet) return Result.fail(unmet)
  const pieces = piecesOf(content.specs)
  const adoptees = adopteesOf(prior, order, pieces)
  if (adoptees.length > 0 && !order.adopt) return conflict(adoptees, "To take them over, add --adopt.")
  if (adoptees.length > 0 && terms.atomic)
    return conflict(adoptees, "An adoption cannot be undone, so adopt them in a cast without --atomic.")
  const doomed = leftovers.filter(isDoomed).map(titleOf)
  if (doomed.length > 0 && !order.prune)
    return refuse("Conflict", `This would prune ${briefly(doomed)}, which was not confirmed.`, "prune")
  const { origin, specs, values, restores } = content
  return Result.succeed([
    ...pieces.flatMap((piece) => pinning(state, piece, content)),
    {
      type: "ReleaseRevised",
      namespace,
      name,
      id: release?.id ?? newId(),
      revision: (release?.latest.revision ?? 0) + 1,
      ...(restores !== undefined && { restores }),
      origin,
      terms,
      specs,
      ...(values !== undefined && { values }),
      claims: pieces.filter(isOwnable).flatMap((piece) => claimTo(state, prior, piece)),
      references: pieces.filter((piece) => !isOwnable(piece)).map(({ target }) => target),
      leftovers,
    },
  ])
}
