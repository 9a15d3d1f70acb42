import { rmSync } from "node:fs"
import { join, resolve } from "node:path"
import { CLUSTER } from "../../../domain/cluster/model.ts"
import { keyOf } from "../../../domain/core/envelope.ts"
import type { RuntimeName } from "../../../domain/instance/template.ts"
import { ReportDiscard, ReportVolume } from "../../../domain/volume/decide.ts"
import { type Discard, isProvisioned, type Outcome, refOf, type Volume } from "../../../domain/volume/model.ts"
import type { Snapshot } from "../../../domain/volume/snapshot-model.ts"
import { discardTopic, snapshotTopic, storageSettingsTopic, volumeTopic } from "../../../domain/volume/topics.ts"
import { ciphered } from "../../contract/cipher.ts"
import { messageOf } from "../../contract/thrown.ts"
import type { BlobStore } from "../../ports/blobs.ts"
import type { Link } from "../../ports/link.ts"
import type { NodeView } from "../../ports/node-view.ts"
import type { Submit } from "../../ports/submit.ts"
import { type Cancel, every, type Time } from "../../ports/time.ts"
import { MEASURE_TIMEOUT_MS, MeasureVolumes } from "../../ports/usage.ts"
import { orThrow, type Vault } from "../../ports/vault.ts"
import { launchFailed } from "../faults.ts"
import type { Runtime } from "../runtime.ts"
import { measure } from "./archive.ts"
import { type Chore, Chores } from "./chores.ts"
import type { Driver } from "./driver.ts"
import { Holdings } from "./holdings.ts"
import { LocalDriver } from "./local.ts"
import { localHostDriver } from "./local-host.ts"
import { withVolumes } from "./mounting.ts"
import { moveChoreOf, serveMoves } from "./moving.ts"
import { parcelsOf } from "./parcels.ts"
import { Pauses } from "./pauses.ts"
import { type Parcel, Shelf } from "./shelf.ts"
import { snapshotChoreOf } from "./snapshots.ts"

type Runtimes = Readonly<Record<RuntimeName, Runtime>>

const TIDY_EVERY_MS = 60_000

export interface VolumesOptions {
  readonly dataDir: string
  readonly localVolumeRoot?: string
  readonly runtimes: Runtimes
  readonly docker: Driver
  readonly view: NodeView["Service"]
  readonly submit: Submit["Service"]
  readonly link: Link["Service"]
  readonly blobs: BlobStore["Service"]
  readonly vault: Vault["Service"]
  readonly time: Time["Service"]
  readonly warn: (message: string) => void
}

/** Makes, copies and removes this node's volumes, and gives runtimes that mount them. Start it before their runner. */
export function startVolumes(options: VolumesOptions): { readonly runtimes: Runtimes; readonly close: Cancel } {
  const { dataDir, runtimes, view, link, blobs, vault, submit, time } = options
  const holdings = new Holdings()
  const local = new LocalDriver(resolve(dataDir, options.localVolumeRoot || "volumes"))
  const drivers = {
    local,
    "local-host": localHostDriver(() => holdings.settings.hostPathAllowlist),
    docker: options.docker,
  }
  const shelf = new Shelf(resolve(dataDir, "archives"))
  const pauses = new Pauses(join(dataDir, "paused.json"), runtimes)
  const storage = { holdings, drivers, shelf, blobs, vault, submit, pauses }
  const chores = new Chores(submit, options.warn)
  const staging = join(dataDir, "snapshots-in-progress")
  let snapshots: ReadonlyMap<string, Snapshot> = new Map()
  let discards: ReadonlyMap<string, Discard> = new Map()
  rmSync(staging, { recursive: true, force: true })

  function provisioningOf(volume: Volume): Chore | undefined {
    const { handle, seed, revision } = volume
    if (volume.nodeId !== view.nodeId || isProvisioned(volume) || volume.failure !== undefined) return undefined
    const report = (outcome: Outcome): ReturnType<typeof ReportVolume.make> =>
      ReportVolume.make({ ...refOf(volume), handle, outcome })
    return {
      title: `make volume ${keyOf(volume)}`,
      revision,
      async perform(signal) {
        if (seed && !local.has(volume)) {
          const { seedKey } = orThrow(await vault.secretsOfVolume(handle))
          if (!seedKey) throw launchFailed(`The key of the snapshot ${seed.snapshot} cannot be opened.`)
          await local.fill(volume, ciphered(blobs.read(seed.blob.digest, signal), seedKey), signal)
          await local.commit(volume)
        }
        return report({ path: await drivers[volume.driver].provision(volume) })
      },
      failure: (message) => report({ message }),
    }
  }

  const removalOf = (discard: Discard): Chore => ({
    title: `remove the copy ${discard.handle} of a volume`,
    revision: 0,
    perform: () => drivers[discard.driver].remove(discard).then(() => ReportDiscard.make({ handle: discard.handle })),
  })

  /** By the copy that each one writes. */
  function* wanted(): Generator<readonly [string, Chore]> {
    for (const volume of holdings.volumes.values()) {
      const [provisioning, moving] = [provisioningOf(volume), moveChoreOf(link, local, volume)]
      if (provisioning) yield [volume.handle, provisioning]
      if (moving && volume.move) yield [volume.move.newHandle, moving]
    }
    for (const snapshot of snapshots.values()) yield [snapshot.id, snapshotChoreOf(storage, staging, snapshot)]
    for (const discard of discards.values()) yield [discard.handle, removalOf(discard)]
  }

  async function usageOf(keys: readonly string[]): Promise<Record<string, number>> {
    const signal = AbortSignal.timeout(MEASURE_TIMEOUT_MS)
    const used: Record<string, number> = {}
    for (const key of keys) {
      const { path, driver } = holdings.volumes.get(key) ?? {}
      const bytes = path && driver !== "docker" ? await measure(path, signal).catch(() => undefined) : undefined
      if (bytes !== undefined) used[key] = bytes
    }
    return used
  }

  function tidyShelf(): void {
    if (!holdings.knowsAll) return
    const parcels = (): Parcel[] => [...holdings.instances.values()].flatMap((instance) => parcelsOf(instance, storage))
    shelf
      .tidy(() => parcels().map(({ digest }) => digest), time.monotonic())
      .catch((error) => options.warn(`Cannot remove an unused archive: ${messageOf(error)}`))
  }

  const stops = [
    view.follow(storageSettingsTopic, (_, all) => {
      holdings.settings = all.get(CLUSTER) ?? {}
    }),
    view.follow(volumeTopic, (_, all) => {
      holdings.volumes = all
      holdings.news.check()
      chores.want(wanted())
    }),
    view.follow(snapshotTopic, (_, all) => {
      snapshots = all
      chores.want(wanted())
    }),
    view.follow(discardTopic, (_, all) => {
      discards = all
      chores.want(wanted())
    }),
    view.subscribe((update) => holdings.hear(update)),
    every(time, TIDY_EVERY_MS, tidyShelf),
    serveMoves(link, holdings, local),
    link.handle(MeasureVolumes, usageOf),
    () => chores.want([]),
  ]
  return {
    runtimes: { container: withVolumes(runtimes.container, storage), process: withVolumes(runtimes.process, storage) },
    close() {
      for (const stop of stops) stop()
    },
  }
}
