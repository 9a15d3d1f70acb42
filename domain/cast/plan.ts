import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { titleOf } from "../core/title.ts"
import type { Tagged } from "../decider.ts"
import { type Health, READY } from "../kind.ts"
import { type Planner, SLICE_ROWS } from "../planner.ts"
import { type Errand, type Ownership, type Release, targetIn } from "../release/model.ts"
import type { State } from "../state.ts"
import { CASTABLE_KINDS } from "./cast.ts"
import { ConcludeRelease, FailRelease, ProveRelease, PruneRelease, SpareResource, UndoRelease } from "./errands.ts"
import { castableKind, holdingsOf } from "./ownership.ts"

/** The rest between two looks grows with what is looked at, so looking takes a small share of the leader's time. */
const LEAST_REST_MS = 50
const REST_MS_PER_RESOURCE = 0.25

const refOf = ({ namespace, name }: Ref): Ref => ({ namespace, name })

function healthOf(state: State, ownership: Ownership): Health {
  const kind = castableKind(ownership.kind)
  const row = kind?.find(state, ownership)
  if (!kind || !row || isDeleting(row)) return { status: "failed", message: "It was deleted meanwhile." }
  return kind.health?.(state, row) ?? READY
}

function judgeRollout(state: State, release: Release, errand: Errand, isLate: boolean): Tagged[] {
  const { revision } = release.latest
  const unready = state.ownerships
    .within("release", keyOf(release))
    .filter((ownership) => ownership.revision === revision)
    .map((ownership) => ({ ownership, health: healthOf(state, ownership) }))
    .filter(({ health }) => health.status !== "ready")
  if (unready.length === 0) return [ProveRelease.make(refOf(release))]
  const failed = unready.find(({ health }) => health.status === "failed")
  const worst = failed ?? (isLate ? unready[0] : undefined)
  if (!worst) return []
  const verdict = failed ? "failed" : `was not ready within ${errand.timeoutSeconds} s`
  const message = `The ${titleOf(worst.ownership)} ${verdict}. ${worst.health.message ?? ""}`.trimEnd()
  return [FailRelease.make({ ...refOf(release), revision, message, isLate: !failed })]
}

/** One kind at a time, against the order of a cast, and each only once the one before has gone. */
function pruneNext(state: State, release: Release, { deletesData }: Errand, isLate: boolean): Tagged[] {
  const ref = refOf(release)
  const leaving = holdingsOf(state, release).filter(({ ownership }) => ownership.fate !== undefined)
  const going = new Set(isLate ? [] : leaving.filter(({ row }) => isDeleting(row)).map(({ kind }) => kind))
  const waiting = leaving.filter(({ row, ownership }) => ownership.fate !== "pruned" && !isDeleting(row))
  const untried = waiting.filter(({ ownership }) => ownership.fate === "doomed")
  const isLastTry = untried.length === 0 && going.size === 0
  const doomed = isLastTry ? waiting : untried
  const next = CASTABLE_KINDS.findLast((kind) => going.has(kind) || doomed.some((one) => one.kind === kind))
  if (!next) return [ConcludeRelease.make(ref)]
  return doomed
    .filter(({ kind }) => kind === next)
    .slice(0, SLICE_ROWS)
    .map(({ kind, row, ownership }) => {
      const [resource, reason] = [targetIn(ownership), deletesData ? undefined : kind.precious?.(state, row)]
      return reason
        ? SpareResource.make({ ...ref, resource, reason })
        : PruneRelease.make({ ...ref, resource, isLastTry })
    })
}

function nextFor(state: State, release: Release, now: number): Tagged[] {
  const { errand } = release
  if (!errand) return []
  if (errand.stage === "undo") return [UndoRelease.make(refOf(release))]
  const isLate = now >= errand.since + errand.timeoutSeconds * 1000
  return (errand.stage === "rollout" ? judgeRollout : pruneNext)(state, release, errand, isLate)
}

/**
 * Sees revisions through, and uninstalls. Health follows from tables that only a kind knows, so it looks by the clock
 * while a release is busy, and no other write pays for it.
 */
export const releasePlanner: Planner = {
  name: "releases",
  watches: ["releases", "ownerships"],
  plan(state, _changes, _observations, now) {
    const busy = [...state.releases.sorted("busy")]
    const intents = busy.flatMap((release) =>
      nextFor(state, release, now).map((command) => ({ command, cause: release.revision })),
    )
    const size = busy.reduce((sum, release) => sum + state.ownerships.count("release", keyOf(release)), 0)
    const restMs = Math.max(LEAST_REST_MS, Math.ceil(size * REST_MS_PER_RESOURCE))
    return { intents, wakeAt: busy.length > 0 ? now + restMs : undefined }
  },
}
