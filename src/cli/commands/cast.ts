import { withoutValues } from "../../formats/specs.ts"
import { byPlural, type CastOptions, castAndWait, readResources } from "../cast.ts"
import { printData } from "../output.ts"
import { clientFor, configuredNamespace, type SessionOptions } from "../session.ts"

interface Options extends SessionOptions, CastOptions {
  readonly recursive?: boolean
  readonly render?: boolean
  readonly timeout?: number
}

export async function cast(paths: readonly string[], options: Options): Promise<void> {
  const resources = await readResources(paths, { ...options, defaultNamespace: await configuredNamespace(options) })
  if (!options.render)
    return castAndWait(await clientFor(options), resources, { ...options, timeoutMs: options.timeout })
  const lists = byPlural(resources.map((one) => ({ ...one, spec: withoutValues(one.plural, one.spec) })))
  if (options.output === "json") return printData(lists, "json")
  const filled = Object.entries(lists).filter(([, specs]) => specs.length > 0)
  return printData(filled.length > 0 ? Object.fromEntries(filled) : lists, "yaml")
}
