import { isDeleting, type Ref } from "../core/envelope.ts"
import type { Intent, Planner } from "../planner.ts"
import { rowOf } from "../state.ts"
import { FinalizeNamespace, isEmptyNamespace } from "./decide.ts"

export const namespacePlanner: Planner = {
  name: "namespaces",
  watches: ["namespaces", "services", "jobs", "functions", "volumes"],
  plan(state, changes) {
    const causes = new Map<string, number>()
    for (const change of changes) {
      if (change.kind === "namespaces") causes.set(change.id, change.index)
      else if (
        (change.kind === "services" ||
          change.kind === "jobs" ||
          change.kind === "functions" ||
          change.kind === "volumes") &&
        !change.after
      )
        causes.set(rowOf<Ref>(change).namespace, change.index)
    }
    const intents: Intent[] = []
    for (const [name, cause] of causes) {
      const namespace = state.namespaces.get(name)
      if (namespace && isDeleting(namespace) && isEmptyNamespace(state, name))
        intents.push({ command: FinalizeNamespace.make({ name }), cause })
    }
    return { intents }
  },
}
