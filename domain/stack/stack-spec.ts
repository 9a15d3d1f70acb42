import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { clashesAmong, Env, fragmentsOf, hasSoundReferences, type Reference } from "../config/reference-spec.ts"
import {
  between,
  Choice,
  type Fault,
  Labels,
  MapOf,
  NonEmptyText,
  RefFields,
  Seconds,
  Text,
  withDefault,
} from "../core/fields.ts"
import { Probe } from "../instance/probe-spec.ts"

const optional = Schema.optionalKey

export const LOCK_FILE = ".terraform.lock.hcl"
export const MAX_FILES = 500
const MAX_CHECKS = 32

/** OpenTofu's own files, and the runner's. */
export const RESERVED_PATH = /^(\.terraform(\/|$)|\.?terraform\.tfstate|errored\.tfstate|\.runelog|zz_runelog)/i

const Files = MapOf(
  /^(?!(.*\/)?\.{0,2}(\/|$))[^\p{Cc}\p{Cs}\\]{1,255}$/u,
  "is not a relative path of up to 255 characters, with no . or .. in it",
  Text,
).check(Schema.isMaxProperties(MAX_FILES, { message: `must have at most ${MAX_FILES} files` }))

const Variables = MapOf(/^[A-Za-z_][\w-]*$/, "is not the name of a variable", Text.check(hasSoundReferences))

const Ruling = Choice("allow", "approve", "refuse")

const Admission = Schema.Struct({
  create: withDefault(Ruling, "allow"),
  update: withDefault(Ruling, "allow"),
  replace: withDefault(Ruling, "approve"),
  delete: withDefault(Ruling, "approve"),
})
export type Admission = typeof Admission.Type

const Adoptions = MapOf(
  /^[A-Za-z_][\w-]*(\.[A-Za-z_][\w-]*|\[(\d+|"[\w ./:@-]*")\])+$/,
  "is not the address of a resource, such as docker_volume.data",
  NonEmptyText,
)

const RootFields = {
  files: optional(Files),
  variables: optional(Variables),
  /** For providers and provisioners. */
  env: optional(Env),
  nodeSelector: optional(Labels),
  admission: withDefault(Admission, {}),
  /** The exact id of each resource that exists already, by its address. */
  adopt: optional(Adoptions),
  checks: optional(
    Schema.Array(Probe).check(Schema.isMaxLength(MAX_CHECKS, { message: `must have at most ${MAX_CHECKS} checks` })),
  ),
  /** For each call of `tofu`. */
  timeoutSeconds: withDefault(Seconds(1), 30 * 60),
}

/** All that a run is made from. */
export type Root = Schema.Struct<typeof RootFields>["Type"]

const isConfiguration = (path: string): boolean => /\.(tf|tofu)(\.json)?$/.test(path)

export const configurationOf = ({ files = {} }: Pick<Root, "files">): [path: string, text: string][] =>
  Object.entries(files).filter(([path]) => isConfiguration(path))

export const referencesIn = (text: string, home: string): Reference[] =>
  fragmentsOf(text, home).filter((fragment) => typeof fragment === "object")

export const referencesOfRoot = ({ variables = {}, env = {} }: Root, home: string): Reference[] =>
  [...Object.values(variables), ...Object.values(env)].flatMap((text) => referencesIn(text, home))

/** The runner would not download one. This only says so early. */
function hasRemoteModule(text: string): boolean {
  let isInModule = false
  for (const line of text.split("\n")) {
    if (/^[a-z]/.test(line)) isInModule = /^module\s/.test(line)
    const source = isInModule ? /\bsource\s*=\s*"([^"]*)"/.exec(line)?.[1] : undefined
    if (source === undefined) continue
    if (!/^\.\.?\//.test(source)) return true
    isInModule = false
  }
  return false
}

const namesSetIn = (path: string, text: string): string[] =>
  path.endsWith(".json")
    ? Result.getOrElse(
        Result.try(() => Object.keys(JSON.parse(text))),
        () => [],
      )
    : (text.match(/^[\w-]+(?=[ \t]*=)/gm) ?? [])

function checkFiles({ files = {}, variables = {} }: Pick<Root, "files" | "variables">, fault: Fault): void {
  const paths = Object.keys(files)
  if (!paths.some((path) => isConfiguration(path) && !path.includes("/")))
    fault("must have a .tf or .tofu file at the top, or else give dir", "files")
  for (const at of clashesAmong(paths)) fault("lies inside another file", "files", paths[at] ?? "")
  for (const [path, text] of Object.entries(files)) {
    if (RESERVED_PATH.test(path)) fault("is a name that OpenTofu or its runner uses", "files", path)
    if (isConfiguration(path) && hasRemoteModule(text))
      fault("calls a module from elsewhere, and stacks run offline: copy the module into the root", "files", path)
    if (!/^(terraform|[^/]*\.auto)\.tfvars(\.json)?$/.test(path)) continue
    for (const name of namesSetIn(path, text))
      if (Object.hasOwn(variables, name)) fault(`is set in ${path} too, which would win`, "variables", name)
  }
}

export const StackSpec = Schema.Struct({
  ...RefFields,
  labels: optional(Labels),
  /** A cast file's reader puts its files in its place. */
  dir: optional(NonEmptyText),
  ...RootFields,
}).check(
  between((spec, fault) => {
    if (spec.dir === undefined) checkFiles(spec, fault)
    else fault("is read by rune cast, and only without files", "dir")
    for (const name of Object.keys(spec.env ?? {}))
      if (/^(TF|TOFU)_/.test(name)) fault("is for the runner to set", "env", name)
    for (const field of ["variables", "env"] as const)
      for (const [key, text] of Object.entries(spec[field] ?? {}))
        if (
          referencesIn(text, spec.namespace).some((one) => one.name === spec.name && one.namespace === spec.namespace)
        )
          fault("takes from a secret or configmap of the stack's own name, which is for its outputs", field, key)
  }),
)
export type StackSpec = typeof StackSpec.Type
