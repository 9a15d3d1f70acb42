import type { Data } from "../../../domain/config/model.ts"
import { type Reference, sourceKeyOf } from "../../../domain/config/reference-spec.ts"
import { fullName, titleOf } from "../../../domain/core/title.ts"
import { valueAt, withValueAt } from "../../../domain/history/fields.ts"
import { referencesOf } from "../../../domain/instance/needs-spec.ts"
import type { ServiceSpec } from "../../../domain/service/model.ts"
import type { Client, ViewOf } from "../../client/index.ts"
import { NotOwned, restoreFolder } from "../../contract/owned-folder.ts"
import { composeRoot } from "../../formats/opentofu/compose.ts"
import { containersOf, variablesIn } from "../../formats/opentofu/containers.ts"
import { nativeRoot } from "../../formats/opentofu/native.ts"
import { clashingVariables, type Form, unfitStorage, untranslatableIn } from "../../formats/opentofu/refusals.ts"
import { SPEC_KINDS, type SpecKind, specIn } from "../../formats/specs.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { note, print } from "../output.ts"
import { clientFor, type SessionOptions } from "../session.ts"

interface Options extends SessionOptions {
  readonly form: Form
  readonly out?: string
  readonly omit?: readonly string[]
}

const ROOTS = { compose: composeRoot, native: nativeRoot }
const EXPORTED_KINDS = ["service", "volume", "secret", "configmap"]
const SERVICE = SPEC_KINDS.find(({ name }) => name === "service") as SpecKind

/** A secret is never revealed: only its keys are read. */
async function dataOf(client: Client, { kind, name, namespace }: Reference): Promise<Data> {
  if (kind === "configmap") return (await client.get("configmaps", name, { namespace })).data
  return Object.fromEntries((await client.get("secrets", name, { namespace })).dataKeys.map((key) => [key, ""]))
}

/** The release's services without what is omitted, and a complaint about each thing that cannot be translated. */
async function contentsOf(
  client: Client,
  release: ViewOf<"releases">,
  { form, omit = [] }: Options,
): Promise<[ServiceSpec[], string[]]> {
  const [services, complaints]: [ServiceSpec[], string[]] = [[], []]
  const unused = new Set(omit)
  const isOmitted = (word: string): boolean => {
    unused.delete(word)
    return omit.includes(word)
  }
  for (const { resourceType: kind, namespace, name } of release.owns) {
    const title = titleOf({ kind, namespace, name })
    if (isOmitted(kind)) continue
    if (!EXPORTED_KINDS.includes(kind)) complaints.push(`${title}: a ${kind} has no equal on a plain Docker host`)
    else if (kind === "volume") {
      const fields = unfitStorage(await client.get("volumes", name, { namespace })).filter((field) => !isOmitted(field))
      complaints.push(...fields.map((field) => `${title}: ${field} has no equal on a plain Docker host`))
    } else if (kind === "service") {
      if (namespace !== release.namespace) complaints.push(`${title}: it is outside the release's namespace`)
      let spec: unknown = specIn(SERVICE, await client.get("services", name, { namespace }))
      for (const path of omit.map((word) => word.split(".")))
        if (valueAt(spec, path) !== undefined && isOmitted(path.join("."))) spec = withValueAt(spec, path, undefined)
      services.push(spec as ServiceSpec)
    }
  }
  if (unused.size > 0) throw misuse(`--omit names what the release does not have: ${[...unused].join(", ")}.`)
  const names = services.map(({ name }) => name)
  for (const spec of services)
    for (const [field, why] of untranslatableIn(spec, form, names))
      complaints.push(`service ${fullName(spec)}: ${field} ${why}`)
  return [services, complaints]
}

export async function exportOpentofu(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const release = await client.get("releases", name)
  const { namespace } = release
  const [services, complaints] = await contentsOf(client, release, options)
  if (!services.some(({ scale }) => scale > 0)) complaints.push(`release ${fullName(release)}: it runs no service`)

  const sources = new Map<string, Data>()
  const secretKeys: Reference[] = []
  for (const source of services.flatMap((spec) => referencesOf(spec, namespace))) {
    const data = sources.get(sourceKeyOf(source)) ?? (await dataOf(client, source))
    sources.set(sourceKeyOf(source), data)
    if (source.kind === "secret")
      for (const key of source.key ? [source.key] : Object.keys(data)) secretKeys.push({ ...source, key })
  }
  complaints.push(...clashingVariables(secretKeys, namespace))
  if (complaints.length > 0)
    throw new Failure(
      [...new Set(complaints), "Nothing was written. --omit leaves out a setting or a kind by name."].join("\n"),
      EXIT.invalid,
    )

  const project = `${namespace}-${name}`
  const containers = containersOf(project, services, sources)
  const { form, out = `${name}-opentofu` } = options
  await restoreFolder(out, `release ${fullName(release)}`, ROOTS[form](project, containers)).catch((error) => {
    throw error instanceof NotOwned ? new Failure(`${error.message} Nothing was written.`, EXIT.conflict) : error
  })
  print(`release ${fullName(release)} exported to ${out}`)
  const variables = variablesIn(containers).map((variable) => `TF_VAR_${variable}`)
  note(`Run \`tofu init\` and \`tofu apply\` there${variables.length > 0 ? `, with ${variables.join(", ")} set` : ""}.`)
}
