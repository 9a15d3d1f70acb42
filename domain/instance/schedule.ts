import { groupBy, type NonEmptyArray } from "effect/Array"
import { CLUSTER } from "../cluster/model.ts"
import { type Intent, type Planner, SLICE_ROWS } from "../planner.ts"
import type { Change, State } from "../state.ts"
import { Claims } from "../volume/claims.ts"
import { PlaceInstances } from "./decide.ts"
import { type Instance, isWanted } from "./model.ts"
import { type Candidate, candidatesIn, Placer } from "./placement.ts"

const AWAITS_CONFIRMATION = "It is at-most-one, and waits for `rune cluster confirm` after the restore or recovery."

function place(
  state: State,
  waiting: NonEmptyArray<Instance>,
  candidates: readonly Candidate[],
  claims: Claims,
): Intent[] {
  const placed: { id: string; nodeId: string }[] = []
  const unplaceable: { id: string; message: string }[] = []
  const placer = new Placer(state, candidates, waiting[0])
  // A restored log may not know of a holder that still runs.
  const isHeld = waiting[0].template.atMostOne && state.cluster.get(CLUSTER)?.unconfirmed
  // Where one plain replica does not fit, the next does not either.
  let plainVerdict: string | undefined
  for (const instance of waiting) {
    const { volumes } = instance.template
    if (volumes && claims.mustWait(instance)) continue
    const { obstacle, berth } = volumes ? claims.verdictOn(instance) : {}
    const isPlain = instance.boundTo === undefined && !instance.replaces && !volumes
    const known = isHeld ? AWAITS_CONFIRMATION : isPlain ? plainVerdict : obstacle
    const best = known === undefined ? placer.best(instance, berth) : undefined
    if (best) {
      placed.push({ id: instance.id, nodeId: best.node.id })
      placer.book(best, 1)
      if (volumes) claims.book(instance)
      continue
    }
    const message = known ?? placer.explain(instance, berth)
    if (isPlain) plainVerdict = message
    if (message !== instance.unplaceable) unplaceable.push({ id: instance.id, message })
  }
  if (placed.length + unplaceable.length === 0) return []
  return [{ command: PlaceInstances.make({ placed, unplaceable }), cause: waiting.at(-1)?.revision }]
}

const occupies = (instance: Instance | undefined): string =>
  instance?.nodeId === undefined || instance.ending ? "" : `${isWanted(instance)}`

function mayMakeRoom(change: Change): boolean {
  if (change.kind === "instances") return occupies(change.before) !== occupies(change.after)
  return change.kind !== "services" || (change.before !== undefined && change.before.labels !== change.after?.labels)
}

export const scheduler: Planner = {
  name: "scheduler",
  watches: ["instances", "nodes", "services", "cluster", "namespaces", "volumes", "storageClasses", "archives"],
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
    const [candidates, claims] = [candidatesIn(state), new Claims(state)]
    const byRevision = Object.values(groupBy(waiting, ({ owner, generation }) => `${owner.id} ${generation}`))
    return { intents: byRevision.flatMap((instances) => place(state, instances, candidates, claims)), wakeAt }
  },
}
