import { settingsOf } from "../cluster/model.ts"
import { isDeleting, keyOf, type Ref } from "../core/envelope.ts"
import type { Instance } from "../instance/model.ts"
import type { Template } from "../instance/template.ts"
import type { Node } from "../node/model.ts"
import type { State } from "../state.ts"
import { BUILT_IN_CLASSES, type StorageClass, type StorageSettings } from "./class-model.ts"
import { isExclusive, isProvisioned, isShared, type Volume } from "./model.ts"
import { claimedBy, volumeKeysOf } from "./mount-spec.ts"
import { isUnderway } from "./snapshot-model.ts"

export const storageSettingsOf = (state: State): StorageSettings => settingsOf(state).storage ?? {}

export const findClass = (state: State, name: string): StorageClass | undefined =>
  state.storageClasses.get(name) ?? BUILT_IN_CLASSES.get(name)

export const defaultClassOf = (state: State): string =>
  state.storageClasses.first("default")?.name ?? storageSettingsOf(state).defaultClass ?? "local"

/** The live instances that mount it, or will once they are placed. */
export const usersOf = (state: State, volume: Ref): Instance[] => state.instances.within("volumes", keyOf(volume))

export const holdersOf = (state: State, volume: Ref): Instance[] =>
  usersOf(state, volume).filter(({ nodeId }) => nodeId !== undefined)

export const volumesOf = (state: State, instance: Instance): Volume[] =>
  instance.template.volumes ? volumeKeysOf(instance).flatMap((key) => state.volumes.get(key) ?? []) : []

/** A node that is being removed is as good as gone, even while it still counts as ready. */
export function memberOf(state: State, nodeId = ""): Node | undefined {
  const node = state.nodes.get(nodeId)
  return node && !isDeleting(node) ? node : undefined
}

/** One that could not be made where it was bound may be made anywhere. */
export const isBound = (state: State, volume: Volume): boolean =>
  isProvisioned(volume) || (volume.failure === undefined && memberOf(state, volume.nodeId) !== undefined)

/** The node that its users must run on. */
export const homeOf = (state: State, volume: Volume): string | undefined =>
  isBound(state, volume) && !isShared(volume) ? volume.nodeId : undefined

export const isBeingSnapshotted = (state: State, volume: Ref): boolean =>
  state.snapshots.within("volume", keyOf(volume)).some(isUnderway)

/** A volume that keeps an instance on its node. */
export const anchorOf = (state: State, instance: Instance): Volume | undefined =>
  volumesOf(state, instance).find((volume) => homeOf(state, volume) !== undefined)

/** A volume for whose sake an instance is not given up until it is known to have stopped. */
export const guardedBy = (state: State, instance: Instance): Volume | undefined =>
  volumesOf(state, instance).find((volume) => isExclusive(volume) || !isShared(volume))

/** Whether both templates would hold the same ReadWriteOnce volume in one ordinal. */
export function contend(state: State, namespace: string, old: Template, next: Template): boolean {
  if (!old.volumes || !next.volumes) return false
  const claimKeyOf = (name: string): string => keyOf(claimedBy(name, namespace))
  return old.volumes.some(({ name, claim, claimTemplate }) => {
    if (!claim)
      return (
        claimTemplate?.accessMode === "ReadWriteOnce" &&
        next.volumes?.some((mount) => mount.name === name || mount.claim)
      )
    const volume = state.volumes.get(claimKeyOf(claim.name))
    const isWantedAgain = next.volumes?.some(
      (mount) => mount.claimTemplate || (mount.claim && claimKeyOf(mount.claim.name) === claimKeyOf(claim.name)),
    )
    return volume !== undefined && isExclusive(volume) && isWantedAgain
  })
}

/** The volumes whose data would be out of reach without a node. */
export const keptOn = (state: State, node: Node): Volume[] =>
  state.volumes
    .within("node", node.id)
    .filter((volume) => homeOf(state, volume) === node.id && isProvisioned(volume) && !isDeleting(volume))
