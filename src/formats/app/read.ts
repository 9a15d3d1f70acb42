import * as Result from "effect/Result"
import * as SchemaAST from "effect/SchemaAST"
import { complaintOf } from "../../../domain/app/answers.ts"
import { AppSpec } from "../../../domain/app/app-spec.ts"
import type { Field } from "../../../domain/app/field-spec.ts"
import type { Given } from "../../../domain/app/order-spec.ts"
import { decoder, type Path, type Problem } from "../../../domain/core/decode.ts"
import { Faulty } from "../fault.ts"
import { parseToml } from "../runefile/toml.ts"
import { type Source, sourceAt } from "../sources.ts"
import { Transcript } from "../transcript.ts"
import { isValues, merged, parseValues, readTrees, type Value, type Values, valueUnder } from "../values.ts"

const MAX_TOML_CHARS = 256 * 1024

const decode = decoder(AppSpec)

export async function textAt(file: string): Promise<Source> {
  const source = await sourceAt(file)
  if (!("text" in source)) throw new Faulty(source)
  if (source.text.length > MAX_TOML_CHARS) throw new Faulty({ file, message: "is over the limit of 256 KiB" })
  return source
}

const faultyDefaults = (fields: readonly Field[] = [], path: Path): Problem[] =>
  fields.flatMap((field, at) => {
    const message = complaintOf(field, field.default ?? "")
    const own = message ? [{ path: [...path, at, "default"], message }] : []
    return [...own, ...faultyDefaults(field.items, [...path, at, "items"])]
  })

/** The TOML parser would keep them inside a script. */
const withoutReturns = (source: Source): Source => ({ ...source, text: source.text.replaceAll("\r\n", "\n") })

/** Throws every fault, each with its line. */
export const parseAppSpec = (source: Source): AppSpec =>
  readTrees(
    withoutReturns(source),
    ([root], report) => {
      const transcript = root && new Transcript(root, SchemaAST.toEncoded(AppSpec.ast), report)
      const decoded = decode(transcript?.value)
      const problems = Result.isFailure(decoded)
        ? decoded.failure
        : faultyDefaults(decoded.success.configs, ["configs"])
      for (const problem of problems) transcript?.blame(problem)
      return Result.getOrUndefined(decoded) as AppSpec
    },
    parseToml,
  )

export interface ValueFlags {
  readonly values?: readonly string[]
  readonly set?: readonly string[]
  readonly setFile?: readonly string[]
  readonly unset?: readonly string[]
}

/** A number steps into a list that a file has given. */
function withValue(tree: Value | undefined, [step, ...rest]: readonly string[], value: Value): Value {
  if (step === undefined) return value
  if (!Array.isArray(tree) || !/^\d+$/.test(step))
    return { ...(isValues(tree) && tree), [step]: withValue(valueUnder(tree, step), rest, value) }
  const at = Math.min(Number(step), tree.length)
  return tree.toSpliced(at, 1, withValue(tree[at], rest, value))
}

/** A key that is left blank in a file says nothing. Only `--unset` may forget a password. */
function withoutBlanks(value: Value): Value {
  if (Array.isArray(value)) return value.map(withoutBlanks)
  if (!isValues(value)) return value
  const filled = Object.entries(value).filter(([, inner]) => inner !== null)
  return Object.fromEntries(filled.map(([key, inner]) => [key, withoutBlanks(inner)]))
}

/** A complaint leaves the text out, since it may be a password. */
function split(flag: string, assignment: string): [name: string, text: string] {
  const [name = "", text] = assignment.split(/=(.*)/s)
  if (text === undefined) throw new Faulty({ file: flag, message: "must have a name and =, as in group.field=text" })
  return [name, text]
}

/** Files of YAML, JSON or TOML, and then the flags. A later one wins. */
export async function givenTo({ values = [], set = [], setFile = [], unset = [] }: ValueFlags): Promise<Given> {
  const layers: Values[] = []
  for (const file of values)
    layers.push(parseValues(withoutReturns(await textAt(file)), /\.toml$/i.test(file) ? parseToml : undefined))
  const changes: [string, Value][] = unset.map((name) => [name, null])
  for (const [name, file] of setFile.map((one) => split("--set-file", one)))
    changes.push([name, (await textAt(file)).text])
  changes.push(...set.map((one) => split("--set", one)))
  const pathOf = (name: string): string[] =>
    name
      .trim()
      .replace(/\[([^\]]*)\]/g, ".$1")
      .split(".", 4)
  return changes.reduce<Value>(
    (tree, [name, value]) => withValue(tree, pathOf(name), value),
    merged(layers.map(withoutBlanks) as Values[]),
  ) as Given
}
