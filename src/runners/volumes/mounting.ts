import * as Result from "effect/Result"
import { archivesOf } from "../../../domain/archive/decide.ts"
import { keyOf } from "../../../domain/core/envelope.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import { initialiserOf } from "../../../domain/volume/claims.ts"
import { isProvisioned } from "../../../domain/volume/model.ts"
import { isWithin, type VolumeMount, volumeKeysOf, volumeOf } from "../../../domain/volume/mount-spec.ts"
import { attempt, must } from "../faults.ts"
import type { Attempt, Bind, Runtime, Supplies } from "../runtime.ts"
import { partsOf } from "../workload-id.ts"
import { bindsOf, type Stores, volumeFor } from "./binds.ts"
import type { Pauses } from "./pauses.ts"

export interface Storage extends Stores {
  readonly pauses: Pauses
}

/** A runtime whose workloads get their volumes, and are neither probed nor stopped while they are paused. */
export function withVolumes(runtime: Runtime, storage: Storage): Runtime {
  const { holdings, pauses, shelf } = storage

  /** Those that could swap a folder of a `subPath` for a link, between its check and its mounting. */
  const rivalsOf = (instance: Instance): Instance[] =>
    (instance.template.volumes ?? [])
      .flatMap((mount) => {
        const [ref, { subPath }] = [volumeOf(instance, mount), mount]
        const isAbove = ({ subPath: other = "" }: VolumeMount): boolean =>
          other !== subPath && isWithin(`/${other}`, `/${subPath}`)
        return ref && subPath !== undefined ? holdings.writersOf(keyOf(ref), isAbove) : []
      })
      .filter(({ id }) => id !== partsOf(instance.id).instanceId)

  const mounting = <Value>(instance: Instance, act: (volumes: readonly Bind[]) => Attempt<Value>): Attempt<Value> =>
    attempt(() =>
      pauses.alone(
        volumeKeysOf(instance),
        () => rivalsOf(instance),
        async () => must(await act(await bindsOf(storage, instance, true))),
      ),
    )

  const supplying = (instance: Instance, supply: () => Attempt<Supplies>) => (): Attempt<Supplies> =>
    attempt(async () => ({ ...must(await supply()), volumes: await bindsOf(storage, instance, false) }))

  async function provisioned(instance: Instance): Promise<void> {
    const isSettled = (key: string): boolean => {
      const volume = holdings.volumes.get(key)
      return !volume || isProvisioned(volume) || volume.failure !== undefined
    }
    const { instanceId } = partsOf(instance.id)
    await holdings.news.until(() => !holdings.instances.has(instanceId) || volumeKeysOf(instance).every(isSettled))
    for (const mount of instance.template.volumes ?? []) volumeFor(holdings, instance, mount)
    for (const digest of archivesOf(instance.template)) await shelf.stock(digest)
  }

  return {
    ...runtime,
    watch: (watcher) =>
      runtime.watch({
        ...watcher,
        available(ids, lacks) {
          void pauses.recover()
          watcher.available(ids, lacks)
        },
      }),
    prepare: (instance) =>
      instance.template.volumes
        ? attempt(async () => {
            const image = must(await runtime.prepare(instance))
            await provisioned(instance)
            return image
          })
        : runtime.prepare(instance),
    hasUsedVolumes(instance) {
      const volumes = volumeKeysOf(instance).map((key) => holdings.volumes.get(key))
      const initialiser = initialiserOf(instance)
      return volumes.some((volume) => (volume?.restoredFrom ?? volume?.initializedFor?.[initialiser]) !== undefined)
    },
    sees: (instance, supplies, path) =>
      instance.template.volumes
        ? mounting(instance, (volumes) => runtime.sees(instance, { ...supplies, volumes }, path))
        : runtime.sees(instance, supplies, path),
    start: (instance, launch) =>
      instance.template.volumes
        ? mounting(instance, (volumes) => runtime.start(instance, { ...launch, volumes }))
        : runtime.start(instance, launch),
    async probe(instance, probe, supply) {
      if (!instance.template.volumes) return runtime.probe(instance, probe, supply)
      for (;;) {
        const { count } = pauses
        await pauses.over(instance.id)
        const seen = await runtime.probe(instance, probe, supplying(instance, supply))
        if (Result.getOrUndefined(seen)?.success || pauses.count === count) return seen
      }
    },
    attach: (instance, invocation, supply) =>
      runtime.attach(instance, invocation, instance.template.volumes ? supplying(instance, supply) : supply),
    stop: (id, graceMs) => pauses.over(id).then(() => runtime.stop(id, graceMs)),
  }
}
