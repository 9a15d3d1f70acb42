import { groupBy } from "effect/Array"
import { settingsOf } from "../cluster/model.ts"
import { type Planner, SLICE_ROWS } from "../planner.ts"
import { ForgetInstances } from "./decide.ts"
import type { Instance } from "./model.ts"

/** An ending must outlast the planning that it causes. */
const MIN_TTL_MS = 1_000

/** Forgets ended instances by age, where the settings ask for that. Their services cap them by number. */
export const retentionPlanner: Planner = {
  name: "retention",
  watches: ["instances", "cluster"],
  plan(state, _changes, _observations, now) {
    const ttlMs = settingsOf(state).endedTtlMs
    if (!ttlMs) return { intents: [] }
    const expired: Instance[] = []
    let wakeAt: number | undefined
    for (const instance of state.instances.sorted("ended")) {
      wakeAt = (instance.endedAt ?? 0) + Math.max(ttlMs, MIN_TTL_MS)
      if (wakeAt > now || expired.length === SLICE_ROWS) break
      expired.push(instance)
    }
    const intents = Object.values(groupBy(expired, ({ owner }) => owner.id)).map((instances) => {
      const [{ namespace, owner, revision }] = instances
      return {
        command: ForgetInstances.make({
          kind: owner.kind,
          namespace,
          name: owner.name,
          ids: instances.map(({ id }) => id),
        }),
        cause: revision,
      }
    })
    return { intents, wakeAt }
  },
}
