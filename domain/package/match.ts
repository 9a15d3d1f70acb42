import * as Result from "effect/Result"
import { runtimeOf, type TemplateSpec } from "../instance/template.ts"
import type { Node } from "../node/model.ts"
import type { State } from "../state.ts"
import { digestOf, idOf } from "./header-spec.ts"
import type { Contents } from "./model.ts"
import { type Build, buildFor, mountPathOf, type PackageMount, type PackagePin, type Platform } from "./mount-spec.ts"
import { rankOf, satisfies } from "./version-spec.ts"

/** A container is Linux on any host. */
export const platformFor = (template: TemplateSpec, host: Platform): Platform =>
  runtimeOf(template) === "container" ? { ...host, os: "linux" } : host

export const platformOn = (template: TemplateSpec, { facts }: Node): Platform | undefined =>
  facts?.platform && platformFor(template, facts.platform)

export const matchesOf = ({ packages }: State, { name, version }: PackageMount): Contents[] =>
  packages
    .within("stored", name)
    .flatMap(({ stored }) => (stored && satisfies(stored.header.release.version, version) ? [stored] : []))

export function buildOf({ header, chunks }: Contents): Build {
  const { os, arch, compress = "" } = header.release
  return { id: idOf(header), os, arch, digest: digestOf(header), compress, chunks }
}

/** The newest version that some node can run, so that a push for another platform spoils no rollout. */
function pinOf(state: State, template: TemplateSpec, mount: PackageMount, preferred = ""): PackagePin | undefined {
  const all = matchesOf(state, mount)
  const kept = all.filter(({ header }) => preferred.includes(digestOf(header)))
  const matches = kept.length > 0 ? kept : all
  const newestFirst = matches
    .map(({ header: { release } }) => ({ release, rank: rankOf(release.version) }))
    .sort((a, b) => Number(a.rank < b.rank) - Number(a.rank > b.rank))
    .map(({ release }) => release)
  const isRunnable = (release: Platform): boolean => {
    for (const node of state.nodes.values()) if (buildFor([release], platformOn(template, node))) return true
    return false
  }
  const version = (newestFirst.find(isRunnable) ?? newestFirst[0])?.version
  if (version === undefined) return undefined
  const builds = matches.filter(({ header }) => header.release.version === version).map(buildOf)
  return { name: mount.name, version, mountPath: mountPathOf(mount), builds }
}

/** For a release to record: the digests of each mount's builds. */
export const digestsIn = (pins: readonly PackagePin[]): string =>
  pins.map(({ builds }) => builds.map(({ digest }) => digest).join(" ")).join(",")

/** What a template's packages mean now, or which is missing. Those among `recorded` win while the cluster has them. */
export const pinsOf = (state: State, template: TemplateSpec, recorded = ""): Result.Result<PackagePin[], string> =>
  Result.all(
    (template.packages ?? []).map((mount, at) =>
      Result.fromNullishOr(
        pinOf(state, template, mount, recorded.split(",")[at]),
        () => `There is no package "${mount.name}"${mount.version ? ` of version ${mount.version}` : ""}.`,
      ),
    ),
  )
