import * as Context from "effect/Context"
import type { NodeViewUpdate } from "../../domain/node/assignments.ts"
import type { Cancel } from "./time.ts"

/** What this node is meant to run. */
export class NodeView extends Context.Service<
  NodeView,
  {
    readonly clusterId: string
    readonly nodeId: string
    /** Updates come in index order, and only while the view is current. The first is whole, as is one after a gap. */
    subscribe(listener: (update: NodeViewUpdate) => void): Cancel
    /** False while no leader can be reached, so that the view may be behind. */
    isCurrent(): boolean
  }
>()("runelog/NodeView") {}
