import { existsSync, readFileSync } from "node:fs"
import * as Result from "effect/Result"
import pLimit from "p-limit"
import type { Instance } from "../../../domain/instance/model.ts"
import { type RuntimeName, runtimeOf } from "../../../domain/instance/template.ts"
import { writeAtomically } from "../../ports/files.ts"
import { must } from "../faults.ts"
import type { Runtime } from "../runtime.ts"
import { Waiters } from "../waiters.ts"
import { workloadIdOf } from "../workload-id.ts"

const workloadsOf = ({ id, template }: Instance): string[] =>
  [undefined, ...(template.initSteps ?? [])].map((step) => workloadIdOf(id, step?.name))

/** Holds workloads still. They are written down first, so that a node which dies meanwhile lets them go when it is back. */
export class Pauses {
  /** Rises with each pause. */
  count = 0
  private readonly paused: Map<string, RuntimeName>
  private readonly locked = new Set<string>()
  private readonly oneAtATime = pLimit(1)
  private readonly waiters = new Waiters()

  constructor(
    private readonly file: string,
    private readonly runtimes: Readonly<Record<RuntimeName, Pick<Runtime, "setPaused">>>,
  ) {
    this.paused = new Map(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [])
  }

  /** Runs `act` while nothing else starts on these volumes, and the instances that `writers` then gives are paused. */
  async alone<Value>(
    volumes: readonly string[],
    writers: () => readonly Instance[],
    act: () => Promise<Value>,
  ): Promise<Value> {
    const isFree = (): boolean => !volumes.some((key) => this.locked.has(key))
    while (!isFree()) await this.waiters.until(isFree)
    for (const key of volumes) this.locked.add(key)
    try {
      const instances = writers()
      return await (instances.length === 0 ? act() : this.oneAtATime(() => this.during(instances, act)))
    } finally {
      for (const key of volumes) this.locked.delete(key)
      this.waiters.check()
    }
  }

  async over(workloadId: string): Promise<void> {
    if (this.paused.has(workloadId)) await this.waiters.until(() => !this.paused.has(workloadId))
  }

  /** For when a runtime has become available: it may have missed the end of a pause. */
  recover(): Promise<void> {
    return this.oneAtATime(() => this.resume())
  }

  private async during<Value>(instances: readonly Instance[], act: () => Promise<Value>): Promise<Value> {
    this.count += 1
    const workloads = instances.flatMap((one) => workloadsOf(one).map((id) => [id, runtimeOf(one.template)] as const))
    for (const [id, runtime] of workloads) this.paused.set(id, runtime)
    try {
      await this.record()
      for (const [id, runtime] of workloads) must(await this.runtimes[runtime].setPaused(id, true))
      return await act()
    } finally {
      await this.resume()
    }
  }

  private async resume(): Promise<void> {
    if (this.paused.size === 0) return
    for (const [id, runtime] of this.paused)
      if (Result.isSuccess(await this.runtimes[runtime].setPaused(id, false))) this.paused.delete(id)
    this.waiters.check()
    // On a full disk the old list stays, and resuming what runs does no harm.
    await this.record().catch(() => {})
  }

  private async record(): Promise<void> {
    await writeAtomically(this.file, JSON.stringify([...this.paused]), 0o600)
  }
}
