import type { Ref } from "../core/envelope.ts"
import type { TemplateSpec } from "../instance/template.ts"
import type { Seal } from "../keyring/model.ts"
import { ownLogin } from "../registry/choose.ts"
import { sealLogin } from "../registry/seal.ts"
import { sealParameters } from "../volume/credentials.ts"

export function sealTemplate<Spec extends TemplateSpec>(
  owner: Ref,
  spec: Spec,
  seal: Seal,
  stored?: TemplateSpec,
): Spec {
  if (!spec.registry?.auth && !spec.volumes) return spec
  const auth = spec.registry?.auth && sealLogin(seal, ownLogin(owner, spec.registry.auth), stored?.registry?.auth)
  const volumes = spec.volumes?.map((mount) => {
    if (!mount.claimTemplate?.parameters) return mount
    const before = stored?.volumes?.find(({ name }) => name === mount.name)?.claimTemplate
    return { ...mount, claimTemplate: sealParameters(mount.claimTemplate, seal, before?.parameters) }
  })
  return { ...spec, ...(auth && { registry: { ...spec.registry, auth } }), ...(volumes && { volumes }) }
}
