import { fullName, type Named, titleOf } from "../../../domain/core/title.ts"
import type { StorageClassSpec } from "../../../domain/volume/class-model.ts"
import { snapshotNameFor } from "../../../domain/volume/names.ts"
import { NAMESPACE_COLUMN, reasonOf, sizeOf } from "../../client/columns.ts"
import type { Client, ViewOf } from "../../client/index.ts"
import type { VolumeUsage } from "../../contract/usage.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { unlessHidden } from "../outlook.ts"
import { type Format, note, print, printData } from "../output.ts"
import { awaitRollout } from "../rollout.ts"
import { clientFor, type SessionOptions } from "../session.ts"
import { type Column, table } from "../table.ts"
import { chances, DEFAULT_WAIT_MS, type Patience, timedOut, unlessMissing } from "../waiting.ts"

type Volume = ViewOf<"volumes">

interface Options extends SessionOptions {
  readonly detach?: boolean
  readonly timeout?: number
  readonly storageClass?: string
}

const refTo = ({ namespace }: Client, name: string): { namespace: string; name: string } => ({ namespace, name })
const titleFor = (volume: Named): string => titleOf({ kind: "volume", ...volume })

const patienceFor = (
  { namespace }: Client,
  from: number,
  { timeout = DEFAULT_WAIT_MS }: Options,
): Patience & { from: number } => ({
  from,
  namespace,
  timeoutMs: timeout,
})

const USAGE_COLUMNS: readonly Column<VolumeUsage>[] = [
  ["NAME", ({ name }) => name],
  ["NODE", ({ nodeName }) => nodeName],
  ["USED", ({ usedBytes }) => (usedBytes === undefined ? undefined : sizeOf(usedBytes))],
  ["SIZE", ({ capacityBytes }) => capacityBytes && sizeOf(capacityBytes)],
  [
    "SHARE",
    ({ usedBytes, capacityBytes }) => usedBytes && capacityBytes && `${Math.round((100 * usedBytes) / capacityBytes)}%`,
  ],
]

export async function usage(options: Options & { allNamespaces?: boolean; output: Format }): Promise<void> {
  const client = await clientFor(options)
  const { items, unanswered } = await client.volumeUsage(options.allNamespaces ? {} : { namespace: client.namespace })
  for (const node of unanswered) note(`Warning: node ${node} did not answer.`)
  if (options.output !== "table") return printData(items, options.output)
  print(table([...(options.allNamespaces ? [NAMESPACE_COLUMN] : []), ...USAGE_COLUMNS], items))
}

/** Follows moves to their ends, and says each stage. */
export async function awaitMoves(client: Client, moving: readonly Named[], patience: Patience): Promise<void> {
  const stages = new Map<string, string>(moving.map((volume) => [fullName(volume), ""]))
  const failures: string[] = []
  for await (const _ of chances(client, patience)) {
    for (const { name, namespace } of moving.filter((volume) => stages.has(fullName(volume)))) {
      const volume = await client.get("volumes", name, { namespace })
      const { status, stage = "", to, message } = volume.move ?? {}
      if (status === "completed") print(`${titleFor(volume)} moved to ${to}`)
      else if (status === "failed")
        failures.push(`The move of ${titleFor(volume)} failed. ${message} It is on ${volume.nodeName}.`)
      else if (stages.get(fullName(volume)) !== stage) note(`${titleFor(volume)}: ${stage}`)
      if (status === "in_progress") stages.set(fullName(volume), stage)
      else stages.delete(fullName(volume))
    }
    if (stages.size === 0 && failures.length > 0) throw new Failure(failures.join("\n"))
    if (stages.size === 0) return
  }
  throw timedOut(
    "the move",
    Array.from(stages, ([volume, stage]) => `${volume}: ${stage}`),
  )
}

export async function move(
  name: string,
  node: string | undefined,
  options: Options & { to?: string; cancel?: boolean },
): Promise<void> {
  const { to = node, cancel } = options
  if ([node, options.to, cancel].filter(Boolean).length > 1) throw misuse("Name the node once, and not with --cancel.")
  const client = await clientFor(options)
  const ref = refTo(client, name)
  if (cancel) {
    await client.submit({ type: "CancelVolumeMove", ...ref })
    return print(`${titleFor(ref)} stays on ${(await client.get("volumes", name)).nodeName}`)
  }
  const { index, impacts } = await client.submit({ type: "MoveVolume", ...ref, ...(to !== undefined && { to }) })
  const volume = await client.get("volumes", name)
  if (impacts[0]?.action === "unchanged" && volume.move?.status !== "in_progress")
    return print(`${titleFor(ref)} is on ${volume.nodeName} already`)
  if (options.detach) return print(`${titleFor(ref)} is moving to ${volume.move?.to}`)
  await awaitMoves(client, [ref], patienceFor(client, index, options))
}

export async function createSnapshot(sourceVolume: string, options: Options & { name?: string }): Promise<void> {
  const client = await clientFor(options)
  const ref = refTo(client, options.name ?? snapshotNameFor(sourceVolume, Date.now()))
  const title = titleOf({ kind: "snapshot", ...ref })
  const { index } = await client.submit({ type: "CreateSnapshot", ...ref, sourceVolume })
  if (options.detach) return print(`${title} is being taken`)
  for await (const _ of chances(client, patienceFor(client, index, options))) {
    const { phase, message, sizeBytes = 0 } = await client.get("snapshots", ref.name)
    if (phase === "Failed") throw new Failure(`The ${title} failed. ${message}`)
    if (phase === "Ready") return print(`${title} is ready (${sizeOf(sizeBytes)})`)
  }
  throw timedOut(title)
}

/** The services that mount a volume, or wait to. */
async function servicesOf(client: Client, { name, ownerService }: Volume): Promise<Named[]> {
  const services = await client.list("services")
  return services.filter(
    (service) =>
      service.scale > 0 &&
      (fullName(service) === ownerService || service.volumes?.some(({ claim }) => claim?.name === name)),
  )
}

async function restoreInto(name: string, snapshot: string, isNew: boolean, options: Options): Promise<void> {
  const client = await clientFor(options)
  const { storageClass: storageClassName } = options
  const ref = refTo(client, name)
  const before = isNew ? undefined : await unlessMissing(client.get("volumes", name))
  const more = { ...(isNew && { ifGeneration: 0 }), ...(storageClassName && { storageClassName }) }
  const { index } = await client.submit({ type: "RestoreVolume", ...ref, snapshot, ...more })
  if (before?.path) note(`Its earlier data stays in ${before.path} on node ${before.nodeName}.`)
  if (options.detach) return print(`${titleFor(ref)} is being restored`)
  const patience = patienceFor(client, index, options)
  for await (const _ of chances(client, patience)) {
    const volume = await client.get("volumes", name)
    if (volume.status === "Failed") throw new Failure(`The ${titleFor(ref)} cannot be restored. ${reasonOf(volume)}`)
    if (volume.path === undefined && volume.statusReason !== "Unbound") continue
    const services = (await servicesOf(client, volume).catch(unlessHidden)) ?? []
    if (services.length > 0) await awaitRollout(client, services, patience)
    return print(`${titleFor(ref)} restored from ${snapshot}`)
  }
  throw timedOut(`${titleFor(ref)} to be restored`)
}

export const restore = (name: string, options: Options & { fromSnapshot: string }): Promise<void> =>
  restoreInto(name, options.fromSnapshot, false, options)

export const restoreAs = (snapshot: string, options: Options & { as: string }): Promise<void> =>
  restoreInto(options.as, snapshot, true, options)

export async function detach(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  await client.submit({ type: "DetachVolume", ...refTo(client, name) })
  print(`${titleFor(refTo(client, name))} detached`)
}

export async function retry(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  await client.submit({ type: "RetryVolume", ...refTo(client, name) })
  print(`${titleFor(refTo(client, name))} is tried again`)
}

export async function createClasses(options: Options & { file: string }): Promise<void> {
  const [{ readCastFiles }, { describeFault }] = await Promise.all([
    import("../../formats/cast-file.ts"),
    import("../../formats/fault.ts"),
  ])
  const { resources, faults } = await readCastFiles([options.file])
  if (faults.length > 0) throw new Failure(faults.map(describeFault).join("\n"), EXIT.invalid)
  if (resources.some(({ kind }) => kind !== "storageclass"))
    throw new Failure(`${options.file} holds more than storage classes. Use \`rune cast\`.`, EXIT.invalid)
  const storageclasses = resources.map(({ spec }) => spec as StorageClassSpec)
  const { impacts } = await (await clientFor(options)).submit({ type: "Cast", storageclasses })
  for (const { name, action } of impacts) print(`storageclass ${name} ${action}`)
}

export async function setDefaultClass(name: string, options: Options): Promise<void> {
  const client = await clientFor(options)
  const {
    id: _id,
    builtin: _builtin,
    createdAt: _created,
    updatedAt: _updated,
    ...spec
  } = await client.get("storageclasses", name)
  await client.apply("storageclasses", { ...spec, default: true })
  print(`storageclass ${name} is the default`)
}
