import { keyOf } from "../../../domain/core/envelope.ts"
import { type Instance, isLive } from "../../../domain/instance/model.ts"
import type { NodeViewUpdate } from "../../../domain/node/assignments.ts"
import type { StorageSettings } from "../../../domain/volume/class-model.ts"
import type { Volume } from "../../../domain/volume/model.ts"
import { type VolumeMount, volumeOf } from "../../../domain/volume/mount-spec.ts"
import { Waiters } from "../waiters.ts"

export const hasBinds = ({ template }: Instance): boolean =>
  (template.volumes ?? template.pins ?? template.imageVolumes) !== undefined

/** What this node has heard of its volumes, and of the instances that mount them. */
export class Holdings {
  volumes: ReadonlyMap<string, Volume> = new Map()
  settings: StorageSettings = {}
  readonly instances = new Map<string, Instance>()
  readonly news = new Waiters()
  /** Not before the first word from a server, nor while workloads that no instance stands for are kept. */
  knowsAll = false

  hear({ whole, keepUnknown, instances, removed }: NodeViewUpdate): void {
    this.knowsAll = !keepUnknown
    if (whole) this.instances.clear()
    for (const id of removed) this.instances.delete(id)
    for (const instance of instances) {
      if (hasBinds(instance) && isLive(instance)) this.instances.set(instance.id, instance)
      else this.instances.delete(instance.id)
    }
    this.news.check()
  }

  /** The instances that can write to a volume, through a mount that `counts`. */
  writersOf(key: string, counts: (mount: VolumeMount) => boolean = () => true): Instance[] {
    if (this.volumes.get(key)?.spec.accessMode === "ReadOnlyMany") return []
    return [...this.instances.values()].filter((instance) =>
      instance.template.volumes?.some((mount) => {
        const ref = volumeOf(instance, mount)
        return ref && keyOf(ref) === key && !mount.readOnly && counts(mount)
      }),
    )
  }
}
