import { envelope, keyOf, type Ref, revise, type Target, touch } from "../domain/core/envelope.ts"
import { titleOf } from "../domain/core/title.ts"
import {
  type CastEvent,
  type Leftover,
  type Ownership,
  REVISIONS_KEPT,
  type Release,
  type ReleaseEvent,
  type Rendering,
  type Revision,
  renderingKey,
  revisionsOf,
} from "../domain/release/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const observe = (draft: Draft, ref: Ref, fieldsOf: (release: Release) => Partial<Release>): void =>
  draft.update("releases", keyOf(ref), (release) => touch(release, draft.state, fieldsOf(release)))

const mark = (draft: Draft, resource: Target, fields: Pick<Ownership, "fate" | "kept">): void =>
  draft.update("ownerships", titleOf(resource), (ownership) => ({ ...ownership, ...fields }))

const ownedBy = (draft: Draft, release: Ref): Ownership[] => draft.state.ownerships.within("release", keyOf(release))

/** Whatever is neither claimed by `revision` nor left over has gone already. */
function leave(draft: Draft, release: Ref, leftovers: readonly Leftover[], revision?: number): void {
  const left = new Map(leftovers.map((leftover) => [titleOf(leftover), leftover]))
  for (const ownership of ownedBy(draft, release).filter((one) => one.revision !== revision)) {
    const leftover = left.get(titleOf(ownership))
    const fate = !leftover ? "pruned" : leftover.kept === undefined ? "doomed" : undefined
    mark(draft, ownership, { fate, kept: leftover?.kept })
  }
}

function disown(draft: Draft, release: Ref, isGone: (ownership: Ownership) => boolean): void {
  for (const ownership of ownedBy(draft, release).filter(isGone)) draft.remove("ownerships", titleOf(ownership))
}

const wasPruned = ({ fate }: Ownership): boolean => fate !== undefined

const superseding =
  (...statuses: readonly Revision["status"][]) =>
  (revision: Revision): Revision =>
    statuses.includes(revision.status) ? { ...revision, status: "superseded" } : revision

function pin(draft: Draft, { id, latest }: Release, pins: Rendering["pins"] = {}): void {
  if (Object.keys(pins).length > 0)
    draft.update("renderings", renderingKey(id, latest.revision), (one) => ({ ...one, pins: { ...one.pins, ...pins } }))
}

/** The revisions that stay on record beside a new one, which takes its tag from any that has it. */
function remembered(draft: Draft, release: Release, newTag?: string): Revision[] {
  const all = revisionsOf(release)
    .map(superseding("pending"))
    .map((one) => (one.tag === newTag ? { ...one, tag: undefined } : one))
  const tagged = all.filter(({ tag }) => tag).slice(-REVISIONS_KEPT)
  const stays = (one: Revision, at: number): boolean =>
    at > all.length - REVISIONS_KEPT || one.revision === release.deployed || tagged.includes(one)
  for (const [at, one] of all.entries())
    if (!stays(one, at)) draft.remove("renderings", renderingKey(release.id, one.revision))
  return all.filter(stays)
}

export const releaseReducers: Reducers<ReleaseEvent | CastEvent> = {
  CastTagged: () => {},
  ReleaseRevised: (draft, event) => {
    const { id, namespace, name, revision, restores, tag, origin, terms, specs, values, references } = event
    const { index, time, releases } = draft.state
    const release = releases.get(keyOf(event))
    if (release) pin(draft, release, event.latePins)
    const fields = {
      status: "pending",
      latest: { ...origin, revision, restores, tag, status: "pending", actor: terms.actor, index, createdAt: time },
      earlier: release ? remembered(draft, release, tag) : [],
      references,
      errand: { ...terms, stage: "rollout", since: time },
    } as const
    draft.put(
      "releases",
      release ? revise<Release>(release, draft.state, fields) : { ...fields, ...envelope(id, event, draft.state) },
    )
    draft.put("renderings", { releaseId: id, revision, specs, values })
    for (const claim of event.claims) draft.put("ownerships", { release: { namespace, name }, revision, ...claim })
    leave(draft, event, event.leftovers, revision)
  },
  ReleaseProved: (draft, { pins, ...ref }) =>
    observe(draft, ref, (release) => {
      const { errand } = release
      pin(draft, release, pins)
      return { errand: errand && { ...errand, stage: "prune", since: draft.state.time } }
    }),
  ReleasePruned: (draft, { resource }) => mark(draft, resource, { fate: "pruned" }),
  ReleasePruningDeferred: (draft, { resource }) => mark(draft, resource, { fate: "deferred" }),
  ReleasePruningSkipped: (draft, { resource, reason }) => mark(draft, resource, { fate: undefined, kept: reason }),
  ReleaseDeployed: (draft, event) => {
    disown(draft, event, wasPruned)
    observe(draft, event, ({ latest, earlier }) => ({
      status: "deployed",
      latest: { ...latest, status: "deployed", deployedAt: draft.state.time },
      earlier: earlier.map(superseding("deployed")),
      deployed: event.revision,
      errand: undefined,
    }))
  },
  ReleaseFailed: (draft, event) =>
    observe(draft, event, ({ latest, errand }) => ({
      status: "failed",
      latest: {
        ...latest,
        status: "failed",
        statusReason: event.isLate ? "TimedOut" : "Unhealthy",
        statusMessage: event.message,
      },
      errand: errand?.atomic ? { ...errand, stage: "undo" } : undefined,
    })),
  ReleaseUndoFailed: (draft, event) =>
    observe(draft, event, ({ latest }) => ({
      latest: { ...latest, statusMessage: `${latest.statusMessage} It could not be undone: ${event.message}` },
      errand: undefined,
    })),
  ReleaseUninstallRequested: (draft, event) => {
    leave(draft, event, event.leftovers)
    observe(draft, event, ({ latest, earlier }) => ({
      status: "uninstalling",
      latest: latest.status === "failed" ? latest : { ...latest, status: "uninstalled" },
      earlier: earlier.map(superseding("deployed")),
      deployed: undefined,
      errand: { ...event.terms, stage: "uninstall", since: draft.state.time },
    }))
  },
  ReleaseUninstalled: (draft, event) => {
    disown(draft, event, wasPruned)
    observe(draft, event, () => ({ status: "uninstalled", errand: undefined }))
  },
  ReleasePurged: (draft, event) => {
    const release = draft.state.releases.get(keyOf(event))
    if (!release) return
    disown(draft, event, () => true)
    for (const { revision } of revisionsOf(release)) draft.remove("renderings", renderingKey(release.id, revision))
    draft.remove("releases", keyOf(event))
  },
  ReleaseValuesRevealed: () => {},
}
