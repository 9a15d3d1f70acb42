import type { Change, State, TableName } from "../state.ts"
import type { Node } from "./model.ts"

/** A key whose item may have changed, for one node or, with no `nodeId`, for all that the topic reaches. */
export interface Touch {
  readonly key: string
  readonly nodeId?: string
}

/** Something that nodes are told besides their instances: a keyed selection of state. */
export interface Topic<Item = unknown> {
  readonly name: string
  readonly watches: readonly TableName[]
  /** A node that it does not reach sees no items, and costs nothing. By default it reaches all. */
  reaches?(node: Node): boolean
  /** `state` is at or after the change. */
  touchedBy(change: Change, state: State): Iterable<Touch>
  keys(state: State, nodeId: string): Iterable<string>
  /** Nothing, if there is no such item or it is not for this node. */
  item(state: State, key: string, nodeId: string): Item | undefined
}

export interface TopicUpdate<Item = unknown> {
  /** `items` is all of them, and replaces what the node knew. */
  readonly whole: boolean
  readonly items: readonly (readonly [key: string, item: Item])[]
  readonly removed: readonly string[]
}

export const reaches = (topic: Topic, node: Node | undefined): boolean =>
  node !== undefined && (topic.reaches?.(node) ?? true)

/** All of a topic that a node may see, or only what has become of the `changed` keys. */
export function viewOfTopic<Item>(
  topic: Topic<Item>,
  state: State,
  nodeId: string,
  changed?: Iterable<string>,
): TopicUpdate<Item> {
  if (!reaches(topic, state.nodes.get(nodeId))) return { whole: true, items: [], removed: [] }
  const items: [string, Item][] = []
  const removed: string[] = []
  for (const key of changed ?? topic.keys(state, nodeId)) {
    const item = topic.item(state, key, nodeId)
    if (item !== undefined) items.push([key, item])
    else if (changed) removed.push(key)
  }
  return { whole: changed === undefined, items, removed }
}
