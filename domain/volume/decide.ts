import * as Result from "effect/Result"
import type { Right, Verb } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { nameOfActor } from "../core/actor.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import { ConditionFields, RefFields, Text } from "../core/fields.ts"
import { existing, writable } from "../core/precondition.ts"
import { describe, refuse } from "../core/refusal.ts"
import { accept, type Decision, decider } from "../decider.ts"
import type { Event } from "../entry.ts"
import { type Instance, isWanted } from "../instance/model.ts"
import { ownerRowOf } from "../instance/owners.ts"
import { ensureNamespace } from "../namespace/decide.ts"
import type { State } from "../state.ts"
import { draft, growthBy, overStorageQuota, realise } from "./blueprint.ts"
import { ReportImageVolumes } from "./decide-image.ts"
import { holdersOf, isBeingSnapshotted, storageSettingsOf, usersOf } from "./lookup.ts"
import {
  copyOf,
  isPin,
  isPrivate,
  isProvisioned,
  Outcome,
  refOf,
  type Volume,
  VolumeSpec,
  volumeTarget,
} from "./model.ts"
import { hasAny } from "./mount-spec.ts"

export const needs =
  (verb: Verb) =>
  (_: State, { namespace }: Ref): readonly Right[] => [right(verb, "volumes", namespace)]

/** What it takes to get at the files of a volume that was made for somebody's privileged mount. */
export function rightsToOpen(state: State, ref: Ref): readonly Right[] {
  const volume = state.volumes.get(keyOf(ref))
  return volume && isPrivate(volume) ? needs("privileged")(state, ref) : []
}

export const titleOf = (volume: Ref): string => describe(volumeTarget(volume))

export const withVolume = (
  state: State,
  command: Ref & { readonly ifGeneration?: number },
  decide: (volume: Volume) => Decision,
): Decision =>
  Result.flatMap(existing(state.volumes.get(keyOf(command)), volumeTarget(command), command.ifGeneration), decide)

export const ApplyVolume = decider(
  "ApplyVolume",
  { spec: VolumeSpec, ...ConditionFields },
  {
    from: (state, { spec }) => [
      ...needs(state.volumes.get(keyOf(spec)) ? "update" : "create")(state, spec),
      ...(hasAny(spec.parameters) ? needs("privileged")(state, spec) : []),
    ],
    target: ({ spec }) => volumeTarget(spec),
    before: (state, { spec }) => ensureNamespace(state, spec.namespace),
    decide: (state, { spec, ifGeneration }, circumstances) =>
      Result.gen(function* () {
        const current = yield* writable(state.volumes.get(keyOf(spec)), volumeTarget(spec), ifGeneration)
        if (current && isPin(current))
          return yield* refuse("Conflict", `The ${titleOf(spec)} stands for a hostPath. Change that mount.`)
        const blueprint = yield* draft(state, spec)
        const excess = overStorageQuota(state, spec.namespace, growthBy(state, blueprint))
        return excess ? yield* Result.fail(excess) : realise(state, blueprint, circumstances)
      }),
  },
)

const isStaying = (state: State, user: Instance): boolean => {
  const owner = ownerRowOf(state, user)
  return isWanted(user) && owner !== undefined && !isDeleting(owner)
}

/** An instance that means to go on using it. */
export const stayingUserOf = (state: State, volume: Ref): Instance | undefined =>
  usersOf(state, volume).find((user) => isStaying(state, user))

export const DeleteVolume = decider(
  "DeleteVolume",
  { ...RefFields, ...ConditionFields },
  {
    from: needs("delete"),
    target: volumeTarget,
    decide: (state, command) => {
      const volume = state.volumes.get(keyOf(command))
      if (volume && isDeleting(volume)) return accept()
      return withVolume(state, command, () => {
        const { owner } = stayingUserOf(state, command) ?? {}
        return owner
          ? refuse(
              "Conflict",
              `The ${titleOf(command)} is used by ${owner.kind} ${owner.name}. Stop or delete that first.`,
            )
          : accept({ type: "VolumeDeletionRequested", ...refOf(command) })
      })
    },
  },
)

export const isAtRest = (state: State, volume: Volume): boolean =>
  !volume.move && holdersOf(state, volume).length === 0 && !isBeingSnapshotted(state, volume)

export const FinalizeVolume = decider("FinalizeVolume", RefFields, {
  from: "system",
  target: volumeTarget,
  decide: (state, ref) => {
    const volume = state.volumes.get(keyOf(ref))
    if (!volume || !isDeleting(volume) || !isAtRest(state, volume))
      return refuse("Conflict", `The ${titleOf(ref)} is not ready to go.`)
    const { nodeId, spec, driver } = volume
    const isDoomed = spec.reclaimPolicy === "delete" && !storageSettingsOf(state).preserveOnDelete
    const discard: Event[] =
      nodeId !== undefined && driver !== "local-host" && isDoomed
        ? [{ type: "VolumeCopyDiscarded", ...refOf(ref), discard: { ...copyOf(volume), nodeId } }]
        : []
    return accept(...discard, { type: "VolumeDeleted", ...refOf(ref) })
  },
})

/** Follows the deletion of what it was made for. One that another service has claimed meanwhile stays. */
export const ReclaimVolume = decider("ReclaimVolume", RefFields, {
  from: "system",
  target: volumeTarget,
  decide: (state, ref) =>
    withVolume(state, ref, (volume) => {
      const goes = isPin(volume) || (volume.spec.reclaimPolicy === "delete" && !stayingUserOf(state, volume))
      return accept({ type: goes ? "VolumeDeletionRequested" : "VolumeReleased", ...refOf(ref) })
    }),
})

/** Makes a template's volume a plain one, which its service's deletion leaves alone. */
export const DetachVolume = decider("DetachVolume", RefFields, {
  from: (state, ref) => [...needs("update")(state, ref), ...rightsToOpen(state, ref)],
  target: volumeTarget,
  decide: (state, ref) =>
    withVolume(state, ref, (volume) => {
      const [holder] = holdersOf(state, volume)
      if (holder) {
        const node = state.nodes.get(holder.nodeId ?? "")
        const remedy =
          node?.condition === "Ready"
            ? `Stop ${holder.owner.kind} ${holder.owner.name} first.`
            : `If its node is down for good, \`rune node remove ${node?.name ?? "NAME"} --force\` frees the volume.`
        return refuse("Conflict", `Instance ${holder.name} may be writing to ${titleOf(ref)}. ${remedy}`)
      }
      if (isPin(volume)) return refuse("Conflict", `The ${titleOf(ref)} stands for a hostPath. Delete it to unpin.`)
      return volume.claimant ? accept({ type: "VolumeDetached", ...refOf(ref) }) : accept()
    }),
})

export const RetryVolume = decider("RetryVolume", RefFields, {
  from: needs("update"),
  target: volumeTarget,
  decide: (state, ref) =>
    withVolume(state, ref, ({ failure, nodeId = "" }) => {
      if (failure === undefined) return refuse("Conflict", `The ${titleOf(ref)} has not failed.`)
      const waiting = usersOf(state, ref).filter((user) => user.nodeId === undefined)
      return waiting.length > 0
        ? accept(...waiting.map(({ id }): Event => ({ type: "InstanceHurried", id })))
        : accept({ type: "VolumeBound", ...refOf(ref), nodeId })
    }),
})

/** A node's account of making a volume. */
export const ReportVolume = decider(
  "ReportVolume",
  { ...RefFields, handle: Text, outcome: Outcome },
  {
    from: "node",
    target: volumeTarget,
    decide: (state, { handle, outcome, ...command }, { actor }) => {
      const volume = state.volumes.get(keyOf(command))
      if (volume?.handle !== handle || volume.nodeId !== nameOfActor(actor))
        return refuse("Conflict", "The report is stale.")
      if (isProvisioned(volume) || volume.failure !== undefined) return accept()
      return "path" in outcome
        ? accept({ type: "VolumeProvisioned", ...refOf(volume), ...outcome })
        : accept({ type: "VolumeProvisioningFailed", ...refOf(volume), ...outcome })
    },
  },
)

export const ReportDiscard = decider(
  "ReportDiscard",
  { handle: Text },
  {
    from: "node",
    decide: (state, { handle }, { actor }) =>
      state.discards.get(handle)?.nodeId === nameOfActor(actor) ? accept({ type: "DiscardRemoved", handle }) : accept(),
  },
)

/** Its node has left the cluster, and the data with it. */
export const ForgetDiscard = decider(
  "ForgetDiscard",
  { handle: Text },
  { from: "system", decide: (_, { handle }) => accept({ type: "DiscardRemoved", handle }) },
)

export const volumeDeciders = [
  ApplyVolume,
  DeleteVolume,
  FinalizeVolume,
  ReclaimVolume,
  DetachVolume,
  RetryVolume,
  ReportVolume,
  ReportImageVolumes,
  ReportDiscard,
  ForgetDiscard,
]
