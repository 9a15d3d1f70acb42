import { existsSync, readdirSync } from "node:fs"
import { join, resolve } from "node:path"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { decoder } from "../../../domain/core/decode.ts"
import { Name } from "../../../domain/core/fields.ts"
import { same } from "../../../domain/core/same.ts"
import { Manifest } from "../../../domain/release/model.ts"
import { type Fault, Faulty } from "../fault.ts"
import { MANIFEST_FILE, type Source } from "../sources.ts"
import { Transcript } from "../transcript.ts"
import { isEmpty, pairNamed } from "../tree.ts"
import {
  type Leaf,
  leavesOf,
  merged,
  nested,
  parseValues,
  readTrees,
  type Values,
  valueIn,
  valueUnder,
} from "../values.ts"
import type { Root } from "./root.ts"

const YAML_FILE = /^[^.].*\.ya?ml$/i
const BASE_VALUES = /^values\.ya?ml$/i

export const ManifestFile = Schema.Struct({
  ...Manifest.fields,
  name: Name,
  namespace: Schema.optionalKey(Name),
  defaults: Schema.optionalKey(Schema.Record(Schema.String, Schema.Unknown)),
})

export type RunesetManifest = Omit<typeof ManifestFile.Type, "defaults"> & { readonly defaults: Values }

const decodeManifest = decoder(ManifestFile)

const parseManifest = (source: Source): RunesetManifest | undefined =>
  readTrees(source, ([tree, second], report) => {
    if (tree?.shape !== "mapping" || second)
      return void report((second ?? tree)?.offset ?? 0, "a manifest is one mapping, with a name and a version")
    const transcript = new Transcript(tree, SchemaAST.toEncoded(ManifestFile.ast), report)
    const decoded = decodeManifest(transcript.value)
    if (Result.isFailure(decoded)) return void decoded.failure.map((problem) => transcript.blame(problem))
    const defaults = pairNamed(tree, "defaults")?.value
    return {
      ...decoded.success,
      defaults: defaults && !isEmpty(defaults) ? (valueIn(defaults, () => {}) as Values) : {},
    }
  })

const yamlFilesIn = (directory: string): string[] =>
  existsSync(directory)
    ? readdirSync(directory)
        .filter((name) => YAML_FILE.test(name))
        .sort()
    : []

/** The manifest of a runeset whose layout is sound. */
export function manifestIn(root: Root): RunesetManifest {
  const { directory } = root
  const manifest = parseManifest(root.read(MANIFEST_FILE)) as RunesetManifest
  const faults: Fault[] = yamlFilesIn(directory)
    .filter((name) => name !== MANIFEST_FILE)
    .map((name) => ({
      file: join(directory, name),
      message: `is beside ${MANIFEST_FILE}, where it would not be read; move it to casts/ or values/`,
    }))
  if (!existsSync(join(directory, "casts"))) faults.push({ file: directory, message: "has no casts/ directory" })
  if (faults.length > 0) throw new Faulty(...faults)
  return manifest
}

/**
 * The files in `values/`. `values.yaml` is the base, and no order decides between the others. Where they clash, the
 * caster does: by picking one of them, or by giving the value.
 */
export function ownValues(root: Root, pickedFiles: readonly string[], given: Values): Values {
  const files = yamlFilesIn(join(root.directory, "values")).map((name) => {
    const source = root.read(join("values", name))
    return { name, file: source.file, values: parseValues(source) }
  })
  const isPicked = files.some(({ file }) => pickedFiles.some((picked) => resolve(picked) === resolve(file)))
  const others = files.filter(({ name }) => !BASE_VALUES.test(name))
  const faults: Fault[] = []
  const agreed = others.flatMap((one, at) =>
    leavesOf(one.values).filter(([path, value]: Leaf) => {
      const rival = others.findIndex(({ values }) => !same(path.reduce(valueUnder, values) ?? value, value))
      const isSettled = isPicked || path.reduce(valueUnder, given) !== undefined
      if (rival > at && !isSettled)
        faults.push({
          file: one.file,
          message: `sets ${path.join(".")}, and so does ${others[rival]?.name}; pick one with -f, as in -f values/${one.name}`,
        })
      return rival < 0
    }),
  )
  if (faults.length > 0) throw new Faulty(...faults.slice(0, 100))
  return merged([
    ...files.filter(({ name }) => BASE_VALUES.test(name)).map(({ values }) => values),
    ...agreed.map(nested),
  ])
}
