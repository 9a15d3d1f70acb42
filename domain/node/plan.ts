import { CLUSTER } from "../cluster/model.ts"
import type { Intent, Observations, Planner } from "../planner.ts"
import type { State } from "../state.ts"
import { FinalizeNode, isVacated, JudgeNode } from "./decide.ts"
import { isSilent, type Node, RESTART_GRACE_MS, SILENCE_LIMIT_MS } from "./model.ts"

const CHECK_EVERY_MS = 500

/** Longer than a few missed heartbeats. Nodes cut off together cross the limit at slightly different times. */
const QUIET_MS = SILENCE_LIMIT_MS / 2

/** When most nodes fall silent together, the fault is more likely ours or the network's than theirs. */
function isMassSilence(nodes: readonly Node[], observations: Observations, now: number): boolean {
  const expected = nodes.filter(({ condition }) => condition === "Ready" || condition === "Silent")
  const affected = expected.filter(
    // Those that have just returned still count, so that the stragglers get a full wait of their own.
    (node) =>
      isSilent(node) ||
      observations.silenceOf(node.id) >= QUIET_MS ||
      now - (node.returnedAt ?? -Infinity) < SILENCE_LIMIT_MS,
  )
  return affected.length > expected.length / 2
}

function verdictOn(
  node: Node,
  observations: Observations,
  now: number,
  mayEvict: boolean,
): "Ready" | "Silent" | "Lost" | undefined {
  if (isSilent(node) && observations.isHeard(node.id)) return node.facts && "Ready"
  if (observations.silenceOf(node.id) < SILENCE_LIMIT_MS || node.condition === "Lost") return undefined
  if (node.condition === "Silent") return mayEvict ? "Lost" : undefined
  // Joining or reporting is a sign of life too, and can reach the leader before the node's first heartbeat.
  const graceMs = node.condition === "Restarting" ? RESTART_GRACE_MS : SILENCE_LIMIT_MS
  return now - node.conditionSince < graceMs ? undefined : "Silent"
}

const isConfirmed = (state: State): boolean => state.cluster.get(CLUSTER)?.unconfirmed === false

/** Judges nodes by their heartbeats, and lets go of agents that are leaving. Servers leave through Raft. */
export const nodePlanner: Planner = {
  name: "nodes",
  watches: ["nodes"],
  plan(state, _, observations, now) {
    const nodes = [...state.nodes.values()]
    const mayEvict = isConfirmed(state) && !isMassSilence(nodes, observations, now)
    const intents = nodes.flatMap((node): Intent[] => {
      const { id, revision } = node
      if (node.role === "agent" && isVacated(state, node))
        return [{ command: FinalizeNode.make({ id }), cause: revision }]
      const condition = verdictOn(node, observations, now, mayEvict)
      return condition
        ? [{ command: JudgeNode.make({ id, condition }), cause: condition === "Lost" ? revision : undefined }]
        : []
    })
    return { intents, wakeAt: now + CHECK_EVERY_MS }
  },
}
