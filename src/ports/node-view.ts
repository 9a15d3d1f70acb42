import * as Context from "effect/Context"
import type { NodeViewUpdate } from "../../domain/node/assignments.ts"
import type { Topic, TopicUpdate } from "../../domain/node/topic.ts"
import type { Cancel } from "./time.ts"

/** `all` is the topic with the update applied. */
export type TopicListener<Item> = (update: TopicUpdate<Item>, all: ReadonlyMap<string, Item>) => void

/** What this node is meant to run. */
export class NodeView extends Context.Service<
  NodeView,
  {
    readonly clusterId: string
    readonly nodeId: string
    /** Updates come in index order, and only while the view is current. The first is whole, as is one after a gap. */
    subscribe(listener: (update: NodeViewUpdate) => void): Cancel
    /** The same for a topic. Its listeners hear of an index before those of the instances do. */
    follow<Item>(topic: Topic<Item>, listener: TopicListener<Item>): Cancel
    /** False while no leader can be reached, so that the view may be behind. */
    isCurrent(): boolean
  }
>()("runelog/NodeView") {}
