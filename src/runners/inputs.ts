import { isUtf8 } from "node:buffer"
import * as Result from "effect/Result"
import { fragmentsOf, mountsOf, type Reference, sourceKeyOf, sourceOf } from "../../domain/config/reference-spec.ts"
import { describe } from "../../domain/core/refusal.ts"
import type { Instance } from "../../domain/instance/model.ts"
import type { Vault } from "../ports/vault.ts"
import { attempt, CannotStart, launchFailed } from "./faults.ts"
import type { Attempt, Supplies } from "./runtime.ts"

const IMPORTABLE_NAME = /^[A-Za-z_]\w*$/
/** Linux starts no program with a longer `NAME=value`. */
const MAX_VARIABLE_BYTES = 128 * 1024 - 1

type Values = Readonly<Record<string, Uint8Array | string>>
type Sources = Readonly<Record<string, Values>>

const missing = (message: string): CannotStart => new CannotStart({ reason: "ConfigMissing", message })

function valuesIn(sources: Sources, source: Reference): Values {
  const values = sources[sourceKeyOf(source)]
  if (!values) throw missing(`There is no ${describe(source)}.`)
  return values
}

function bytesOf(sources: Sources, reference: Reference): Buffer {
  const { key = "" } = reference
  const values = valuesIn(sources, reference)
  const value = Object.hasOwn(values, key) ? values[key] : undefined
  if (value === undefined) throw missing(`The ${describe(reference)} has no key "${key}".`)
  return Buffer.from(value)
}

const unfit = (reference: Reference, why: string): CannotStart =>
  launchFailed(`The key "${reference.key}" of ${describe(reference)} cannot be a variable: ${why}. Mount it as a file.`)

function textOf(sources: Sources, reference: Reference): string {
  const bytes = bytesOf(sources, reference)
  if (bytes.includes(0)) throw unfit(reference, "its value has a NUL byte")
  if (!isUtf8(bytes)) throw unfit(reference, "its value is not UTF-8 text")
  return bytes.toString()
}

function variablesOf({ template, namespace }: Instance, sources: Sources): Supplies["env"] {
  const variables = new Map<string, string>()
  for (const given of template.envFrom ?? []) {
    const { prefix = "", ...source } = sourceOf(given, namespace)
    for (const key of Object.keys(valuesIn(sources, source))) {
      if (!IMPORTABLE_NAME.test(prefix + key))
        throw unfit({ ...source, key }, "a name has only letters, digits and '_', and starts with no digit")
      variables.set(prefix + key, textOf(sources, { ...source, key }))
    }
  }
  const fill = (fragment: string | Reference = ""): string =>
    typeof fragment === "string" ? fragment : textOf(sources, fragment)
  for (const [name, text] of Object.entries(template.env ?? {}))
    variables.set(name, fragmentsOf(text, namespace).map(fill).join(""))
  for (const [name, value] of variables)
    if (Buffer.byteLength(`${name}=${value}`) > MAX_VARIABLE_BYTES)
      throw launchFailed(`The variable ${name} is longer than 128 KiB. Mount it as a file.`)
  return Object.fromEntries(variables)
}

const foldersOf = ({ template, namespace }: Instance, sources: Sources): Supplies["mounts"] =>
  mountsOf(template, namespace).map(({ name: _, source, items, ...placing }) => {
    const chosen = items?.length ? items : Object.keys(valuesIn(sources, source)).map((key) => ({ key, path: key }))
    return { ...placing, files: chosen.map(({ key, path }) => ({ path, bytes: bytesOf(sources, { ...source, key }) })) }
  })

/** What one instance takes from secrets and configmaps. Secrets are opened once, and held in memory only. */
export class Inputs {
  private opening: Promise<Sources> | undefined
  private lastReload: number | undefined

  constructor(
    private readonly instanceId: string,
    private readonly vault: Vault["Service"],
  ) {}

  /** For the instance, or for one of its init steps. */
  supply(workload: Instance): Attempt<Supplies> {
    return attempt(async () => {
      if (workload.reload?.index !== this.lastReload) this.drop()
      this.lastReload = workload.reload?.index
      this.opening ??= this.open(workload.template.inputs ?? {})
      const sources = await this.opening
      return { env: variablesOf(workload, sources), mounts: foldersOf(workload, sources) }
    })
  }

  drop(): void {
    this.opening = undefined
  }

  private async open(inputs: Sources): Promise<Sources> {
    const plain = Object.entries(inputs).filter(([source]) => !source.startsWith("secret "))
    if (plain.length === Object.keys(inputs).length) return inputs
    const opened = await this.vault.secretsOf(this.instanceId, this.lastReload)
    if (Result.isSuccess(opened)) return { ...Object.fromEntries(plain), ...opened.success }
    this.drop()
    const message = `Its secrets cannot be opened: ${opened.failure.message}`
    throw opened.failure.isPassing ? new Error(message) : missing(message)
  }
}
