import * as Schema from "effect/Schema"
import type { Ref } from "../core/envelope.ts"
import { AbsolutePath, AccountId, between, MapOf, Mode, Name, rule, Text } from "../core/fields.ts"

export type ConfigKind = "secret" | "configmap"

/** A secret or configmap, and perhaps one of its keys. A name of `id/ID` finds it by id. */
export interface Reference extends Ref {
  readonly kind: ConfigKind
  readonly key?: string
}

export const KEY_PATTERN = /^(?!\.\.?$)[\w.-]{1,256}$/
export const KEY_RULE = "is not a key: use up to 256 letters, digits, '.', '_' and '-'"

const NAME = "[a-z0-9-]{1,63}"
const KEY = String.raw`(?:/(?<key>[\w.-]{1,256}))?`
const SHORT = new RegExp(
  String.raw`^(?<kind>secret|configmap):(?<name>${NAME})(?:\.(?<namespace>${NAME})\.rune)?${KEY}$`,
)
const LONG = new RegExp(
  `^rune://(?<kind>secret|configmap)/(?<namespace>${NAME})/(?<name>id/[0-9A-Z]{26}|${NAME})${KEY}$`,
)
const BRACED = /\{\{\s*((?:secret\s*:|configmap\s*:|rune:\/\/)[^{}]{0,512})\}\}/

/** `secret:name/key`, `secret:name.namespace.rune/key` or `rune://secret/namespace/name/key`, with or without braces. */
export function parseReference(text: string, home: string): Reference | undefined {
  const bare = text.replace(/\s+/g, "").replace(/^\{\{(.*)\}\}$/, "$1")
  const parts = (SHORT.exec(bare) ?? LONG.exec(bare))?.groups
  return (
    parts && {
      kind: parts.kind as ConfigKind,
      namespace: parts.namespace ?? home,
      name: parts.name ?? "",
      key: parts.key,
    }
  )
}

/** Text cut at its `{{ secret:name/key }}` references. One that is malformed, or has no key, is `undefined`. */
export const fragmentsOf = (text: string, home: string): (string | Reference | undefined)[] =>
  text.split(BRACED).map((piece, at) => {
    if (at % 2 === 0) return piece
    const reference = parseReference(piece, home)
    return reference?.key === undefined ? undefined : reference
  })

export const hasSoundReferences = rule(
  (text: string) => !text.includes("{{") || !fragmentsOf(text, "").includes(undefined),
  "has a malformed reference: write {{ secret:name/key }} or {{ configmap:name.namespace.rune/key }}",
)

export const sourceKeyOf = ({ kind, namespace, name }: Reference): string => `${kind} ${namespace}/${name}`

export const VARIABLE_NAME = /^[!-<>-~]+$/

export const Env = MapOf(
  VARIABLE_NAME,
  "is not a variable name: use printable ASCII without spaces or '='",
  Text.check(hasSoundReferences),
)

const SourceMapping = Schema.Struct({
  secret: Schema.optionalKey(Name),
  configmap: Schema.optionalKey(Name),
  namespace: Schema.optionalKey(Name),
  prefix: Schema.optionalKey(
    Schema.String.check(Schema.isPattern(/^([A-Za-z_]\w*)?$/, { message: "must be the start of a variable name" })),
  ),
}).check(
  rule(
    (source: { readonly secret?: string; readonly configmap?: string }) => "secret" in source !== "configmap" in source,
    "must have exactly one of secret and configmap",
  ),
)

const isWholeSource = (text: string): boolean => {
  const reference = parseReference(text, "")
  return reference !== undefined && reference.key === undefined
}

export const EnvSource = Schema.Union([
  Schema.String.check(
    rule(isWholeSource, "must be secret:NAME or configmap:NAME, with .NAMESPACE.rune after it if need be"),
  ),
  SourceMapping,
])
export type EnvSource = typeof EnvSource.Type

export function sourceOf(source: EnvSource, home: string): Reference & { readonly prefix?: string } {
  if (typeof source === "string") return parseReference(source, home) as Reference
  const { secret, configmap = "", namespace = home, prefix } = source
  return { kind: secret ? "secret" : "configmap", namespace, name: secret ?? configmap, prefix }
}

export const RelativePath = Text.check(
  rule(
    (path: string) => path.split("/").every((segment) => !["", ".", ".."].includes(segment)),
    "must be a relative path, with no . or .. in it",
  ),
)

const Key = Schema.String.check(Schema.isPattern(KEY_PATTERN, { message: KEY_RULE }))

const Items = Schema.Array(Schema.Struct({ key: Key, path: RelativePath })).check(
  between((items: readonly { readonly path: string }[], fault) => {
    for (const at of clashesAmong(items.map(({ path }) => path))) fault("clashes with another item's", at, "path")
  }),
)

/** The positions of paths that repeat an earlier one, or lie inside any other. */
export function clashesAmong(paths: readonly string[]): number[] {
  const first = new Map(paths.map((path, at) => [path, at] as const).reverse())
  const parentsOf = (path: string): string[] => Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index))
  return paths.flatMap((path, at) =>
    first.get(path) !== at || parentsOf(path).some((parent) => first.has(parent)) ? at : [],
  )
}

const MountFields = {
  name: Name,
  mountPath: AbsolutePath,
  items: Schema.optionalKey(Items),
  /** The mount is one file, with this key's value. */
  key: Schema.optionalKey(Key),
  /** Of each file. */
  fsUser: Schema.optionalKey(AccountId),
  fsGroup: Schema.optionalKey(AccountId),
  fsMode: Schema.optionalKey(Mode),
}

const keyOrItems = between(({ key, items }: { readonly key?: string; readonly items?: unknown }, fault) => {
  if (key !== undefined && items) fault("cannot be used with items", "key")
})

export const SecretMount = Schema.Struct({ ...MountFields, secretName: Schema.optionalKey(Name) }).check(keyOrItems)
export const ConfigmapMount = Schema.Struct({ ...MountFields, configmapName: Schema.optionalKey(Name) }).check(
  keyOrItems,
)

type WrittenMount = Schema.Struct<typeof MountFields>["Type"]

/** A folder of files, one for each key, or for each of `items`. With a `key`, only that item is mounted. */
export interface Mount extends WrittenMount {
  readonly source: Reference
}

const mountOf = (mount: WrittenMount, source: Reference): Mount =>
  mount.key === undefined ? { ...mount, source } : { ...mount, source, items: [{ key: mount.key, path: mount.key }] }

export interface HasMounts {
  readonly secretMounts?: readonly (typeof SecretMount.Type)[]
  readonly configmapMounts?: readonly (typeof ConfigmapMount.Type)[]
}

/** A mount that names no source takes the one of its own name. */
export const mountsOf = ({ secretMounts = [], configmapMounts = [] }: HasMounts, namespace: string): Mount[] => [
  ...secretMounts.map((mount) => mountOf(mount, { kind: "secret", namespace, name: mount.secretName ?? mount.name })),
  ...configmapMounts.map((mount) =>
    mountOf(mount, { kind: "configmap", namespace, name: mount.configmapName ?? mount.name }),
  ),
]
