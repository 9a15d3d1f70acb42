import { keyOf } from "../core/envelope.ts"
import type { Topic } from "../node/topic.ts"
import { rowOf } from "../state.ts"

export interface RunOrder {
  readonly id: string
  readonly name: string
  readonly instanceId: string
  readonly timeoutMs: number
  readonly hasInput: boolean
}

/** The runs that a node is to carry out now. */
export const functionRunsTopic: Topic<RunOrder> = {
  name: "function-runs",
  watches: ["functionRuns"],
  touchedBy(change) {
    if (change.kind !== "functionRuns") return []
    const isNews = change.before?.status === "Running" || change.after?.status === "Running"
    return isNews ? [{ key: change.id, nodeId: rowOf(change).nodeId }] : []
  },
  keys: (state, nodeId) => state.functionRuns.within("runningOn", nodeId).map(keyOf),
  item(state, key, nodeId) {
    const run = state.functionRuns.get(key)
    if (run?.status !== "Running" || run.nodeId !== nodeId) return undefined
    const { id, name, instanceId = "", timeoutMs, input } = run
    return { id, name, instanceId, timeoutMs, hasInput: input !== undefined }
  },
}
