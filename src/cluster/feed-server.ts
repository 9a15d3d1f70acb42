import * as Result from "effect/Result"
import { CLUSTER } from "../../domain/cluster/model.ts"
import { commandDecoder } from "../../domain/commands.ts"
import { explain } from "../../domain/core/decode.ts"
import { MAX_OBJECT_BYTES } from "../../domain/core/limits.ts"
import { templatePacker } from "../../domain/instance/template-pool.ts"
import { nodeConcernedBy, viewOfNode } from "../../domain/node/assignments.ts"
import type { Outcome } from "../../domain/receipt/model.ts"
import { type Change, rowOf } from "../../domain/state.ts"
import { Bell } from "../ports/bell.ts"
import type { Link } from "../ports/link.ts"
import type { Replica } from "../ports/replica.ts"
import type { Unanswered } from "../ports/submit.ts"
import type { Cancel, Time } from "../ports/time.ts"
import { Feed, type FeedCursor, type FeedItem, Report } from "./feed-contract.ts"
import { serversOf } from "./roster.ts"

/** How often a feed proves that its server still reaches a leader. */
const CONFIRM_EVERY_MS = 1_000

/** What a node has yet to be told. It holds ids, not rows, so a slow node costs no more than its own instances. */
interface Subscriber {
  readonly nodeId: string
  readonly bell: Bell
  changed: Set<string> | "everything"
  serversChanged: boolean
}

function notice(subscriber: Subscriber, change: Change): void {
  if (change.kind === "cluster") subscriber.changed = "everything"
  else if (change.kind === "nodes") subscriber.serversChanged = true
  else if (subscriber.changed !== "everything") subscriber.changed.add(change.id)
  subscriber.bell.ring()
}

const concernsAll = (change: Change): boolean =>
  change.kind === "cluster" || (change.kind === "nodes" && rowOf(change).role === "server")

/** Gives every node, this one too, its view and a way to report. */
export function serveNodes(replica: Replica["Service"], link: Link["Service"], time: Time["Service"]): Cancel {
  /** A node's new feed takes the place of its old one. */
  const subscribers = new Map<string, Subscriber>()
  const decodeCommand = commandDecoder("node")

  function subscribe(nodeId: string, cursor: FeedCursor | null): Subscriber {
    const isSameEpoch = cursor?.epoch === replica.state().cluster.get(CLUSTER)?.epoch
    const missed = cursor && isSameEpoch ? replica.commitsAfter(cursor.index) : undefined
    const subscriber: Subscriber = {
      nodeId,
      bell: new Bell(time),
      changed: missed ? new Set() : "everything",
      serversChanged: true,
    }
    for (const change of missed?.flatMap(({ changes }) => changes) ?? [])
      if (concernsAll(change) || nodeConcernedBy(change) === nodeId) notice(subscriber, change)
    subscribers.set(nodeId, subscriber)
    return subscriber
  }

  function nextItem(subscriber: Subscriber): FeedItem | undefined {
    const { nodeId, changed, serversChanged } = subscriber
    if (changed !== "everything" && changed.size === 0 && !serversChanged) return undefined
    subscriber.changed = new Set()
    subscriber.serversChanged = false
    const state = replica.state()
    const view = viewOfNode(state, nodeId, changed === "everything" ? undefined : [...changed])
    return {
      ...view,
      instances: view.instances.map(templatePacker()),
      servers: serversChanged ? serversOf(state) : undefined,
    }
  }

  async function* feed(cursor: FeedCursor | null, nodeId: string, signal: AbortSignal): AsyncGenerator<FeedItem> {
    const isCurrent = async (): Promise<boolean> =>
      Result.getOrUndefined(await replica.current())?.nodes.get(nodeId) !== undefined
    if (!(await isCurrent()) || signal.aborted) return
    const subscriber = subscribe(nodeId, cursor)
    try {
      do {
        const confirmAt = time.monotonic() + CONFIRM_EVERY_MS
        while (time.monotonic() < confirmAt) {
          if (signal.aborted || subscribers.get(nodeId) !== subscriber) return
          const item = nextItem(subscriber)
          if (item) yield item
          else await subscriber.bell.wait(confirmAt - time.monotonic())
        }
      } while (await isCurrent())
    } finally {
      if (subscribers.get(nodeId) === subscriber) subscribers.delete(nodeId)
    }
  }

  async function report(input: unknown, nodeId: string): Promise<Outcome | Unanswered> {
    const invalid = (message: string): Outcome => ({ index: 0, refusal: { reason: "Invalid", message } })
    const command = decodeCommand(input)
    if (Result.isFailure(command)) return invalid(command.failure.slice(0, 3).map(explain).join("; "))
    const bytes = JSON.stringify(command.success).length
    if (bytes > MAX_OBJECT_BYTES) return invalid("The report is over the limit of 1 MiB.")
    return Result.merge(await replica.submit({ actor: `node:${nodeId}`, command: command.success, bytes }))
  }

  const stops = [
    link.provide(Feed, feed),
    link.handle(Report, report),
    replica.subscribe((commit) => {
      if (!commit) subscribers.clear()
      for (const change of commit?.changes ?? []) {
        const subscriber = subscribers.get(nodeConcernedBy(change) ?? "")
        if (subscriber) notice(subscriber, change)
        else if (concernsAll(change)) for (const each of subscribers.values()) notice(each, change)
      }
    }),
  ]
  return () => {
    for (const stop of stops) stop()
    subscribers.clear()
  }
}
