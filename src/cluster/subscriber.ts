import { templatePacker } from "../../domain/instance/template-pool.ts"
import { nodeConcernedBy, viewOfNode } from "../../domain/node/assignments.ts"
import { reaches, type Topic, viewOfTopic } from "../../domain/node/topic.ts"
import { type Change, rowOf, type State } from "../../domain/state.ts"
import type { Bell } from "../ports/bell.ts"
import type { FeedItem } from "./feed-contract.ts"
import { serversOf } from "./roster.ts"

type Changed = Set<string> | "everything"

const keysOf = (changed: Changed): string[] | undefined => (changed === "everything" ? undefined : [...changed])

/** What a node has yet to be told. It holds keys, not rows, so a slow node costs no more than its own view. */
export class Subscriber {
  private instances: Changed = new Set()
  private readonly untold = new Map<Topic, Changed>()
  private serversChanged = true

  constructor(
    readonly nodeId: string,
    readonly bell: Bell,
  ) {}

  forgetAll(topics: readonly Topic[]): void {
    this.instances = "everything"
    for (const topic of topics) this.forget(topic)
    this.bell.ring()
  }

  forget(topic: Topic): void {
    this.untold.set(topic, "everything")
    this.bell.ring()
  }

  noticeServers(): void {
    this.serversChanged = true
    this.bell.ring()
  }

  noticeInstance(id: string): void {
    if (this.instances !== "everything") this.instances.add(id)
    this.bell.ring()
  }

  noticeKey(topic: Topic, key: string): void {
    const changed = this.untold.get(topic) ?? new Set()
    if (changed !== "everything") this.untold.set(topic, changed.add(key))
    this.bell.ring()
  }

  take(state: State): FeedItem | undefined {
    const { nodeId, instances, serversChanged } = this
    if (instances !== "everything" && instances.size === 0 && this.untold.size === 0 && !serversChanged)
      return undefined
    const view = viewOfNode(state, nodeId, keysOf(instances))
    const topics = [...this.untold].map(([topic, changed]) => ({
      name: topic.name,
      ...viewOfTopic(topic, state, nodeId, keysOf(changed)),
    }))
    this.instances = new Set()
    this.untold.clear()
    this.serversChanged = false
    return {
      ...view,
      instances: view.instances.map(templatePacker()),
      topics,
      servers: serversChanged ? serversOf(state) : undefined,
    }
  }
}

type Subscribers = ReadonlyMap<string, Subscriber>

/** Nodes change far less often than what they are told, so no commit has to look through them all. */
const reached = new WeakMap<State["nodes"], Map<Topic, ReadonlySet<string>>>()

function nodesReachedBy(topic: Topic, { nodes }: State): ReadonlySet<string> {
  const known = reached.get(nodes) ?? new Map<Topic, ReadonlySet<string>>()
  const ids =
    known.get(topic) ?? new Set([...nodes.values()].filter((node) => reaches(topic, node)).map(({ id }) => id))
  reached.set(nodes, known.set(topic, ids))
  return ids
}

function spreadTopic(topic: Topic, changes: readonly Change[], state: State, subscribers: Subscribers): void {
  const watched = changes.filter(({ kind }) => topic.watches.includes(kind))
  const audience = watched.length > 0 && nodesReachedBy(topic, state)
  if (!audience || audience.size === 0) return
  for (const change of watched)
    for (const { key, nodeId } of topic.touchedBy(change, state)) {
      if (nodeId === undefined) for (const id of audience) subscribers.get(id)?.noticeKey(topic, key)
      else if (audience.has(nodeId)) subscribers.get(nodeId)?.noticeKey(topic, key)
    }
}

/** Tells each subscriber, by node id, of the changes that concern it. */
export function spread(
  changes: readonly Change[],
  state: State,
  topics: readonly Topic[],
  subscribers: Subscribers,
): void {
  for (const change of changes) {
    if (change.kind === "cluster") for (const each of subscribers.values()) each.forgetAll(topics)
    else if (change.kind === "nodes") {
      if (rowOf(change).role === "server") for (const each of subscribers.values()) each.noticeServers()
      for (const topic of topics)
        if (reaches(topic, change.before) !== reaches(topic, change.after)) subscribers.get(change.id)?.forget(topic)
    } else subscribers.get(nodeConcernedBy(change) ?? "")?.noticeInstance(change.id)
  }
  for (const topic of topics) spreadTopic(topic, changes, state, subscribers)
}
