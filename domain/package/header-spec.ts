import * as Schema from "effect/Schema"
import { between, Natural, rule, Text } from "../core/fields.ts"
import { COMPRESSIONS, PackageName, Platform } from "./mount-spec.ts"
import { PackageVersion } from "./version-spec.ts"

export const CHUNK_BYTES = 4 * 2 ** 20
export const MAX_PACKAGE_BYTES = 1000 * 2 ** 20
/** The longest that a route takes for a name. */
const MAX_ID_LENGTH = 100

const optional = Schema.optionalKey

const Line = Text.check(Schema.isMaxLength(1000, { message: "must have at most 1,000 characters" }))
const Lines = Schema.Array(Line).check(Schema.isMaxLength(32, { message: "must have at most 32 items" }))

export const Metadata = Schema.Struct({
  name: PackageName,
  version: PackageVersion,
  authors: optional(Lines),
  description: optional(Line),
  documentation: optional(Line),
  homepage: optional(Line),
  repository: optional(Line),
  license: optional(Line),
  keywords: optional(Lines),
  categories: optional(Lines),
})
export type Metadata = typeof Metadata.Type

export const Variant = Schema.Struct({ version: PackageVersion, ...Platform.fields })
export type Variant = typeof Variant.Type

export const Release = Schema.Struct({
  ...Variant.fields,
  /** In seconds since 1970. */
  built: optional(Natural),
  /** Of the archive, without the header. */
  size: Natural.check(
    rule((size: number) => size > 0, "must not be zero"),
    rule((size: number) => size <= MAX_PACKAGE_BYTES, "is over the limit of 1000 MiB"),
  ),
  checksum: Schema.String.check(
    Schema.isPattern(/^sha256:[0-9a-f]{64}$/, { message: "must be sha256: and 64 lower-case hexadecimal digits" }),
  ),
  compress: optional(Schema.Literals(COMPRESSIONS)),
})
export type Release = typeof Release.Type

export const idOf = ({ metadata, release }: { readonly metadata: Metadata; readonly release: Variant }): string =>
  [metadata.name, release.version, release.os, release.arch].join("_")

export const PackageId = Schema.String.check(
  Schema.isPattern(/^[\w.+-]{1,100}$/, { message: "must be a package's NAME_VERSION_OS_ARCH" }),
)

/** What an IPK file says of itself. */
export const Header = Schema.Struct({ metadata: Metadata, release: Release }).check(
  between((header, fault) => {
    if (idOf(header).length > MAX_ID_LENGTH)
      fault(`makes NAME_VERSION_OS_ARCH longer than ${MAX_ID_LENGTH} characters`, "metadata", "name")
  }),
)
export type Header = typeof Header.Type

export const digestOf = ({ release }: Header): string => release.checksum.slice("sha256:".length)

export const chunkCountOf = ({ release }: Header): number => Math.ceil(release.size / CHUNK_BYTES)

export const chunkSizeOf = ({ release }: Header, index: number): number =>
  Math.min(CHUNK_BYTES, release.size - index * CHUNK_BYTES)
