import { CLUSTER } from "../cluster/model.ts"
import type { Instance } from "../instance/model.ts"
import type { Change, State } from "../state.ts"

/** All that a node's runners may know: the same selection in process and over the network. */
export interface NodeViewUpdate {
  readonly epoch: string
  readonly index: number
  /** `instances` is all of them, and replaces what the node knew. */
  readonly whole: boolean
  /** After a restore or recovery, the node keeps workloads that it finds no instance for. */
  readonly keepUnknown: boolean
  /** Ended instances stay until they are forgotten, and so does their output. */
  readonly instances: readonly Instance[]
  readonly removed: readonly string[]
}

const headerOf = (state: State): Pick<NodeViewUpdate, "epoch" | "index" | "keepUnknown"> => {
  const cluster = state.cluster.get(CLUSTER)
  return { epoch: cluster?.epoch ?? "", index: state.index, keepUnknown: cluster?.unconfirmed ?? true }
}

export const wholeView = (state: State, nodeId: string): NodeViewUpdate => ({
  ...headerOf(state),
  whole: true,
  instances: state.instances.within("node", nodeId),
  removed: [],
})

/** The update for each of `nodeIds` that some changes concern. `state` is the one after them. */
export function viewUpdates(
  state: State,
  changes: readonly Change[],
  nodeIds: Pick<ReadonlySet<string>, "has" | "keys">,
): Map<string, NodeViewUpdate> {
  const touched = new Map<string, Set<string>>()
  for (const change of changes) {
    if (change.kind === "cluster") return new Map(Array.from(nodeIds.keys(), (id) => [id, wholeView(state, id)]))
    const nodeId = change.kind === "instances" ? (change.after ?? change.before)?.nodeId : undefined
    if (nodeId !== undefined && nodeIds.has(nodeId))
      touched.set(nodeId, (touched.get(nodeId) ?? new Set()).add(change.id))
  }
  return new Map(
    Array.from(touched, ([nodeId, ids]) => [
      nodeId,
      {
        ...headerOf(state),
        whole: false,
        instances: [...ids].flatMap((id) => state.instances.get(id) ?? []),
        removed: [...ids].filter((id) => !state.instances.get(id)),
      },
    ]),
  )
}
