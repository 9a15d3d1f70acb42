import { readdir } from "node:fs/promises"
import { join, resolve } from "node:path"
import { buffer } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import * as Result from "effect/Result"
import pLimit from "p-limit"
import { type Backoff, delayAfter } from "../../../domain/core/backoff.ts"
import { keyOf } from "../../../domain/core/envelope.ts"
import { type StackOrder, stacksTopic } from "../../../domain/stack/topic.ts"
import { messageOf } from "../../contract/thrown.ts"
import { BlobError, type BlobStore } from "../../ports/blobs.ts"
import type { Link, Method } from "../../ports/link.ts"
import type { NodeView } from "../../ports/node-view.ts"
import { ServerOrder } from "../../ports/server-order.ts"
import { OpenStack, TellStack } from "../../ports/stacks.ts"
import type { Cancel } from "../../ports/time.ts"
import { failed, StackRun, type Tenure } from "./run.ts"
import { findTofu, mirrorsFor, Tofu } from "./tofu.ts"
import { Workspace } from "./workspace.ts"

const BACKOFF: Backoff = { firstMs: 100, maxMs: 5_000 }
const CALL = { timeoutMs: 15_000 }
/** Each takes a `tofu` and its providers, and some hundreds of megabytes. */
const RUNS_AT_ONCE = 8

export interface StacksOptions {
  readonly dataDir: string
  readonly providerMirror?: string
  readonly view: NodeView["Service"]
  readonly link: Link["Service"]
  readonly blobs: BlobStore["Service"]
  readonly servers: () => readonly string[]
  readonly warn: (message: string) => void
}

async function persistently<Value>(
  signal: AbortSignal,
  attempt: () => Promise<Result.Result<Value, unknown>>,
): Promise<Value> {
  for (let tries = 1; ; tries++) {
    const result = await attempt()
    if (Result.isSuccess(result)) return result.success
    if (result.failure instanceof BlobError && result.failure.reason !== "Unavailable") throw result.failure
    await sleep(delayAfter(BACKOFF, tries), undefined, { signal, ref: false })
  }
}

/** Carries out the runs whose leases this node holds. Closing it leaves an apply running, to be salvaged later. */
export function runStacks({ dataDir, providerMirror, view, link, blobs, servers, warn }: StacksOptions): Cancel {
  const home = resolve(dataDir, "stacks")
  const serverOrder = new ServerOrder(link.self, servers)
  const inTurn = pLimit(RUNS_AT_ONCE)
  /** By stack. Work on one root never overlaps. */
  const slots = new Map<string, { lease?: string; fenced: AbortController; done: Promise<void> }>()

  const workspaceOf = (id: string): Workspace =>
    new Workspace(join(home, id), `stack ${id} of cluster ${view.clusterId}`, warn)

  const ask = <Request, Answer>(
    method: Method<Request, Answer>,
    request: Request,
    signal: AbortSignal,
  ): Promise<Answer> =>
    persistently(signal, async () => {
      for (const server of serverOrder.list()) {
        const answer = await link.call(server, method, request, CALL)
        if (Result.isFailure(answer)) continue
        serverOrder.answered(server)
        return answer
      }
      return Result.fail(undefined)
    })

  async function carryOut(order: StackOrder, lease: string, signal: AbortSignal): Promise<void> {
    const holding = { key: keyOf(order), lease }
    const tenure: Tenure = {
      lease,
      signal,
      tell: (report) => ask(TellStack, { ...holding, report }, signal),
      put: (bytes) => persistently(signal, () => blobs.put(bytes)),
      read: ({ digest }) =>
        persistently(signal, () => buffer(blobs.read(digest, signal)).then(Result.succeed, Result.fail)),
    }
    const briefing = await ask(OpenStack, holding, signal)
    if (!briefing) return
    const [path, workspace] = [findTofu(), workspaceOf(order.id)]
    if (!path && briefing.stage !== "Applying" && briefing.stage !== "Uncertain")
      return void (await tenure.tell(failed("InitFailed", "OpenTofu is no longer on the PATH of its node.")))
    const mirrors = path ? mirrorsFor(path, resolve(dataDir), providerMirror && resolve(dataDir, providerMirror)) : []
    const tofu = new Tofu(path ?? "tofu", mirrors, workspace, briefing, signal)
    await new StackRun(briefing, tenure, workspace, tofu).carryOut()
  }

  /** With no order, the stack is gone or runs elsewhere. */
  function tend(id: string, order: StackOrder | undefined): void {
    const before = slots.get(id)
    if (order && before && before.lease === order.lease) return
    before?.fenced.abort()
    const fenced = new AbortController()
    const work = async (): Promise<void> => {
      await before?.done
      if (!order) return workspaceOf(id).remove()
      const { lease } = order
      return lease ? inTurn(() => carryOut(order, lease, fenced.signal)) : workspaceOf(id).clear()
    }
    const done = work()
      .catch((error) => void (fenced.signal.aborted || warn(`Cannot tend ${join(home, id)}: ${messageOf(error)}`)))
      .finally(() => !order && slots.get(id)?.fenced === fenced && slots.delete(id))
    slots.set(id, { lease: order ? order.lease : "none", fenced, done })
  }

  const leftovers = readdir(home, { withFileTypes: true }).then(
    (entries) => entries.filter((entry) => entry.isDirectory()).map(({ name }) => name),
    () => [],
  )
  let isFirst = true
  return view.follow(stacksTopic, (_, all) => {
    const orders = new Map(Array.from(all.values(), (order) => [order.id, order]))
    for (const id of new Set([...orders.keys(), ...slots.keys()])) tend(id, orders.get(id))
    if (isFirst) void leftovers.then((ids) => ids.filter((id) => !slots.has(id)).map((id) => tend(id, undefined)))
    isFirst = false
  })
}
