import * as Schema from "effect/Schema"
import { AbsolutePath } from "../core/fields.ts"
import { WantedVersion } from "./version-spec.ts"

const MAX_PACKAGES = 32

export const PackageName = Schema.String.check(
  Schema.isPattern(/^[a-z][a-z0-9_-]{0,62}$/, {
    message: "must be 1 to 63 lower-case letters, digits, '-' and '_', and start with a letter",
  }),
)

export const PackageMount = Schema.Struct({
  name: PackageName,
  version: Schema.optionalKey(WantedVersion),
  mountPath: Schema.optionalKey(AbsolutePath),
})
export type PackageMount = typeof PackageMount.Type

export const PackageMounts = Schema.Array(PackageMount).check(
  Schema.isMaxLength(MAX_PACKAGES, { message: `must have at most ${MAX_PACKAGES} packages` }),
)

export const mountPathOf = ({ name, mountPath }: PackageMount): string => mountPath ?? `/usr/innerstack/${name}`

export const COMPRESSIONS = ["gzip", "xz", ""] as const
export type Compression = (typeof COMPRESSIONS)[number]

const PlatformWord = Schema.String.check(
  Schema.isPattern(/^[a-z0-9]{1,16}$/, { message: "must be one lower-case word, such as linux, all, amd64 or src" }),
)

/** In Go's words. The system `all` and the architecture `src` suit any node. */
export const Platform = Schema.Struct({ os: PlatformWord, arch: PlatformWord })
export type Platform = typeof Platform.Type

/** All that a node needs to fetch a package. */
export interface Build extends Platform {
  /** The package's `NAME_VERSION_OS_ARCH`. */
  readonly id: string
  /** The SHA-256 of its archive, which is the chunks one after another. */
  readonly digest: string
  readonly compress: Compression
  readonly chunks: readonly string[]
}

/** What a mount came to mean for one rollout: one version, with its build for each platform. */
export interface PackagePin {
  readonly name: string
  readonly version: string
  readonly mountPath: string
  readonly builds: readonly Build[]
}

export function buildFor<One extends Platform>(builds: readonly One[], platform?: Platform): One | undefined {
  for (const os of [platform?.os, "all"])
    for (const arch of [platform?.arch, "src"]) {
      const build = builds.find((one) => one.os === os && one.arch === arch)
      if (build) return build
    }
  return undefined
}

/** The key under which those that ask for a package are indexed. */
export const packageKeyOf = ({ name }: { readonly name: string }): string => `package ${name}`

type Pinned = { readonly pins?: readonly PackagePin[] }

export type PinView = { readonly package: string; readonly checksum: string }

export const viewPins = ({ pins }: Pinned): PinView[] | undefined =>
  pins?.flatMap(({ builds }) => builds.map(({ id, digest }) => ({ package: id, checksum: `sha256:${digest}` })))

export const pinnedIdsOf = ({ pins = [] }: Pinned): string[] => pins.flatMap(({ builds }) => builds.map(({ id }) => id))
