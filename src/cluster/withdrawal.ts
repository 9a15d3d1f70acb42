import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { type Endpoint, endpointsTopic, routes } from "../../domain/network/topics.ts"
import type { Node } from "../../domain/node/model.ts"
import { coalesced } from "../ports/coalesce.ts"
import type { Link, Method } from "../ports/link.ts"
import type { NodeView } from "../ports/node-view.ts"
import type { Replica } from "../ports/replica.ts"
import { type Cancel, sleep, type Time } from "../ports/time.ts"

/** How long a node that cannot confirm may hold a stop up. */
export const WITHDRAWAL_LIMIT_MS = 30_000
const CONFIRM_MS = 2_000
const RETRY_MS = 100
const POLL_MS = 5

type InstanceIds = readonly string[]
const isInstanceIds = Schema.is(Schema.Array(Schema.String))

/** Answers once no node sends new traffic to the caller's stopping instances. */
const Withdraw: Method<InstanceIds, void> = { name: "withdraw", callers: "nodes" }

/** Whether this node has stopped sending them new traffic. */
const ConfirmWithdrawal: Method<InstanceIds, boolean> = { name: "confirm-withdrawal", callers: "servers" }

/** Sends the ids that gather while one call is underway in the next. */
function inBatches(send: (ids: InstanceIds) => Promise<void>): (ids: InstanceIds) => Promise<void> {
  const gathered = new Set<string>()
  const flush = coalesced(() => {
    const ids = [...gathered]
    gathered.clear()
    return send(ids)
  })
  return (ids) => {
    for (const id of ids) gathered.add(id)
    return flush()
  }
}

/** A server asks every node that routes, for the node whose instances are stopping. */
export function serveWithdrawals(replica: Replica["Service"], link: Link["Service"], time: Time["Service"]): Cancel {
  /** A node whose `rune` is restarting still routes by what it last heard. */
  const isAwaited = (node: Node | undefined): boolean =>
    node !== undefined &&
    routes(node) &&
    (node.condition === "Ready" ||
      (node.condition === "Restarting" && time.now() < node.conditionSince + WITHDRAWAL_LIMIT_MS))

  async function confirmWith(nodeId: string, ids: InstanceIds): Promise<void> {
    const deadline = time.monotonic() + WITHDRAWAL_LIMIT_MS
    while (time.monotonic() < deadline && isAwaited(replica.state().nodes.get(nodeId))) {
      const answer = await link.call(nodeId, ConfirmWithdrawal, ids, { timeoutMs: CONFIRM_MS })
      if (Result.getOrUndefined(answer) === true) return
      await sleep(time, RETRY_MS)
    }
  }

  const askAll = inBatches(async (ids) => {
    const awaited = [...replica.state().nodes.values()].filter(isAwaited)
    await Promise.all(awaited.map(({ id }) => confirmWith(id, ids)))
  })

  return link.handle(Withdraw, async (ids, from) => {
    const own = isInstanceIds(ids) ? ids.filter((id) => replica.state().instances.get(id)?.nodeId === from) : []
    if (own.length > 0) await askAll(own)
  })
}

export interface WithdrawalOptions {
  readonly view: NodeView["Service"]
  readonly link: Link["Service"]
  readonly time: Time["Service"]
}

/** Each of `routers` resolves once it acts on all that the node has heard. */
export function confirmWithdrawals(
  { view, link, time }: WithdrawalOptions,
  routers: readonly (() => Promise<void>)[],
): Cancel {
  let endpoints: ReadonlyMap<string, Endpoint> | undefined
  const stops = [
    view.follow(endpointsTopic, (_, all) => {
      endpoints = all
    }),
    link.handle(ConfirmWithdrawal, async (ids) => {
      const deadline = time.monotonic() + CONFIRM_MS
      while (!endpoints || ids.some((id) => endpoints?.get(id)?.ready)) {
        if (time.monotonic() >= deadline) return false
        await sleep(time, POLL_MS)
      }
      await Promise.all(routers.map((settled) => settled()))
      return true
    }),
  ]
  return () => {
    for (const stop of stops) stop()
  }
}

/** Gives what a node calls before it drains an instance. With no server to ask, it resolves at the limit. */
export function withdrawer(
  { link, time }: Omit<WithdrawalOptions, "view">,
  servers: () => readonly string[],
): (instanceId: string) => Promise<void> {
  let turn = 0
  const ask = inBatches(async (ids) => {
    const deadline = time.monotonic() + WITHDRAWAL_LIMIT_MS + CONFIRM_MS
    for (; time.monotonic() < deadline; turn++) {
      const candidates = servers().includes(link.self) ? [link.self] : servers()
      const timeoutMs = Math.ceil(deadline - time.monotonic())
      if (Result.isSuccess(await link.call(candidates[turn % candidates.length] ?? "", Withdraw, ids, { timeoutMs })))
        return
      await sleep(time, RETRY_MS)
    }
  })
  return (instanceId) => ask([instanceId])
}
