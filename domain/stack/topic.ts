import type { BlobHolder } from "../blob/holder.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import type { Topic } from "../node/topic.ts"

export interface StackOrder extends Ref {
  readonly id: string
  /** The node holds this lease. Without one, it only keeps the root's folder. */
  readonly lease?: string
}

/** The stacks that run on a node, or last did. */
export const stacksTopic: Topic<StackOrder> = {
  name: "stacks",
  watches: ["stacks"],
  touchedBy(change) {
    if (change.kind !== "stacks") return []
    const { before, after, id: key } = change
    if (before?.nodeId === after?.nodeId && before?.run?.lease?.id === after?.run?.lease?.id) return []
    return [before?.nodeId, after?.nodeId].flatMap((nodeId) => (nodeId ? { key, nodeId } : []))
  },
  keys: (state, nodeId) => state.stacks.within("node", nodeId).map(keyOf),
  item(state, key, nodeId) {
    const stack = state.stacks.get(key)
    if (stack?.nodeId !== nodeId) return undefined
    const { id, namespace, name, run } = stack
    return { id, namespace, name, ...(run?.lease && { lease: run.lease.id }) }
  },
}

export const stackBlobHolders: readonly [BlobHolder<"stacks">, BlobHolder<"checkpoints">] = [
  {
    table: "stacks",
    blobsOf: ({ state, run }) => [state, run?.plan],
    concerns: (_, { run }, nodeId) => run?.lease?.nodeId === nodeId,
  },
  { table: "checkpoints", blobsOf: ({ state }) => [state] },
]
