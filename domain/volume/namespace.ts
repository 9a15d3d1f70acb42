import { isDeleting } from "../core/envelope.ts"
import type { Event } from "../entry.ts"
import type { State } from "../state.ts"
import { refOf } from "./model.ts"

export const lendsVolumes = (state: State, namespace: string): boolean =>
  [...state.instances.sorted("volumes", `${namespace}/`)].some((user) => user.namespace !== namespace)

/** What goes with a namespace. Each volume's reclaim policy still decides about its data. */
export const storageDeletionsIn = (state: State, namespace: string): Event[] => [
  ...Array.from(state.snapshots.values(`${namespace}/`), (one): Event => ({ type: "SnapshotDeleted", ...refOf(one) })),
  ...[...state.volumes.values(`${namespace}/`)]
    .filter((volume) => !isDeleting(volume))
    .map((volume): Event => ({ type: "VolumeDeletionRequested", ...refOf(volume) })),
]
