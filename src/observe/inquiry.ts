import pLimit from "p-limit"
import type { Node } from "../../domain/node/model.ts"
import type { Unheard } from "../contract/observe.ts"
import { messageOf } from "../contract/thrown.ts"
import type { Link, Method } from "../ports/link.ts"
import type { Reach } from "../ports/logs.ts"
import { type Cancel, sleep } from "../ports/time.ts"
import type { Backend } from "./backends/backend.ts"
import type { Forwarder } from "./backends/forwarder.ts"
import type { LinePlan, LogSource, Selection, SeriesPlan } from "./plan.ts"
import { embeddedSource } from "./store/source.ts"
import type { LogStore } from "./store/store.ts"

const TIMEOUT_MS = 30_000
const CATCH_UP_MS = 5_000
const NODES_AT_ONCE = 256
const SEARCHES_AT_ONCE = 4
const MAX_WAITING_SEARCHES = 64

interface Plans {
  readonly lines: LinePlan
  readonly series: SeriesPlan
  readonly streams: Selection
}

export type Question<Name extends keyof Plans = keyof Plans> = { readonly name: Name; readonly plan: Plans[Name] }
export type Answer<Name extends keyof Plans> = Awaited<ReturnType<LogSource[Name]>>

/** With `sentTo`, the node is only asked whether that back end has its lines. */
type Request = { readonly question: Question } | { readonly sentTo: string }
type Reply = { readonly answer?: unknown } | Pick<Unheard, "reason">

/** A stream of one item, so that the node stops when the caller leaves. */
const SearchLogs: Method<Request, Reply> = { name: "log-search", callers: "servers" }

const put = (source: LogSource, { name, plan }: Question, signal: AbortSignal): Promise<unknown> =>
  source[name](plan as LinePlan & SeriesPlan, signal)

export interface Holdings {
  readonly node: string
  readonly store: LogStore | undefined
  readonly forwarder: Forwarder | undefined
}

export function answerInquiries(link: Link["Service"], { node, store, forwarder }: Holdings): Cancel {
  const inTurn = pLimit(SEARCHES_AT_ONCE)

  async function reply(request: Request, signal: AbortSignal): Promise<Reply> {
    if (!store) return { reason: "its runefile turns observability off" }
    const { time } = store.options
    for (const until = time.monotonic() + CATCH_UP_MS; !store.isCaughtUp; await sleep(time, 20))
      if (time.monotonic() > until) return { reason: "it is still reading what was written before it started" }
    if ("sentTo" in request) {
      const { sentTo } = request
      const reason = forwarder?.backend.name === sentTo ? forwarder.arrears : `it is not set to write to ${sentTo}`
      return reason ? { reason } : {}
    }
    if (inTurn.pendingCount >= MAX_WAITING_SEARCHES) return { reason: "it has too many searches waiting" }
    return { answer: await inTurn(() => put(embeddedSource(store, node), request.question, signal)) }
  }

  return link.provide(SearchLogs, async function* (request, _, signal) {
    yield await reply(request, signal)
  })
}

/** Puts a question to every node, or to the back end. Gives those whose lines are missing from the answers. */
export async function inquire<Name extends keyof Plans>(
  { link, backend }: { readonly link: Link["Service"]; readonly backend: Backend | undefined },
  { state }: Reach,
  question: Question<Name>,
  take: (answer: Answer<Name>) => void,
): Promise<Unheard[]> {
  const request = backend ? { sentTo: backend.name } : { question }

  async function replyOf({ id, condition }: Node, signal: AbortSignal): Promise<Reply> {
    if (condition === "Lost" && id !== link.self) return { reason: "it is lost" }
    for await (const reply of link.stream(id, SearchLogs, request, signal)) return reply
    return { reason: "it stopped" }
  }

  async function hear(node: string, replying: (signal: AbortSignal) => Promise<Reply>): Promise<Unheard[]> {
    const timeout = AbortSignal.timeout(TIMEOUT_MS)
    const reply = await replying(timeout).catch((error: unknown) => ({
      reason: timeout.aborted ? `it took over ${TIMEOUT_MS / 1000} s` : messageOf(error).replace(/\.$/, ""),
    }))
    if ("reason" in reply) return [{ node, reason: reply.reason }]
    if (reply.answer !== undefined) take(reply.answer as Answer<Name>)
    return []
  }

  const inTurn = pLimit(NODES_AT_ONCE)
  const hearings = [
    ...(backend ? [hear(backend.name, async (signal) => ({ answer: await put(backend, question, signal) }))] : []),
    ...Array.from(state.nodes.sorted("name"), (node) =>
      inTurn(() => hear(node.name, (signal) => replyOf(node, signal))),
    ),
  ]
  return (await Promise.all(hearings)).flat()
}
