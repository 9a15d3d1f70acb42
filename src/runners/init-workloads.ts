import * as Result from "effect/Result"
import { attempt, must } from "./faults.ts"
import type { Attempt, Runtime } from "./runtime.ts"

/** Clears away what one instance's init steps leave with a runtime: first their workloads, and later their output. */
export class InitWorkloads {
  private readonly known = new Set<string>()
  private readonly held = new Set<string>()

  constructor(private readonly runtime: Runtime) {}

  get mayExist(): boolean {
    return this.held.size > 0
  }

  add(workloadId: string): void {
    this.known.add(workloadId)
    this.held.add(workloadId)
  }

  async remove(graceMs: number): Attempt<void> {
    for (const id of [...this.held]) {
      this.held.delete(id)
      const removed = await attempt(async () => {
        const workload = must(await this.runtime.inspect(id))
        if (workload?.state === "running") must(await this.runtime.stop(id, graceMs))
        if (workload) must(await this.runtime.remove(id))
      })
      if (Result.isSuccess(removed)) continue
      this.held.add(id)
      return removed
    }
    return Result.void
  }

  forget(): Attempt<void> {
    return attempt(async () => {
      for (const id of this.known) must(await this.runtime.forget(id))
    })
  }
}
