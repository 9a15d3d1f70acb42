import * as Result from "effect/Result"
import { keyOf, type Ref } from "../core/envelope.ts"
import { parseBytes } from "../core/quantity.ts"
import { nextInstant, recurrenceOf } from "../core/recurrence.ts"
import { describe, type Refusal, refuse } from "../core/refusal.ts"
import { same } from "../core/same.ts"
import type { Circumstances } from "../decider.ts"
import type { Event } from "../entry.ts"
import type { State } from "../state.ts"
import { ALLOWLIST_KEY, flawInParameters } from "./class-model.ts"
import { PLACEHOLDER } from "./credentials.ts"
import { defaultClassOf, findClass, isBound, storageSettingsOf } from "./lookup.ts"
import { type Blueprint, bytesOf, handleFor, refOf, type Volume, type VolumeSpec } from "./model.ts"
import { isWithin, type Parameters, type VolumeMount } from "./mount-spec.ts"

export type Drafted = Result.Result<Blueprint, Refusal>

/** One class can then give each volume a path or a disk of its own. */
function filledIn(parameters: Parameters, { namespace, name, size }: VolumeSpec): Parameters {
  const values: Parameters = { namespace, name, sizeGi: String(Math.ceil((parseBytes(size) ?? 0) / 2 ** 30)) }
  const fill = (text: string): string => text.replace(PLACEHOLDER, (_, key) => values[key] ?? "")
  return Object.fromEntries(Object.entries(parameters).map(([key, text]) => [key, fill(text)]))
}

function checkHostPath(state: State, blueprint: Blueprint): Drafted {
  const { hostPath, createIfMissing } = blueprint.driverParameters
  const { hostPathAllowlist = [], allowCreateMissing } = storageSettingsOf(state)
  if (hostPath === undefined) return refuse("Invalid", "A local-host volume needs a hostPath.", "parameters.hostPath")
  if (!hostPathAllowlist.some((root) => isWithin(root, hostPath)))
    return refuse(
      "Invalid",
      `The hostPath is not under a path of the runefile's ${ALLOWLIST_KEY}.`,
      "parameters.hostPath",
    )
  if (createIfMissing === "true" && !allowCreateMissing)
    return refuse("Invalid", "That needs storage.allowCreateMissing in the runefile.", "parameters.createIfMissing")
  if (blueprint.spec.reclaimPolicy === "delete")
    return refuse("Invalid", "A node's own path is never deleted, so the policy must be retain.", "reclaimPolicy")
  return Result.succeed(blueprint)
}

/** Only these would make it another volume. */
const FIXED_FIELDS = ["storageClassName", "accessMode", "parameters"] as const

function revised(current: Volume, spec: Blueprint["spec"]): Drafted {
  const changed = FIXED_FIELDS.find((field) => !same(current.spec[field] ?? {}, spec[field] ?? {}))
  const title = describe({ kind: "volume", ...refOf(current) })
  if (changed)
    return refuse("Conflict", `The ${changed} of ${title} cannot change. Restore a snapshot as a new volume.`, changed)
  if (current.driver === "docker" && parseBytes(current.spec.size) !== parseBytes(spec.size))
    return refuse("Conflict", `Docker cannot resize ${title}.`, "size")
  return Result.succeed({ spec, driver: current.driver, driverParameters: current.driverParameters })
}

/** What a spec comes to under its class. A volume that has been made keeps what it took from there. */
export function draft(state: State, written: VolumeSpec): Drafted {
  const current = state.volumes.get(keyOf(written))
  const storageClassName = written.storageClassName ?? current?.spec.storageClassName ?? defaultClassOf(state)
  const { spec: storageClass } = findClass(state, storageClassName) ?? {}
  if (!storageClass) return refuse("NotFound", `There is no storage class "${storageClassName}".`, "storageClassName")
  // A change of its class must not doom a volume that was to be kept.
  const inherited = current?.spec.reclaimPolicy === "retain" ? undefined : storageClass.reclaimPolicy
  const reclaimPolicy = written.reclaimPolicy ?? inherited ?? "retain"
  const spec = { ...written, storageClassName, reclaimPolicy }
  const { driver } = storageClass
  const flaw = flawInParameters(driver, written.parameters)
  if (flaw) return refuse("Invalid", `parameters.${flaw.join(" ")}.`, `parameters.${flaw[0]}`)
  const drafted =
    current && (current.seed || isBound(state, current))
      ? revised(current, spec)
      : Result.succeed({
          spec,
          driver,
          driverParameters: filledIn({ ...storageClass.parameters, ...spec.parameters }, spec),
        })
  return driver === "local-host" ? Result.flatMap(drafted, (one) => checkHostPath(state, one)) : drafted
}

/** The volume that a claim template or a `hostPath` makes. */
export function draftFor(
  state: State,
  ref: Ref,
  { claimTemplate, hostPath = "", createHostPath }: VolumeMount,
): Drafted {
  const current = state.volumes.get(keyOf(ref))
  if (claimTemplate) {
    const { labels, snapshotSchedule } = current?.spec ?? {}
    return draft(state, {
      ...ref,
      ...(labels && { labels }),
      ...(snapshotSchedule && !current?.claimant && { snapshotSchedule }),
      ...claimTemplate,
    })
  }
  const { hostPathAllowlist } = storageSettingsOf(state)
  if (hostPathAllowlist && !hostPathAllowlist.some((root) => isWithin(root, hostPath)))
    return refuse("Invalid", `The hostPath is not under a path of the runefile's ${ALLOWLIST_KEY}.`, "hostPath")
  const parameters = { hostPath, ...(createHostPath && { createIfMissing: "true" }) }
  return Result.succeed({
    spec: {
      ...ref,
      storageClassName: "local-host",
      size: "1",
      accessMode: "ReadWriteMany",
      reclaimPolicy: "retain",
      parameters,
    },
    driver: "local-host",
    driverParameters: parameters,
  })
}

export const growthBy = (state: State, blueprint: Blueprint): number => {
  const current = state.volumes.get(keyOf(blueprint.spec))
  return bytesOf(blueprint) - (current ? bytesOf(current) : 0)
}

export function overStorageQuota(state: State, namespace: string, growth: number): Refusal | undefined {
  const limit = state.namespaces.get(namespace)?.spec.quota?.storage
  const total = state.volumes.count("bytes", namespace) + growth
  if (!limit || growth <= 0 || total <= limit) return undefined
  const message = `Namespace "${namespace}" has a quota of ${limit} bytes of storage, and this would make ${total}.`
  return { reason: "Exhausted", message }
}

export function scheduling({ spec }: Blueprint, now: number): Event {
  const { cron, timeZone } = spec.snapshotSchedule ?? {}
  const at = cron === undefined ? undefined : nextInstant(recurrenceOf(cron, timeZone), now)
  return { type: "VolumeSnapshotScheduled", ...refOf(spec), ...(at !== undefined && { at }) }
}

/** The events that make a volume, or bring the one that is there in line. */
export function realise(state: State, blueprint: Blueprint, { now, newId }: Circumstances): Event[] {
  const ref = refOf(blueprint.spec)
  const current = state.volumes.get(keyOf(ref))
  const isRescheduled = !same(current?.spec.snapshotSchedule, blueprint.spec.snapshotSchedule)
  const schedule = isRescheduled ? [scheduling(blueprint, now)] : []
  if (!current) {
    const id = newId()
    return [{ type: "VolumeCreated", ...ref, id, blueprint, handle: handleFor(ref, id) }, ...schedule]
  }
  const isSame = same(current.spec, blueprint.spec) && same(current.driverParameters, blueprint.driverParameters)
  return isSame ? [] : [{ type: "VolumeUpdated", ...ref, blueprint }, ...schedule]
}
