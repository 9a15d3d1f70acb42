import * as Iterable from "effect/Iterable"
import { isoTime, keyOf } from "../core/envelope.ts"
import type { Kind } from "../kind.ts"
import { isUninstalled, releaseKind } from "../release/kind.ts"
import type { Release } from "../release/model.ts"
import { serviceKind } from "../service/kind.ts"
import type { State } from "../state.ts"
import type { AppSpec } from "./app-spec.ts"
import { DeleteAppSpec } from "./catalogue.ts"
import { dependentsOf, volumesOfApp } from "./links.ts"
import { editionsOf, type Listing, versionOf } from "./model.ts"
import type { Binding } from "./order-spec.ts"
import type { Sizes } from "./size-spec.ts"

interface Common {
  readonly id: string
  readonly name: string
  readonly createdAt: string
  readonly updatedAt: string
}

export interface AppSpecView extends Common, AppSpec {
  readonly generation: number
  readonly version: string
  /** Newest first. */
  readonly versions: readonly string[]
}

export interface AppView extends Common, Sizes {
  readonly namespace: string
  readonly spec?: string
  readonly version?: string
  readonly revision: number
  /** Its service's, or `Stopped`, `Destroying` or `Destroyed`. */
  readonly status: string
  readonly statusMessage?: string
  readonly replicas: number
  readonly depends: readonly Binding[]
  readonly usedBy: readonly string[]
  readonly volumes: readonly string[]
}

export const appSpecKind: Kind<Listing, AppSpecView> = {
  name: "appspec",
  plural: "appspecs",
  aliases: [],
  namespaced: false,
  table: "appSpecs",
  find: (state, { name }) => state.appSpecs.get(name),
  list: (state, _, from) => state.appSpecs.values("", from?.name),
  view: (_, listing) => ({
    id: listing.id,
    generation: listing.generation,
    ...listing.latest.spec,
    version: versionOf(listing.latest),
    versions: editionsOf(listing).map(versionOf),
    createdAt: isoTime(listing.createdAt),
    updatedAt: isoTime(listing.updatedAt),
  }),
  deletion: DeleteAppSpec.type,
}

function standingOf(state: State, release: Release): Pick<AppView, "status" | "statusMessage" | "replicas"> {
  const service = state.services.get(keyOf(release))
  if (isUninstalled(release)) return { status: "Destroyed", replicas: 0 }
  const replicas = service?.scale ?? 0
  if (release.status === "uninstalling") return { status: "Destroying", replicas }
  if (!service) return { status: "Failed", statusMessage: "Its service was deleted. Upgrade it.", replicas }
  const { status, statusMessage } = serviceKind.view(state, service)
  return replicas === 0 ? { status: "Stopped", replicas } : { status, statusMessage, replicas }
}

function viewApp(state: State, release: Release): AppView {
  const { id, name, namespace, latest } = release
  return {
    id,
    name,
    namespace,
    spec: latest.manifest?.name,
    version: latest.manifest?.version,
    revision: latest.revision,
    ...standingOf(state, release),
    ...latest.manifest?.app?.sizes,
    depends: latest.manifest?.app?.bindings ?? [],
    usedBy: dependentsOf(state, release).map((other) => other.name),
    volumes: volumesOfApp(state, release).map((volume) => volume.name),
    createdAt: isoTime(release.createdAt),
    updatedAt: isoTime(release.updatedAt),
  }
}

const isApp = (release: Release): boolean => release.latest.manifest?.app !== undefined

/** An app has no row of its own. It is a release, seen from its spec. */
export const appKind: Kind<Release, AppView> = {
  name: "app",
  plural: "apps",
  aliases: [],
  namespaced: true,
  table: "releases",
  includes: isApp,
  find: (state, ref) => [releaseKind.find(state, ref)].find((release) => release && isApp(release)),
  list: (state, namespace, from) => Iterable.filter(releaseKind.list(state, namespace, from), isApp),
  view: viewApp,
  hasEnded: isUninstalled,
  deletion: "DestroyApp",
}
