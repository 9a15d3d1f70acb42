import * as Result from "effect/Result"
import type { Tagged } from "../../domain/decider.ts"
import type { Instance } from "../../domain/instance/model.ts"
import { templateUnpacker } from "../../domain/instance/template-pool.ts"
import type { NodeViewUpdate } from "../../domain/node/assignments.ts"
import { DescribeNode } from "../../domain/node/decide.ts"
import type { NodeFacts } from "../../domain/node/model.ts"
import type { Topic } from "../../domain/node/topic.ts"
import type { Roster } from "../contract/join.ts"
import { type Beat, HEARTBEAT_EVERY_MS, Heartbeat } from "../ports/heartbeat.ts"
import { type Link, LinkError } from "../ports/link.ts"
import type { NodeView, TopicListener } from "../ports/node-view.ts"
import type { Answer } from "../ports/submit.ts"
import { type Cancel, every, sleep, type Time } from "../ports/time.ts"
import { Feed, type FeedCursor, type FeedItem, Report } from "./feed-contract.ts"
import { Mirror } from "./mirror.ts"

const RECONNECT_MS = 100
const REPORT_TIMEOUT_MS = 6_000

export interface UplinkOptions {
  readonly clusterId: string
  readonly link: Link["Service"]
  readonly time: Time["Service"]
  /** The ids of the servers, as last known. A server is among them, and then needs no other. */
  readonly servers: () => readonly string[]
  readonly onServers?: (servers: Roster) => void
  /** The cluster will not have the node as it describes itself. */
  readonly onRefused?: (message: string) => void
  readonly applied?: () => Beat["applied"]
}

export interface Uplink {
  readonly view: NodeView["Service"]
  submit(command: Tagged): Promise<Answer>
  /** Tells the cluster about this node, as soon as it can be reached. That is what makes the node ready. */
  describe(facts: NodeFacts): void
  stop(): void
}

const unanswered = (fate: "not-applied" | "unknown", message: string): Answer =>
  Result.fail({ reason: "NoQuorum", fate, message })

/** A node's line to the control plane: its feed, its reports and its heartbeats. */
export function startUplink({ clusterId, link, time, servers, onServers, onRefused, applied }: UplinkOptions): Uplink {
  const stopped = new AbortController()
  const listeners = new Set<(update: NodeViewUpdate) => void>()
  const instances = new Map<string, Instance>()
  const mirrors = new Map<string, Mirror>()
  let latest: NodeViewUpdate | undefined
  /** The server whose feed is flowing. */
  let source: string | undefined

  let untold: NodeFacts | undefined
  let isTelling = false

  async function tell(): Promise<void> {
    const facts = untold
    if (!facts || isTelling) return
    isTelling = true
    const answer = await submit(DescribeNode.make({ facts }))
    isTelling = false
    if (Result.isSuccess(answer) && untold === facts) untold = undefined
    const refusal = Result.getOrUndefined(answer)?.refusal
    if (refusal?.reason === "Exhausted" || refusal?.reason === "Conflict") onRefused?.(refusal.message)
  }

  function beat(): void {
    void tell()
    const heartbeat = { time: time.now(), current: source !== undefined, ...(applied && { applied: applied() }) }
    for (const server of servers()) link.notify(server, Heartbeat, heartbeat)
  }

  function mirrorOf<Item>({ name }: Pick<Topic<Item>, "name">): Mirror<Item> {
    if (!mirrors.has(name)) mirrors.set(name, new Mirror())
    return mirrors.get(name) as Mirror<Item>
  }

  function receive({ servers: roster, topics, ...item }: FeedItem): void {
    latest = { ...item, instances: item.instances.map(templateUnpacker()<Instance>) }
    if (latest.whole) instances.clear()
    for (const instance of latest.instances) instances.set(instance.id, instance)
    for (const id of latest.removed) instances.delete(id)
    if (roster) onServers?.(roster)
    for (const update of topics) mirrorOf(update).receive(update)
    for (const listener of listeners) listener(latest)
  }

  async function follow(server: string): Promise<void> {
    const cursor: FeedCursor | null = latest ? { epoch: latest.epoch, index: latest.index } : null
    try {
      for await (const item of link.stream(server, Feed, cursor, stopped.signal)) {
        const isFirst = source === undefined
        source = server
        if (isFirst) beat()
        receive(item)
      }
    } catch (error) {
      if (!(error instanceof LinkError)) throw error
    } finally {
      source = undefined
    }
  }

  async function roam(): Promise<void> {
    // Nodes start at different servers, to spread over them.
    for (let turn = link.self.charCodeAt(link.self.length - 1); !stopped.signal.aborted; turn++) {
      const candidates = servers().includes(link.self) ? [link.self] : servers()
      const server = candidates[turn % candidates.length]
      if (server !== undefined) await follow(server)
      await sleep(time, RECONNECT_MS)
    }
  }

  async function submit(command: Tagged): Promise<Answer> {
    if (source === undefined) return unanswered("not-applied", "No leader can be reached.")
    const reply = await link.call(source, Report, command, { timeoutMs: REPORT_TIMEOUT_MS, signal: stopped.signal })
    if (Result.isSuccess(reply))
      return "fate" in reply.success ? Result.fail(reply.success) : Result.succeed(reply.success)
    const { reason, message } = reply.failure
    return unanswered(reason === "Refused" || reason === "Overloaded" ? "not-applied" : "unknown", message)
  }

  function subscribe(listener: (update: NodeViewUpdate) => void): Cancel {
    listeners.add(listener)
    if (latest) listener({ ...latest, whole: true, instances: [...instances.values()], removed: [] })
    return () => listeners.delete(listener)
  }

  const stopBeating = every(time, HEARTBEAT_EVERY_MS, beat)
  void roam()
  return {
    view: {
      clusterId,
      nodeId: link.self,
      subscribe,
      follow: <Item>(topic: Topic<Item>, listener: TopicListener<Item>) => mirrorOf<Item>(topic).follow(listener),
      isCurrent: () => source !== undefined,
    },
    submit,
    describe: (facts) => {
      untold = facts
      void tell()
    },
    stop: () => {
      stopped.abort()
      stopBeating()
    },
  }
}
