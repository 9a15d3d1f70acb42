import * as Result from "effect/Result"
import type { Backoff } from "../../domain/core/backoff.ts"
import { InitWorkloads } from "./init-workloads.ts"
import { Pace } from "./pace.ts"
import type { Attempt, Fault, Runtime, Workload } from "./runtime.ts"
import type { Surroundings } from "./surroundings.ts"

const RUNTIME_BACKOFF: Backoff = { firstMs: 100, maxMs: 5_000 }

/** What a runtime holds for one instance, as far as is known, and the calls that take it away again. */
export class Custody {
  workload: Workload | undefined
  mustInspect = true
  readonly initWorkloads: InitWorkloads
  readonly calls: Pace

  constructor(
    private readonly id: string,
    private readonly runtime: Runtime,
    private readonly node: Surroundings,
    private readonly onFault: (fault: Fault) => void,
  ) {
    this.initWorkloads = new InitWorkloads(runtime)
    this.calls = new Pace(node.time, RUNTIME_BACKOFF)
  }

  get isRunning(): boolean {
    return this.workload?.state === "running"
  }

  async inspect(observe: (workload: Workload | undefined) => void): Promise<void> {
    this.mustInspect = false
    const found = await this.node.limits.chores(() => this.runtime.inspect(this.id))
    if (Result.isFailure(found)) this.onFault(found.failure)
    else observe(found.success)
  }

  stop(graceMs: number): Promise<boolean> {
    return this.succeeds("stops", () => this.runtime.stop(this.id, graceMs))
  }

  async remove(): Promise<void> {
    if (await this.succeeds("chores", () => this.runtime.remove(this.id))) this.workload = undefined
  }

  async removeInitWorkloads(graceMs: number): Promise<void> {
    await this.succeeds("stops", () => this.initWorkloads.remove(graceMs))
  }

  async forget(): Promise<boolean> {
    if (!(await this.succeeds("chores", () => this.initWorkloads.forget()))) return false
    return this.succeeds("chores", () => this.runtime.forget(this.id))
  }

  private async succeeds(queue: keyof Surroundings["limits"], call: () => Attempt<void>): Promise<boolean> {
    const outcome = await this.node.limits[queue](call)
    if (Result.isFailure(outcome)) this.onFault(outcome.failure)
    return Result.isSuccess(outcome)
  }
}
