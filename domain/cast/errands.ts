import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Actor } from "../core/actor.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { Natural, RefFields, Text } from "../core/fields.ts"
import { notFound } from "../core/refusal.ts"
import { titleOf } from "../core/title.ts"
import { accept, type Circumstances, type Decision, decider } from "../decider.ts"
import { type Leftover, type Release, releaseTarget, type Specs, targetIn } from "../release/model.ts"
import type { State } from "../state.ts"
import { Cast, piecesOf } from "./cast.ts"
import { castableKind, leftoversOf } from "./ownership.ts"
import { type Content, newPinsOf, revise, storedContent } from "./revise.ts"

const byPlanner = { from: "system", target: releaseTarget } as const

/** What a release does later, it does with the rights that its caster has by then. */
const forCaster = {
  ...byPlanner,
  onBehalfOf: (state: State, ref: Ref): Actor | undefined => state.releases.get(keyOf(ref))?.errand?.actor,
}

export const ProveRelease = decider("ProveRelease", RefFields, {
  ...byPlanner,
  decide: (state, { namespace, name }) =>
    accept({
      type: "ReleaseProved",
      namespace,
      name,
      pins: newPinsOf(state, state.releases.get(keyOf({ namespace, name }))),
    }),
})

export const FailRelease = decider(
  "FailRelease",
  { ...RefFields, revision: Natural, message: Text, isLate: Schema.Boolean },
  { ...byPlanner, decide: (_, command) => accept({ ...command, type: "ReleaseFailed" }) },
)

const OneResource = { ...RefFields, resource: Schema.Struct({ kind: Text, namespace: Text, name: Text }) }

export const PruneRelease = decider(
  "PruneRelease",
  { ...OneResource, isLastTry: Schema.Boolean },
  {
    ...forCaster,
    before: (_, { resource: { kind, namespace, name } }) => [
      { type: castableKind(kind)?.deletion ?? "", namespace, name },
    ],
    decide: (_, { namespace, name, resource }) => accept({ type: "ReleasePruned", namespace, name, resource }),
    otherwise: ({ isLastTry, ...command }, { message }) => [
      { ...command, type: isLastTry ? "ReleasePruningSkipped" : "ReleasePruningDeferred", reason: message },
    ],
  },
)

export const SpareResource = decider(
  "SpareResource",
  { ...OneResource, reason: Text },
  { ...byPlanner, decide: (_, command) => accept({ ...command, type: "ReleasePruningSkipped" }) },
)

export const ConcludeRelease = decider("ConcludeRelease", RefFields, {
  ...byPlanner,
  decide: (state, { namespace, name }) => {
    const { errand, latest } = state.releases.get(keyOf({ namespace, name })) ?? {}
    if (!errand || !latest) return accept()
    if (errand.stage === "prune") return accept({ type: "ReleaseDeployed", namespace, name, revision: latest.revision })
    return accept({ type: errand.purges ? "ReleasePurged" : "ReleaseUninstalled", namespace, name })
  },
})

function lastDeployed(state: State, ref: Ref): Content | undefined {
  const release = state.releases.get(keyOf(ref))
  return release?.deployed ? Result.getOrUndefined(storedContent(state, release, release.deployed)) : undefined
}

/** Nobody confirmed an undoing, so it prunes only what the failed revision created. */
const debrisOf = (state: State, release: Release, specs: Specs): Leftover[] =>
  leftoversOf(state, release, piecesOf(specs)).map((leftover) => {
    const { isNew, revision } = state.ownerships.get(titleOf(leftover)) ?? {}
    return isNew && revision === release.latest.revision
      ? leftover
      : { ...targetIn(leftover), kept: "It was there before the revision that was undone." }
  })

function undo(state: State, { namespace, name }: Ref, circumstances: Circumstances): Decision {
  const release = state.releases.get(keyOf({ namespace, name }))
  if (!release?.errand) return notFound(releaseTarget({ namespace, name }))
  const terms = { actor: release.errand.actor, timeoutSeconds: release.errand.timeoutSeconds }
  const content = lastDeployed(state, release)
  const leftovers = debrisOf(state, release, content?.specs ?? {})
  return content
    ? revise(state, { namespace, name, content, terms, leftovers, prune: true }, circumstances)
    : accept({ type: "ReleaseUninstallRequested", namespace, name, terms, leftovers })
}

/** Follows the failure of an atomic revision: back to the last that was deployed, or else to nothing. */
export const UndoRelease = decider("UndoRelease", RefFields, {
  ...forCaster,
  before: (state, ref) => [{ type: Cast.type, ...lastDeployed(state, ref)?.specs }],
  decide: undo,
  otherwise: ({ namespace, name }, { message }) => [{ type: "ReleaseUndoFailed", namespace, name, message }],
})

export const errandDeciders = [ProveRelease, FailRelease, PruneRelease, SpareResource, ConcludeRelease, UndoRelease]
