import { dirname } from "node:path"
import { DEFAULT_NAMESPACE } from "../../domain/namespace/model.ts"
import { appFormat } from "./app/format.ts"
import { readCastFiles } from "./cast-file.ts"
import { composeFormat } from "./compose/format.ts"
import { Faulty } from "./fault.ts"
import type { Compiled, Format, Inputs } from "./format.ts"
import { runesetFormat } from "./runeset/read.ts"
import { Root } from "./runeset/root.ts"
import { Renderer } from "./runeset/template.ts"
import type { Source } from "./sources.ts"
import { givenValues } from "./values.ts"

/** The first that claims the paths reads them. What none claims is cast files. */
const FORMATS: readonly Format[] = [appFormat, runesetFormat, composeFormat]

/** They are templates only when there are values, and a release only by name. */
async function compileCastFiles(paths: readonly string[], inputs: Inputs): Promise<Compiled> {
  const { release: name, mode = "render", values: files = [], set = [] } = inputs
  const namespace = inputs.namespace ?? inputs.defaultNamespace ?? DEFAULT_NAMESPACE
  const hasValues = files.length + set.length > 0
  const given = hasValues ? await givenValues(files, set) : {}
  const values = (name && (await inputs.recall?.({ namespace, name }, given))) || given
  const context = { Namespace: namespace, Mode: mode, namespace, mode, ...(name && { releaseName: name }) }
  const template = (source: Source): Source =>
    new Renderer(new Root(dirname(source.file)), values, context).render(source)
  const isTemplated = hasValues || Object.keys(values).length > 0
  const reading = await readCastFiles(paths, isTemplated ? { ...inputs, template } : inputs)
  const source = { type: "files", location: paths.join(" ").slice(0, 1000) }
  return name ? { ...reading, release: { namespace, name, source, values } } : reading
}

export async function formatOf(paths: readonly string[]): Promise<Format | undefined> {
  for (const format of FORMATS) if (paths.length > 0 && (await format.claims(paths))) return format
  return undefined
}

/** Users' files to specs, with every fault in them. */
export async function compile(paths: readonly string[], inputs: Inputs = {}, chosen?: Format): Promise<Compiled> {
  try {
    const format = chosen ?? (await formatOf(paths))
    return await (format ? format.compile(paths, inputs) : compileCastFiles(paths, inputs))
  } catch (error) {
    if (error instanceof Faulty) return { resources: [], faults: error.faults }
    throw error
  }
}
