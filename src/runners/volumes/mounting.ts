import * as Result from "effect/Result"
import { keyOf } from "../../../domain/core/envelope.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import { initialiserOf } from "../../../domain/volume/claims.ts"
import { isProvisioned } from "../../../domain/volume/model.ts"
import { isWithin, type VolumeMount, volumeKeysOf, volumeOf } from "../../../domain/volume/mount-spec.ts"
import type { BlobStore } from "../../ports/blobs.ts"
import type { Submit } from "../../ports/submit.ts"
import type { Vault } from "../../ports/vault.ts"
import { attempt, must } from "../faults.ts"
import type { Attempt, Bind, Image, Runtime, Supplies } from "../runtime.ts"
import { partsOf } from "../workload-id.ts"
import { bindsOf, type Stores, volumeFor } from "./binds.ts"
import { asDeclared, withDeclared } from "./declared.ts"
import { hasBinds } from "./holdings.ts"
import { parcelsOf } from "./parcels.ts"
import type { Pauses } from "./pauses.ts"

export interface Storage extends Stores {
  readonly pauses: Pauses
  readonly blobs: BlobStore["Service"]
  readonly vault: Vault["Service"]
  readonly submit: Submit["Service"]
}

/** A runtime whose workloads get their volumes and packages, and are neither probed nor stopped while they are paused. */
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
        async () => must(await act(await bindsOf(storage, await asDeclared(runtime, instance), true))),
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
  }

  /** Adds what it fetched to the account of the image. */
  async function stocked(instance: Instance, image: Image | undefined): Promise<Image | undefined> {
    const fetched: string[] = []
    for (const parcel of parcelsOf(instance, storage)) if (await shelf.stock(parcel)) fetched.push(parcel.title)
    if (fetched.length === 0) return image
    const news = `Fetched ${fetched[0]}${fetched.length > 1 ? ` and ${fetched.length - 1} more` : ""}.`
    return { ...image, wasPulled: true, account: image ? `${image.account} ${news}` : news }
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
      hasBinds(instance)
        ? attempt(async () => {
            const image = must(await runtime.prepare(instance))
            await provisioned(await withDeclared(storage, runtime, instance))
            return stocked(instance, image)
          })
        : runtime.prepare(instance),
    progressOf: (instance) =>
      parcelsOf(instance, storage).flatMap((parcel) => shelf.progressOf(parcel) ?? [])[0] ??
      runtime.progressOf?.(instance),
    hasUsedVolumes(instance) {
      const volumes = volumeKeysOf(instance).map((key) => holdings.volumes.get(key))
      const initialiser = initialiserOf(instance)
      return volumes.some((volume) => (volume?.restoredFrom ?? volume?.initializedFor?.[initialiser]) !== undefined)
    },
    sees: (instance, supplies, path) =>
      hasBinds(instance)
        ? mounting(instance, (volumes) => runtime.sees(instance, { ...supplies, volumes }, path))
        : runtime.sees(instance, supplies, path),
    start: (instance, launch) =>
      hasBinds(instance)
        ? mounting(instance, (volumes) => runtime.start(instance, { ...launch, volumes }))
        : runtime.start(instance, launch),
    async probe(instance, probe, supply) {
      if (!hasBinds(instance)) return runtime.probe(instance, probe, supply)
      for (;;) {
        const { count } = pauses
        await pauses.over(instance.id)
        const seen = await runtime.probe(instance, probe, supplying(instance, supply))
        if (Result.getOrUndefined(seen)?.success || pauses.count === count) return seen
      }
    },
    attach: (instance, invocation, supply) =>
      runtime.attach(instance, invocation, hasBinds(instance) ? supplying(instance, supply) : supply),
    stop: (id, graceMs) => pauses.over(id).then(() => runtime.stop(id, graceMs)),
  }
}
