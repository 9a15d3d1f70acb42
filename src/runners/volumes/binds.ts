import { chmod, lstat, mkdir } from "node:fs/promises"
import { join } from "node:path"
import { keyOf } from "../../../domain/core/envelope.ts"
import type { Instance } from "../../../domain/instance/model.ts"
import { type Copy, isProvisioned, type Volume } from "../../../domain/volume/model.ts"
import { type VolumeMount, volumeOf } from "../../../domain/volume/mount-spec.ts"
import { messageOf } from "../../contract/thrown.ts"
import { CannotStart, codeOf, launchFailed } from "../faults.ts"
import { handOver } from "../mounts.ts"
import type { Bind } from "../runtime.ts"
import type { Drivers, Source } from "./driver.ts"
import type { Holdings } from "./holdings.ts"
import { buildsOf } from "./parcels.ts"
import type { Shelf } from "./shelf.ts"

export interface Stores {
  readonly holdings: Holdings
  readonly drivers: Drivers
  readonly shelf: Shelf
}

/** Follows no link: a workload may have left one that leads out of the volume. */
async function descend(root: string, subPath: string, mayCreate: boolean): Promise<Source> {
  let here = { path: root, entry: await lstat(root) }
  for (const segment of subPath.split("/")) {
    const path = join(here.path, segment)
    if (!(await lstat(path).catch(() => undefined))) {
      if (!mayCreate) throw launchFailed(`The archive has no ${subPath}.`)
      await mkdir(path)
      await chmod(path, here.entry.mode & 0o7777)
    }
    here = { path, entry: await lstat(path) }
    if (here.entry.isSymbolicLink()) throw launchFailed(`The subPath ${subPath} goes through a symbolic link.`)
  }
  return { source: here.path, isFile: !here.entry.isDirectory() }
}

export function volumeFor(holdings: Holdings, instance: Instance, mount: VolumeMount): Volume | undefined {
  const ref = volumeOf(instance, mount)
  const volume = ref && holdings.volumes.get(keyOf(ref))
  if (ref && !volume) throw launchFailed(`Volume ${ref.name} is not on this node.`)
  if (volume && !isProvisioned(volume))
    throw launchFailed(`Volume ${volume.name} cannot be made. ${volume.failure ?? ""}`.trim())
  return volume
}

const hostCopyOf = ({ hostPath = "", createHostPath = false }: VolumeMount): Copy => ({
  driver: "local-host",
  handle: "",
  driverParameters: { hostPath, createIfMissing: String(createHostPath) },
})

/** Where an instance's volumes and packages are on this node. Before a start, they are also given to their users. */
export async function bindsOf(
  { holdings, drivers, shelf }: Stores,
  instance: Instance,
  isStarting: boolean,
): Promise<Bind[]> {
  const binds: Bind[] = []
  for (const mount of instance.template.volumes ?? []) {
    const volume = volumeFor(holdings, instance, mount)
    const copy = volume && mount.hostPath === undefined ? volume : hostCopyOf(mount)
    try {
      if (mount.createHostPath) await drivers[copy.driver].provision(copy)
      const { archive, subPath, noCopy, propagation } = mount
      const root = archive ? { source: shelf.pathOf(archive) } : await drivers[copy.driver].locate(copy)
      const source = subPath === undefined ? root : await descend(root.source, subPath, !archive)
      if (isStarting) await handOver(source.source, mount)
      const isWritable = !archive && !mount.readOnly && volume?.spec.accessMode !== "ReadOnlyMany"
      binds.push({ ...source, target: mount.mountPath, isWritable, noCopy, propagation })
    } catch (error) {
      const willPass = copy.driver === "docker" && !(error instanceof CannotStart)
      const remedy = codeOf(error) === "EPERM" ? " Only root can give files to another user." : ""
      throw willPass
        ? error
        : launchFailed(`Cannot mount ${mount.name}: ${messageOf(error).replace(/\.?$/, ".")}${remedy}`)
    }
  }
  for (const { digest, mountPath } of buildsOf(instance.template))
    binds.push({ source: shelf.pathOf(digest), target: mountPath })
  return binds
}
