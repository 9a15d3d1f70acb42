import { DEFAULT_NAMESPACE } from "../../../domain/namespace/model.ts"
import { Faulty } from "../fault.ts"
import type { Compiled, Inputs } from "../format.ts"
import { buildersOf, buildImages, imagesOnPaper, obstacleTo } from "./build.ts"
import { originOf } from "./findings.ts"
import { type Project, projectReader } from "./project.ts"
import type { Entries } from "./readers.ts"
import type { Terms } from "./sheet.ts"
import { translate } from "./translate.ts"
import { Uploads } from "./upload.ts"

/** Translates it as it stands, which finds all that is wrong before a cluster is asked or an image built. */
function rehearse(project: Project, terms: Terms): Compiled["resources"] {
  for (const builder of buildersOf(project)) {
    const [origin, obstacle] = [originOf(builder.service, "build"), obstacleTo(project, builder)]
    const image = terms.images.get(builder.key)?.image
    if (obstacle && !terms.isOnPaper) project.findings.refuse(origin, obstacle)
    else if (obstacle) project.findings.warn(origin, `${obstacle}, so the image ${image} cannot be built`)
  }
  return translate(project, terms)
}

export async function compileCompose(paths: readonly string[], inputs: Inputs): Promise<Compiled> {
  const { mode = "render", registry, values: [valuesFile] = [] } = inputs
  if (valuesFile)
    throw new Faulty({
      file: valuesFile,
      message:
        "-f is not for a Compose project: list override files as further paths, and give variables with --env-file",
    })
  const namespace = inputs.namespace ?? inputs.defaultNamespace ?? DEFAULT_NAMESPACE
  const isOnPaper = mode === "render"
  const termsFor = (project: Project): Terms => ({ namespace, isOnPaper, images: imagesOnPaper(project, registry) })
  const failed = ({ findings: { faults, warnings } }: Project): Compiled => ({ resources: [], faults, warnings })

  const read = projectReader(paths, inputs)
  let project = await read()
  let resources = rehearse(project, termsFor(project))
  const { given } = project
  // A fault may come of a variable that the last revision was given, which is then the thing to say.
  const mayRecall = project.findings.faults.length === 0 || [...project.variables.used.values()].includes(undefined)
  const values = mayRecall ? ((await inputs.recall?.({ namespace, name: project.name }, given)) ?? given) : given
  if (Object.keys(values).length > Object.keys(given).length) {
    project = await read(values as Entries<string>)
    resources = rehearse(project, termsFor(project))
  }
  if (project.findings.faults.length > 0) return failed(project)

  const site = isOnPaper ? undefined : await inputs.site?.()
  const uploads =
    (inputs.binds ?? (site?.isHere === false ? "upload" : "host")) === "upload" ? new Uploads() : undefined
  if (uploads) resources = translate(project, { ...termsFor(project), uploads })
  const builders = buildersOf(project)
  for (const { service } of registry || site?.hasOneEngine !== false ? [] : builders)
    project.findings.refuse(
      originOf(service, "build"),
      "needs --registry, for the cluster's nodes to pull the image from",
    )
  if (project.findings.faults.length > 0) return failed(project)
  if (builders.length > 0 && !isOnPaper) {
    const images = await buildImages(project, registry, mode === "apply")
    resources = translate(project, { namespace, isOnPaper, images, uploads })
  }

  const { name, files, findings } = project
  const source = { type: "compose", location: files.join(" ").slice(0, 1000) }
  const unbuilt = isOnPaper ? [...imagesOnPaper(project, registry).values()].map(({ image }) => image) : []
  return {
    resources,
    faults: findings.faults,
    warnings: findings.warnings,
    notes: unbuilt.length > 0 ? [`Only casting the project itself builds ${unbuilt.join(", ")}.`] : [],
    release: { namespace, name, source, values, archives: [...(uploads?.archives.values() ?? [])] },
  }
}
