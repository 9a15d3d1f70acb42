import { groupBy } from "effect/Array"
import { CLUSTER } from "../cluster/model.ts"
import { isDeleting } from "../core/envelope.ts"
import type { Node } from "../node/model.ts"
import { type Intent, type Planner, SLICE_ROWS } from "../planner.ts"
import type { Change, State } from "../state.ts"
import { PlaceInstances } from "./decide.ts"
import { type Instance, isLive, isWanted } from "./model.ts"
import { hostPortsOf, runtimeOf } from "./template.ts"

/** A node, with what this round has placed on it counted in. */
interface Candidate {
  readonly node: Node
  load: number
  takenPorts?: Set<string>
}

/** Says what is wrong with a node, as the end of "2 nodes ...". */
type Filter = (instance: Instance, candidate: Candidate, state: State) => string | undefined

const takenPortsOf = (state: State, candidate: Candidate): Set<string> => {
  candidate.takenPorts ??= new Set(
    state.instances.within("hostPorts", candidate.node.id).flatMap(({ template }) => hostPortsOf(template)),
  )
  return candidate.takenPorts
}

const FILTERS: readonly Filter[] = [
  (_, { node }) => (node.condition === "Ready" ? undefined : "not ready"),
  (_, { node }) => (isDeleting(node) ? "leaving the cluster" : undefined),
  ({ template }, { node }) => {
    const problem = node.facts?.unavailable[runtimeOf(template)]
    return problem && `unable to run it (${problem})`
  },
  ({ template }, candidate, state) => {
    const clash = hostPortsOf(template).find((port) => takenPortsOf(state, candidate).has(port))
    return clash && `already using port ${clash}`
  },
]

function objection(instance: Instance, candidate: Candidate, state: State): string | undefined {
  for (const filter of FILTERS) {
    const found = filter(instance, candidate, state)
    if (found !== undefined) return found
  }
  return undefined
}

function explainObjections(instance: Instance, candidates: readonly Candidate[], state: State): string {
  const counts = new Map<string | undefined, number>()
  for (const candidate of candidates) {
    const reason = objection(instance, candidate, state)
    counts.set(reason, (counts.get(reason) ?? 0) + 1)
  }
  const reasons = [...counts].map(([reason, count]) => `${count} ${count === 1 ? "node is" : "nodes are"} ${reason}`)
  return `No node can take it: ${reasons.join("; ") || "the cluster has no nodes"}.`
}

function siblingsByNode(state: State, ownerId: string): Map<string | undefined, number> {
  const counts = new Map<string | undefined, number>()
  for (const sibling of state.instances.within("owner", ownerId))
    if (isWanted(sibling)) counts.set(sibling.nodeId, (counts.get(sibling.nodeId) ?? 0) + 1)
  return counts
}

/** Places one owner's instances: on the node with the fewest of them, and then with the least load. */
function place(state: State, waiting: readonly Instance[], candidates: readonly Candidate[]): Intent[] {
  const placed: { id: string; nodeId: string }[] = []
  const unplaceable: { id: string; message: string }[] = []
  const siblings = siblingsByNode(state, waiting[0]?.owner.id ?? "")
  const crowding = (candidate: Candidate): number => (siblings.get(candidate.node.id) ?? 0) * 2 ** 24 + candidate.load
  for (const instance of waiting) {
    // A restored log may not know of a holder that still runs.
    const isHeld = instance.template.atMostOne && state.cluster.get(CLUSTER)?.unconfirmed
    let best: Candidate | undefined
    for (const candidate of isHeld ? [] : candidates)
      if ((!best || crowding(candidate) < crowding(best)) && !objection(instance, candidate, state)) best = candidate
    if (!best) {
      const message = isHeld ? AWAITS_CONFIRMATION : explainObjections(instance, candidates, state)
      if (message !== instance.unplaceable) unplaceable.push({ id: instance.id, message })
      continue
    }
    placed.push({ id: instance.id, nodeId: best.node.id })
    best.load += 1
    siblings.set(best.node.id, (siblings.get(best.node.id) ?? 0) + 1)
    for (const port of hostPortsOf(instance.template)) takenPortsOf(state, best).add(port)
  }
  if (placed.length + unplaceable.length === 0) return []
  return [{ command: PlaceInstances.make({ placed, unplaceable }), cause: waiting.at(-1)?.revision }]
}

const AWAITS_CONFIRMATION = "It is at-most-one, and waits for `rune cluster confirm` after the restore or recovery."

const mayMakeRoom = (change: Change): boolean =>
  change.kind === "instances"
    ? change.before?.nodeId !== undefined &&
      isLive(change.before) &&
      !(change.after && isLive(change.after)) &&
      hostPortsOf(change.before.template).length > 0
    : true

export const scheduler: Planner = {
  name: "scheduler",
  watches: ["instances", "nodes", "cluster"],
  plan(state, changes, _, now) {
    const waiting = changes.some(mayMakeRoom) ? state.instances.within("unplaceable", "") : []
    const limit = waiting.length + SLICE_ROWS
    let wakeAt: number | undefined
    for (const instance of state.instances.sorted("due")) {
      if (instance.notBefore > now || waiting.length === limit) {
        wakeAt = instance.notBefore
        break
      }
      waiting.push(instance)
    }
    if (waiting.length === 0) return { intents: [], wakeAt }
    const candidates = Array.from(
      state.nodes.sorted("name"),
      (node): Candidate => ({ node, load: state.instances.count("liveOnNode", node.id) }),
    )
    const byOwner = Object.values(groupBy(waiting, (instance) => instance.owner.id))
    return { intents: byOwner.flatMap((instances) => place(state, instances, candidates)), wakeAt }
  },
}
