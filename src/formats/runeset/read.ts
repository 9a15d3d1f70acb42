import { existsSync } from "node:fs"
import { join } from "node:path"
import { DEFAULT_NAMESPACE } from "../../../domain/namespace/model.ts"
import type { ReleaseSource } from "../../../domain/release/model.ts"
import { readCastFiles } from "../cast-file.ts"
import { type Fault, Faulty } from "../fault.ts"
import type { Compiled, Format, Inputs } from "../format.ts"
import type { Source } from "../sources.ts"
import { givenValues, merged } from "../values.ts"
import { isRuneset, withRuneset } from "./fetch.ts"
import { manifestIn, ownValues } from "./layout.ts"
import { Root } from "./root.ts"
import { Renderer } from "./template.ts"

async function readRuneset(directory: string, source: ReleaseSource, inputs: Inputs): Promise<Compiled> {
  const root = new Root(directory)
  const { namespace: home, defaults, ...manifest } = manifestIn(root)
  const name = inputs.release ?? manifest.name
  const namespace = inputs.namespace ?? home ?? inputs.defaultNamespace ?? DEFAULT_NAMESPACE
  // A file that is not here may be the runeset's own, which is the only way to pick one inside an archive.
  const files = (inputs.values ?? []).map((file) =>
    existsSync(file) || !existsSync(join(directory, file)) ? file : root.read(file).file,
  )
  const given = await givenValues(files, inputs.set ?? [])
  const values = (await inputs.recall?.({ namespace, name }, given)) ?? given
  const runeset = { version: "", description: "", ...manifest, namespace: home ?? "", defaults }
  const context = { namespace, releaseName: name, mode: inputs.mode ?? "render", runeset }
  const renderer = new Renderer(root, merged([defaults, ownValues(root, files, values), values]), context)
  const template = (cast: Source): Source => {
    root.confine(cast.file)
    return renderer.render(cast)
  }
  const options = {
    namespace: inputs.namespace,
    defaultNamespace: namespace,
    template,
    confine: root.confine.bind(root),
  }
  const reading = await readCastFiles([join(directory, "casts")], options)
  return { ...reading, release: { namespace, name, source, manifest, values } }
}

export const runesetFormat: Format = {
  claims: (paths) => paths.some(isRuneset),
  async compile([location = "", ...others], inputs) {
    if (others.length > 0)
      throw new Faulty({ file: location, message: "a runeset is cast alone, not with other paths" })
    return withRuneset(location, async (directory, source) => {
      const relabel = (text: string): string => text.replaceAll(directory, source.location)
      const relabelled = (faults: readonly Fault[]): Fault[] =>
        faults.map((fault) => ({ ...fault, file: relabel(fault.file), message: relabel(fault.message) }))
      const compiled = await readRuneset(directory, source, inputs).catch((error) => {
        throw error instanceof Faulty ? new Faulty(...relabelled(error.faults)) : error
      })
      return { ...compiled, faults: relabelled(compiled.faults) }
    })
  },
}
