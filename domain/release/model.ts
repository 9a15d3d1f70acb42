import * as Schema from "effect/Schema"
import { AppFacts } from "../app/order-spec.ts"
import type { Actor } from "../core/actor.ts"
import { type Envelope, keyOf, type Ref, type Target } from "../core/envelope.ts"
import { Text } from "../core/fields.ts"
import { sortable, Table } from "../core/table.ts"
import { titleOf } from "../core/title.ts"
import type { FieldChange } from "../history/model.ts"

/** Revisions kept for `history` and `rollback`, besides the last that was deployed and as many again with tags. */
export const REVISIONS_KEPT = 10

export const DEFAULT_TIMEOUT_SECONDS = 15 * 60

const Short = Text.check(Schema.isMaxLength(4096, { message: "must have at most 4,096 characters" }))

export const ReleaseSource = Schema.Struct({
  type: Short,
  location: Short,
  ref: Schema.optionalKey(Short),
  digest: Schema.optionalKey(Short),
})
export type ReleaseSource = typeof ReleaseSource.Type

export const Manifest = Schema.Struct({
  name: Short,
  version: Schema.optionalKey(Short),
  description: Schema.optionalKey(Short),
  app: Schema.optionalKey(AppFacts),
})
export type Manifest = typeof Manifest.Type

export const Tag = Schema.String.check(
  Schema.isPattern(/^(?!\d+$)\w[\w.+-]{0,127}$/, {
    message: "must be up to 128 letters, digits, '_', '.', '+' and '-', and not only digits",
  }),
)

export type ReleaseStatus = "pending" | "deployed" | "superseded" | "failed" | "uninstalling" | "uninstalled"

/** Specs by plural, with their sensitive fields sealed. */
export type Specs = Readonly<Record<string, readonly object[] | undefined>>

/** What a revision is made from. A rollback copies it. */
export interface Origin {
  readonly source?: ReleaseSource
  readonly manifest?: Manifest
  /** The dotted paths of the values that its caster gave. */
  readonly valueNames: readonly string[]
}

export interface Revision extends Origin {
  readonly tag?: string
  readonly revision: number
  readonly status: ReleaseStatus
  readonly statusReason?: "Unhealthy" | "TimedOut"
  readonly statusMessage?: string
  readonly actor: Actor
  /** The entry that made it. */
  readonly index: number
  readonly createdAt: number
  readonly deployedAt?: number
  /** The revision that it is a rollback to. */
  readonly restores?: number
}

/** What the cluster has yet to do for a release, with the rights of whoever asked. */
export interface Errand {
  readonly stage: "rollout" | "prune" | "undo" | "uninstall"
  readonly actor: Actor
  readonly timeoutSeconds: number
  readonly since: number
  readonly atomic?: boolean
  readonly deletesData?: boolean
  readonly purges?: boolean
}

export interface Release extends Envelope {
  readonly status: ReleaseStatus
  readonly latest: Revision
  /** Oldest first. */
  readonly earlier: readonly Revision[]
  /** The last revision that was deployed, unless the release was uninstalled since. */
  readonly deployed?: number
  readonly references: readonly Target[]
  readonly errand?: Errand
}

/** The bulk of a revision. It has a row of its own, so that a change of status does not write it again. */
export interface Rendering {
  readonly releaseId: string
  readonly revision: number
  readonly specs: Specs
  /** Sealed JSON. */
  readonly values?: string
  /** Image digests, by the title of the resource, and those of its packages under a key beside that. */
  readonly pins?: Readonly<Record<string, string>>
}

/** It binds one incarnation, so a resource that is made again under the name belongs to nobody. */
export interface Claim extends Target {
  readonly id: string
  /** The revision created the resource. */
  readonly isNew?: true
}

export interface Ownership extends Claim {
  readonly release: Ref
  /** The last revision that had it. */
  readonly revision: number
  /** One whose deletion was refused is `deferred` until the others have gone, since one of them may be using it. */
  readonly fate?: "doomed" | "deferred" | "pruned"
  /** Why it stays, though the release no longer has it. */
  readonly kept?: string
}

/** An owned resource that is no longer wanted. It goes, unless there is a reason why it is `kept`. */
export interface Leftover extends Target {
  readonly kept?: string
}

export type Terms = Omit<Errand, "stage" | "since">

export type ReleaseEvent = Ref &
  (
    | {
        type: "ReleaseRevised"
        id: string
        revision: number
        restores?: number
        tag?: string
        origin: Origin
        terms: Terms
        specs: Specs
        values?: string
        claims: readonly Claim[]
        references: readonly Target[]
        leftovers: readonly Leftover[]
        /** For the revision before this one. */
        latePins?: Readonly<Record<string, string>>
      }
    | { type: "ReleaseProved"; pins: Readonly<Record<string, string>> }
    | { type: "ReleasePruned"; resource: Target }
    | { type: "ReleasePruningDeferred"; resource: Target; reason: string }
    | { type: "ReleasePruningSkipped"; resource: Target; reason: string }
    | { type: "ReleaseDeployed"; revision: number }
    | { type: "ReleaseFailed"; revision: number; message: string; isLate?: boolean }
    | { type: "ReleaseUndoFailed"; message: string }
    | { type: "ReleaseUninstallRequested"; terms: Terms; leftovers: readonly Leftover[] }
    | { type: "ReleaseUninstalled" }
    | { type: "ReleasePurged" }
    | { type: "ReleaseValuesRevealed"; revision: number }
  )

/** A cast that is no release has only its entry to bear the tag. */
export type CastEvent = { type: "CastTagged"; tag: string }

/** One line of a plan, or of a difference. Sealed values are masked. */
export interface Step extends Target {
  readonly action: "create" | "update" | "unchanged" | "adopt" | "prune" | "keep"
  readonly fields: readonly FieldChange[]
  readonly reason?: string
}

export const releaseTarget = ({ namespace, name }: Ref): Target => ({ kind: "release", namespace, name })

export const targetIn = ({ kind, namespace, name }: Target): Target => ({ kind, namespace, name })

export const revisionsOf = ({ earlier, latest }: Release): Revision[] => [...earlier, latest]

export const renderingKey = (releaseId: string, revision: number): string => `${releaseId} ${sortable(revision)}`

/** The values that the last revision was given and `names` leaves out. A mapping may replace a scalar, or the reverse. */
export function omittedValues(last: readonly string[], names: readonly string[]): string[] {
  const prefixesOf = (name: string): string[] => name.split(".").map((_, at, steps) => steps.slice(0, at + 1).join("."))
  const [given, touched] = [new Set(names), new Set(names.flatMap(prefixesOf))]
  return last.filter((name) => !touched.has(name) && !prefixesOf(name).some((prefix) => given.has(prefix)))
}

const MAX_LISTED = 20

export const briefly = (items: readonly string[]): string =>
  items.slice(0, MAX_LISTED).join(", ") + (items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : "")

export const complaintOfOmission = (omitted: readonly string[]): string =>
  `The last revision was given values that this cast omits: ${briefly(omitted)}. ` +
  "Give them again, keep them with --reuse-values, or drop them with --reset-values."

const installedApp = ({ status, latest: { manifest } }: Release): Manifest | undefined =>
  manifest?.app && status !== "uninstalled" ? manifest : undefined

export const releases = Table.empty({
  key: (release: Release) => keyOf(release),
  indexes: {
    busy: ({ errand }) => errand?.stage,
    appSpec: (release) => installedApp(release)?.name,
    boundTo: (release) => installedApp(release)?.app?.bindings.map(({ app }) => `${release.namespace}/${app}`),
  },
})

export const renderings = Table.empty<Rendering>({
  key: ({ releaseId, revision }) => renderingKey(releaseId, revision),
})

export const ownerships = Table.empty({
  key: (ownership: Ownership) => titleOf(ownership),
  indexes: { release: ({ release }) => keyOf(release) },
  tallies: { release: ({ release }) => keyOf(release) },
})
