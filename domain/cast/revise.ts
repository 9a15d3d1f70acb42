import * as Result from "effect/Result"
import { brokenLink } from "../app/links.ts"
import { keyOf, type Ref, type Target } from "../core/envelope.ts"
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
  /** It was deployed, and the release has not been uninstalled since. */
  readonly isProven?: boolean
}

export interface Order extends Ref {
  readonly content: Content
  readonly terms: Terms
  readonly leftovers: readonly Leftover[]
  readonly tag?: string
  readonly adopt?: boolean
  readonly prune?: boolean
}

/** A stored revision, by number or tag, to be made again. The default is the last that was deployed before the latest. */
export function storedContent(
  state: State,
  release: Release,
  wanted?: number | string,
): Result.Result<Content, Refusal> {
  const it = describe(releaseTarget(release))
  const stored =
    wanted === undefined
      ? release.earlier.findLast(({ deployedAt }) => deployedAt !== undefined)
      : revisionsOf(release).find(({ revision, tag }) => revision === wanted || tag === wanted)
  const rendering = stored && state.renderings.get(renderingKey(release.id, stored.revision))
  if (!stored || !rendering)
    return refuse(
      "NotFound",
      `The ${it} has no ${wanted === undefined ? "earlier revision that was deployed" : `revision ${wanted}`}.`,
    )
  const { source, manifest, valueNames, revision: restores, deployedAt } = stored
  const origin = { valueNames, ...(source && { source }), ...(manifest && { manifest }) }
  return Result.succeed({
    ...rendering,
    origin,
    restores,
    isProven: deployedAt !== undefined && release.deployed !== undefined,
  })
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

const packagesKeyOf = (target: Target): string => `packages of ${titleOf(target)}`

function restoring(state: State, { kind, target }: Piece, { pins, isProven }: Content): readonly Event[] {
  const [row, digest] = [kind.find(state, target), pins?.[titleOf(target)]]
  if (!row) return []
  const packages = pins?.[packagesKeyOf(target)]
  const pinning = packages
    ? kind.packages?.pin(state, row, digest, packages)
    : digest && kind.image?.pin(state, row, digest)
  return [...(pinning || []), ...((isProven && kind.restored?.(row)) || [])]
}

/** The digests that the latest revision's resources have run, and that are not on record yet. */
export function newPinsOf(state: State, release: Release | undefined): Record<string, string> {
  const { specs = {}, pins } =
    (release && state.renderings.get(renderingKey(release.id, release.latest.revision))) ?? {}
  const found = piecesOf(specs).flatMap(({ kind, target, spec }) => {
    const row = kind.image && kind.find(state, target)
    if (!row) return []
    const digests = [
      [titleOf(target), kind.image?.digestOf(state, row, spec)],
      [packagesKeyOf(target), kind.packages?.digestsOf(row, spec)],
    ] as const
    return digests.flatMap(([key, digest]) => (digest && !pins?.[key] ? [[key, digest]] : []))
  })
  return Object.fromEntries(found)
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
  // A function or a scheduled job may have had its first run long after its revision was deployed.
  const latePins = newPinsOf(prior, release)
  return Result.succeed([
    ...pieces.flatMap((piece) => restoring(state, piece, content)),
    {
      type: "ReleaseRevised",
      namespace,
      name,
      id: release?.id ?? newId(),
      revision: (release?.latest.revision ?? 0) + 1,
      ...(restores !== undefined && { restores }),
      ...(order.tag && { tag: order.tag }),
      origin,
      terms,
      specs,
      ...(values !== undefined && { values }),
      claims: pieces.filter(isOwnable).flatMap((piece) => claimTo(state, prior, piece)),
      references: pieces.filter((piece) => !isOwnable(piece)).map(({ target }) => target),
      leftovers,
      ...(Object.keys(latePins).length > 0 && { latePins }),
    },
  ])
}
