import { type Envelope, isoTime, keyOf, optionalTime, type Target } from "../core/envelope.ts"
import { titleOf } from "../core/title.ts"
import { type Kind, prefixOf } from "../kind.ts"
import type { State } from "../state.ts"
import { type Errand, type Origin, type Ownership, type Release, type Revision, revisionsOf } from "./model.ts"

export interface OwnedBy {
  readonly release: string
  readonly namespace: string
  readonly revision: number
  readonly manager: "runeset"
}

interface OwnerRef {
  readonly resourceType: string
  readonly namespace: string
  readonly name: string
}

export interface RevisionView extends Omit<Revision, "createdAt" | "deployedAt"> {
  readonly createdAt: string
  readonly deployedAt?: string
}

export interface ReleaseView extends Origin, Pick<Revision, "revision" | "status" | "statusReason" | "statusMessage"> {
  readonly id: string
  readonly name: string
  readonly namespace: string
  /** What the cluster is doing for it. */
  readonly stage?: Errand["stage"]
  readonly deployedRevision?: number
  readonly owns: readonly (OwnerRef & Pick<Ownership, "kept">)[]
  readonly references: readonly OwnerRef[]
  /** Oldest first. */
  readonly history: readonly RevisionView[]
  readonly createdAt: string
  readonly updatedAt: string
  readonly endedAt?: string
}

export function ownershipOf(state: State, kind: string, { id, namespace, name }: Envelope): Ownership | undefined {
  const ownership = state.ownerships.size > 0 ? state.ownerships.get(titleOf({ kind, namespace, name })) : undefined
  return ownership?.id === id ? ownership : undefined
}

/** For the view of a resource that a release may own. */
export function ownedBy(state: State, kind: string, row: Envelope): OwnedBy | undefined {
  const { release, revision = 0 } = ownershipOf(state, kind, row) ?? {}
  return release && { release: release.name, namespace: release.namespace, revision, manager: "runeset" }
}

export const isUninstalled = ({ status }: Release): boolean => status === "uninstalled"

const ownerRef = ({ kind, namespace, name }: Target): OwnerRef => ({ resourceType: kind, namespace, name })

function viewRelease(state: State, release: Release): ReleaseView {
  const { id, name, namespace, status, latest } = release
  const { revision, statusReason, statusMessage, source, manifest, valueNames } = latest
  return {
    id,
    name,
    namespace,
    status,
    statusReason,
    statusMessage,
    stage: release.errand?.stage,
    revision,
    deployedRevision: release.deployed,
    source,
    manifest,
    valueNames,
    owns: state.ownerships.within("release", keyOf(release)).map((one) => ({ ...ownerRef(one), kept: one.kept })),
    references: release.references.map(ownerRef),
    history: revisionsOf(release).map((one) => ({
      ...one,
      createdAt: isoTime(one.createdAt),
      deployedAt: optionalTime(one.deployedAt),
    })),
    createdAt: isoTime(release.createdAt),
    updatedAt: isoTime(release.updatedAt),
    ...(isUninstalled(release) && { endedAt: isoTime(release.updatedAt) }),
  }
}

export const releaseKind: Kind<Release, ReleaseView> = {
  name: "release",
  plural: "releases",
  aliases: [],
  namespaced: true,
  table: "releases",
  find: (state, ref) => state.releases.get(keyOf(ref)),
  list: (state, namespace, from) => state.releases.values(prefixOf(namespace), from && keyOf(from)),
  view: viewRelease,
  hasEnded: isUninstalled,
  deletion: "UninstallRelease",
}
