import { writeFileSync } from "node:fs"
import { readFile } from "node:fs/promises"
import * as Result from "effect/Result"
import { type Backoff, delayAfter } from "../../../domain/core/backoff.ts"
import type { RunReport } from "../../../domain/function/decide-runs.ts"
import { functionRunsTopic, type RunOrder } from "../../../domain/function/topic.ts"
import { type Instance, isLive } from "../../../domain/instance/model.ts"
import type { NodeViewUpdate } from "../../../domain/node/assignments.ts"
import { messageOf } from "../../contract/thrown.ts"
import { CloseRun, OpenRun, type RunOutcome } from "../../ports/functions.ts"
import type { Link, Method } from "../../ports/link.ts"
import type { NodeView } from "../../ports/node-view.ts"
import { ServerOrder } from "../../ports/server-order.ts"
import { type Cancel, sleep, type Time } from "../../ports/time.ts"
import { fitForLog } from "../endings.ts"
import type { Folders } from "../folders.ts"
import type { Runtime } from "../runtime.ts"
import { Broken, Worker } from "./worker.ts"

const CALL = { timeoutMs: 10_000 }
const RETRY: Backoff = { firstMs: 50, maxMs: 2_000 }

/** Holds the id of the instance's last run. It need not be synced, since no instance outlives its machine. */
const LAST_RUN_FILE = "last-run"

interface Parts {
  readonly view: NodeView["Service"]
  readonly link: Link["Service"]
  readonly time: Time["Service"]
  readonly folders: Folders
  readonly runtime: Runtime
  readonly servers: () => readonly string[]
}

/** Carries out the runs that the log gives to this node's instances, each at most once. */
export function runFunctions({ view, link, time, folders, runtime, servers }: Parts): Cancel {
  const instances = new Map<string, Instance>()
  const workers = new Map<string, Worker>()
  const serverOrder = new ServerOrder(link.self, servers)
  const taken = new Set<string>()
  let orders: ReadonlyMap<string, RunOrder> = new Map()

  /** Tries one server after another, for as long as the run is this node's. */
  async function ask<Request, Answer>(
    key: string,
    method: Method<Request, Answer>,
    request: Request,
  ): Promise<Answer | undefined> {
    for (let rounds = 1; orders.has(key); rounds++) {
      for (const server of serverOrder.list()) {
        const answer = await link.call(server, method, request, CALL)
        if (Result.isFailure(answer)) continue
        serverOrder.answered(server)
        return answer.success
      }
      await sleep(time, delayAfter(RETRY, rounds + 1))
    }
    return undefined
  }

  /** An earlier process of this node may have begun the run. Only an instance that this one has not used can tell. */
  async function claim({ id, instanceId }: RunOrder, isFirstUse: boolean): Promise<void> {
    const path = folders.path(instanceId, LAST_RUN_FILE)
    if (isFirstUse) await folders.make(instanceId)
    if (isFirstUse && (await readFile(path, "utf8").catch(() => "")) === id)
      throw new Broken("Its node restarted during the run, which may have had its effect.")
    writeFileSync(path, id, { flag: isFirstUse ? "w" : "r+" })
  }

  async function perform(order: RunOrder, instance: Instance, payload: string): Promise<RunOutcome> {
    const { program = { language: "shell", code: "" } } = instance.template
    const isFirstUse = !workers.has(instance.id)
    const worker = workers.get(instance.id) ?? new Worker(runtime, instance, program)
    workers.set(instance.id, worker)
    const spoiled = (status: RunReport["status"], message: string): RunOutcome => ({
      report: { status, message, spoilsInstance: true },
      result: { logs: worker.logs },
    })
    const startedAt = time.monotonic()
    const { report, result } = await new Promise<RunOutcome>((resolve) => {
      const cancel = time.after(order.timeoutMs, () => {
        resolve(spoiled("TimedOut", `It ran past its timeout of ${order.timeoutMs} ms.`))
        worker.kill()
      })
      claim(order, isFirstUse)
        .then(() => worker.run(order.name, payload))
        .catch((error) =>
          spoiled("Failed", error instanceof Broken ? error.message : fitForLog(`It broke off: ${messageOf(error)}`)),
        )
        .then(resolve)
        .finally(cancel)
    })
    return { report: { ...report, durationMs: Math.round(time.monotonic() - startedAt) }, result }
  }

  async function carryOut(key: string, order: RunOrder, instance: Instance): Promise<void> {
    const payload = order.hasInput ? await ask(key, OpenRun, key) : "{}"
    if (payload) await ask(key, CloseRun, { key, ...(await perform(order, instance, payload)) })
  }

  function takeOrders(): void {
    const open = new Set(Array.from(orders.values(), ({ id }) => id))
    for (const id of taken) if (!open.has(id)) taken.delete(id)
    for (const [key, order] of orders) {
      const instance = instances.get(order.instanceId)
      if (!instance || taken.has(order.id)) continue
      taken.add(order.id)
      void carryOut(key, order, instance)
    }
  }

  function drop(instanceId: string): void {
    instances.delete(instanceId)
    workers.get(instanceId)?.close()
    workers.delete(instanceId)
  }

  function follow(update: NodeViewUpdate): void {
    const ours = update.instances.filter(({ owner }) => owner.kind === "function")
    const isGone = (id: string): boolean => !ours.some((instance) => instance.id === id)
    for (const id of update.whole ? [...instances.keys()].filter(isGone) : update.removed) drop(id)
    for (const instance of ours) isLive(instance) ? instances.set(instance.id, instance) : drop(instance.id)
    if (ours.length > 0) takeOrders()
  }

  const stops = [
    view.subscribe(follow),
    view.follow(functionRunsTopic, (_, all) => {
      orders = all
      takeOrders()
    }),
  ]
  return () => {
    for (const stop of stops) stop()
    orders = new Map()
    for (const id of instances.keys()) drop(id)
  }
}
