import * as Result from "effect/Result"
import type { Instance } from "../../../domain/instance/model.ts"
import { ReportImageVolumes } from "../../../domain/volume/decide-image.ts"
import { unmountedAmong } from "../../../domain/volume/image.ts"
import type { Submit } from "../../ports/submit.ts"
import { launchFailed, must } from "../faults.ts"
import type { Runtime } from "../runtime.ts"
import type { Holdings } from "./holdings.ts"

const declaredBy = async (runtime: Runtime, instance: Instance): Promise<readonly string[]> =>
  instance.template.imageVolumes && runtime.declaredVolumes ? must(await runtime.declaredVolumes(instance)) : []

/** The instance as it is once the log has given it a volume for each that its image declares. */
export async function withDeclared(
  { holdings, submit }: { readonly holdings: Holdings; readonly submit: Submit["Service"] },
  runtime: Runtime,
  instance: Instance,
): Promise<Instance> {
  const { id, template } = instance
  const paths = unmountedAmong(template, await declaredBy(runtime, instance))
  if (paths.length === 0) return instance
  const answer = await submit(ReportImageVolumes.make({ id, paths }))
  const { refusal } = Result.getOrThrowWith(answer, ({ message }) => new Error(message))
  if (refusal) throw launchFailed(`Cannot keep the volumes that its image declares. ${refusal.message}`)
  await holdings.news.until(() => {
    const latest = holdings.instances.get(id)
    return !latest || unmountedAmong(latest.template, paths).length === 0
  })
  return holdings.instances.get(id) ?? instance
}

/** Without the volumes that only an earlier image declared, which would hide this one's files. */
export async function asDeclared(runtime: Runtime, instance: Instance): Promise<Instance> {
  const { template } = instance
  if (!template.imageVolumes) return instance
  const declared = await declaredBy(runtime, instance)
  const [unkept] = unmountedAmong(template, declared)
  if (unkept) throw launchFailed(`Its image has come to declare a volume at ${unkept}, which would not be kept.`)
  const volumes = template.volumes?.filter(
    ({ mountPath }) => declared.includes(mountPath) || !template.imagePaths?.includes(mountPath),
  )
  return { ...instance, template: { ...template, volumes } }
}
