import { CLUSTER } from "../cluster/model.ts"
import type { Instance } from "../instance/model.ts"
import { type Change, rowOf, type State } from "../state.ts"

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

export const nodeConcernedBy = (change: Change): string | undefined =>
  change.kind === "instances" ? rowOf(change).nodeId : undefined

/** A node's whole view, or only what has become of the `changed` instances. */
export function viewOfNode(state: State, nodeId: string, changed?: readonly string[]): NodeViewUpdate {
  const cluster = state.cluster.get(CLUSTER)
  return {
    epoch: cluster?.epoch ?? "",
    index: state.index,
    whole: changed === undefined,
    keepUnknown: cluster?.unconfirmed ?? true,
    instances: changed?.flatMap((id) => state.instances.get(id) ?? []) ?? state.instances.within("node", nodeId),
    removed: changed?.filter((id) => !state.instances.get(id)) ?? [],
  }
}
