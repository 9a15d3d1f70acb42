import { groupBy, type NonEmptyArray } from "effect/Array"
import { CLUSTER } from "../cluster/model.ts"
import { isDeleting } from "../core/envelope.ts"
import { isWanted } from "../instance/model.ts"
import { RESTART_GRACE_MS } from "../node/model.ts"
import type { Intent, Planner } from "../planner.ts"
import type { State } from "../state.ts"
import { AbandonVolumeMove, AdvanceVolumeMove, type Moving } from "./decide-move.ts"
import { holdersOf, isBeingSnapshotted, memberOf, usersOf } from "./lookup.ts"
import { isInTransit, isOnSource, refOf } from "./model.ts"

function isStageOver(state: State, volume: Moving): boolean {
  const { stage, isDone, oldHandle, to } = volume.move
  switch (stage) {
    case "allocate":
      return isDone === true && state.nodes.get(to)?.condition === "Ready"
    case "stop":
      return holdersOf(state, volume).length === 0 && !isBeingSnapshotted(state, volume)
    case "start": {
      const users = usersOf(state, volume).filter(isWanted)
      return users.length === 0 || users.some(({ ready }) => ready)
    }
    case "remove":
      return !state.discards.get(oldHandle)
    default:
      return isDone === true
  }
}

/** When a target that is not ready has kept the volume's users waiting for long enough. */
function patienceEndOf(state: State, { move }: Moving): number {
  const target = state.nodes.get(move.to)
  return target && target.condition !== "Ready" && isOnSource(move)
    ? target.conditionSince + RESTART_GRACE_MS
    : Infinity
}

function reasonToAbandon(state: State, group: NonEmptyArray<Moving>, now: number): string | undefined {
  const { move } = group[0]
  if (!memberOf(state, move.to) || patienceEndOf(state, group[0]) <= now) return "Its target was lost."
  if (!isOnSource(move)) return undefined
  if (!memberOf(state, move.from)) return "Its source has left the cluster."
  return group.some(isDeleting) ? "The volume was deleted." : undefined
}

/** Takes each group of volumes through the stages of its move. A node gives up one group at a time. */
export const movePlanner: Planner = {
  name: "volume-moves",
  watches: ["volumes", "discards", "snapshots", "instances", "nodes", "cluster"],
  plan(state, changes, _, now) {
    if (!state.volumes.first("move") || state.cluster.get(CLUSTER)?.unconfirmed) return { intents: [] }
    const moving = [...state.volumes.sorted("move")] as Moving[]
    const busy = new Set(moving.filter(isInTransit).map(({ move }) => move.from))
    const intents: Intent[] = []
    let wakeAt = Infinity
    for (const group of Object.values(groupBy(moving, ({ move }) => move.group))) {
      const [first] = group
      const { stage, from } = first.move
      const named = { ...refOf(first), group: first.move.group }
      const message = reasonToAbandon(state, group, now)
      const cause = message ? changes.at(-1)?.index : Math.max(...group.map(({ revision }) => revision))
      if (message) intents.push({ command: AbandonVolumeMove.make({ ...named, message }), cause })
      else wakeAt = Math.min(wakeAt, patienceEndOf(state, first))
      if (message || (stage === "allocate" && busy.has(from)) || !group.every((one) => isStageOver(state, one)))
        continue
      if (stage === "allocate") busy.add(from)
      intents.push({ command: AdvanceVolumeMove.make(named), cause })
    }
    return { intents, wakeAt }
  },
}
