import * as Result from "effect/Result"
import { CLUSTER } from "../../domain/cluster/model.ts"
import { commandDecoder } from "../../domain/commands.ts"
import { explain } from "../../domain/core/decode.ts"
import { MAX_OBJECT_BYTES } from "../../domain/core/limits.ts"
import { TOPICS } from "../../domain/kinds.ts"
import type { Outcome } from "../../domain/receipt/model.ts"
import { Bell } from "../ports/bell.ts"
import type { Link } from "../ports/link.ts"
import type { Replica } from "../ports/replica.ts"
import type { Unanswered } from "../ports/submit.ts"
import { type Cancel, sleep, type Time } from "../ports/time.ts"
import { Feed, type FeedCursor, type FeedItem, Report } from "./feed-contract.ts"
import { Subscriber, spread } from "./subscriber.ts"

/** How often a feed proves that its server still reaches a leader. */
const CONFIRM_EVERY_MS = 1_000

/** After an item, a feed rests for its share of this, so that a burst reaches each of many nodes in a few messages. */
const ITEMS_PER_SECOND = 1_000
const MIN_REST_MS = 10

/** Gives every node, this one too, its view and a way to report. */
export function serveNodes(replica: Replica["Service"], link: Link["Service"], time: Time["Service"]): Cancel {
  /** A node's new feed takes the place of its old one. */
  const subscribers = new Map<string, Subscriber>()
  const decodeCommand = commandDecoder("node")

  function subscribe(nodeId: string, cursor: FeedCursor | null): Subscriber {
    const isSameEpoch = cursor?.epoch === replica.state().cluster.get(CLUSTER)?.epoch
    const missed = cursor && isSameEpoch ? replica.commitsAfter(cursor.index) : undefined
    const subscriber = new Subscriber(nodeId, new Bell(time))
    const changes = missed?.flatMap((commit) => commit.changes)
    if (changes) spread(changes, replica.state(), TOPICS, new Map([[nodeId, subscriber]]))
    else subscriber.forgetAll(TOPICS)
    subscribers.set(nodeId, subscriber)
    return subscriber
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
          const item = subscriber.take(replica.state())
          const restMs = (1_000 * subscribers.size) / ITEMS_PER_SECOND
          if (item) yield item
          else await subscriber.bell.wait(confirmAt - time.monotonic())
          if (item && restMs >= MIN_REST_MS) await sleep(time, restMs)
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
      if (commit) spread(commit.changes, replica.state(), TOPICS, subscribers)
      else subscribers.clear()
    }),
  ]
  return () => {
    for (const stop of stops) stop()
    subscribers.clear()
  }
}
