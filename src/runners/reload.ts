import * as Result from "effect/Result"
import { type Backoff, delayAfter } from "../../domain/core/backoff.ts"
import { type Instance, isWanted } from "../../domain/instance/model.ts"
import { runtimeOf } from "../../domain/instance/template.ts"
import { ReportReload } from "../../domain/rotation/decide.ts"
import { type Cancel, sleep } from "../ports/time.ts"
import { Inputs } from "./inputs.ts"
import type { RunnerOptions } from "./runner.ts"

const RETRY: Backoff = { firstMs: 200, maxMs: 10_000 }
const WARN_AT_FAILURES = 5

/** A program that is still starting may not handle the signal yet, and would die of it. */
const isDue = (instance: Instance): boolean =>
  instance.reload?.isDone === false && isWanted(instance) && (instance.readyAt ?? instance.unreadiness) !== undefined

/** Gives running instances a rotated secret's files and a SIGHUP. After a crash of this node, one may be sent twice. */
export function reloadInstances({ view, submit, time, vault, runtimes, warn }: RunnerOptions): Cancel {
  const due = new Map<string, Instance>()
  const working = new Set<string>()

  async function reload(id: string): Promise<void> {
    let [failures, signalledFor, reportedFor] = [0, 0, 0]
    for (let instance = due.get(id); instance?.reload && instance.reload.index > reportedFor; instance = due.get(id)) {
      const { index } = instance.reload
      if (signalledFor < index) {
        const supplies = await new Inputs(id, vault).supply(instance)
        const runtime = runtimes[runtimeOf(instance.template)]
        const done = Result.isSuccess(supplies) ? await runtime.reload(id, supplies.success.mounts) : supplies
        if (Result.isSuccess<unknown, unknown>(done)) signalledFor = index
        else if (failures === WARN_AT_FAILURES)
          warn?.(`Instance ${instance.name} is not reloaded yet: ${done.failure.message}`)
      }
      if (signalledFor === index && Result.isSuccess(await submit(ReportReload.make({ id, index }))))
        reportedFor = index
      else await sleep(time, delayAfter(RETRY, ++failures))
    }
    working.delete(id)
  }

  const unsubscribe = view.subscribe(({ whole, instances, removed }) => {
    if (whole) due.clear()
    for (const id of removed) due.delete(id)
    for (const instance of instances) {
      if (!isDue(instance)) due.delete(instance.id)
      else {
        due.set(instance.id, instance)
        if (working.size < working.add(instance.id).size) void reload(instance.id)
      }
    }
  })
  return () => {
    unsubscribe()
    due.clear()
  }
}
