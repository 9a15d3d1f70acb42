import type { Ref } from "../core/envelope.ts"
import type { Instance } from "../instance/model.ts"
import { type Template, tmpfsOf } from "../instance/template.ts"
import type { State } from "../state.ts"
import { type Claimant, claimantKeyOf, type Volume } from "./model.ts"
import { isWithin } from "./mount-spec.ts"

type Heir = Pick<Instance, "namespace" | "owner" | "ordinal" | "boundTo">

/** Those of the paths at which the template mounts nothing. As in Docker, a mount further up does not count. */
export function unmountedAmong(template: Template, paths: readonly string[]): string[] {
  const { volumes = [], secretMounts = [], configmapMounts = [], pins = [], tmpfs = [] } = template
  const taken = [
    ...[...volumes, ...secretMounts, ...configmapMounts, ...pins].map(({ mountPath }) => mountPath),
    ...tmpfs.map((one) => tmpfsOf(one).path),
  ]
  return [...new Set(paths)].filter((path) => !taken.some((other) => isWithin(path, other) && isWithin(other, path)))
}

/** The volumes that were made for what an owner's images have declared. */
export const imageVolumesOf = (
  state: State,
  owner: Ref & Pick<Claimant, "kind">,
  { imageVolumes }: Template,
): Volume[] =>
  imageVolumes
    ? state.volumes
        .within("claimant", claimantKeyOf(owner.namespace, owner))
        .filter(({ claimant }) => claimant?.image?.keepAs === imageVolumes.keepAs)
    : []

/** By path. A global service's belong to a node, since its ordinals do not last. */
export const inheritanceOf = (state: State, heir: Heir, template: Template): Map<string, Volume> =>
  new Map(
    imageVolumesOf(state, { ...heir.owner, namespace: heir.namespace }, template)
      .filter(({ nodeId, claimant }) => (heir.boundTo ? nodeId === heir.boundTo : claimant?.ordinal === heir.ordinal))
      .map((volume) => [volume.claimant?.image?.path ?? "", volume]),
  )

/** As ordinary claims, they keep an instance on their node and from a second writer, and are never made twice. */
export function withImageVolumes(state: State, heir: Heir, template: Template): Template {
  if (!template.imageVolumes) return template
  const inheritance = inheritanceOf(state, heir, template)
  const paths = unmountedAmong(template, [...inheritance.keys()])
  if (paths.length === 0) return template
  const mounts = [...inheritance]
    .filter(([path]) => paths.includes(path))
    .map(([mountPath, { name }]) => ({ name, mountPath, claim: { name } }))
  return {
    ...template,
    volumes: [...(template.volumes ?? []), ...mounts],
    imagePaths: [...(template.imagePaths ?? []), ...paths],
  }
}
