import { same } from "../../domain/core/same.ts"
import type { Ending, Instance, Whereabouts } from "../../domain/instance/model.ts"
import { drainSecondsOf } from "../../domain/instance/template.ts"
import type { Alarm } from "./alarm.ts"
import type { Inputs } from "./inputs.ts"
import { Monitor, type Readiness } from "./monitor.ts"
import type { Progress } from "./progress.ts"
import type { Runtime } from "./runtime.ts"
import type { Surroundings } from "./surroundings.ts"
import { Tasks } from "./tasks/tasks.ts"

export interface StintOptions {
  readonly node: Surroundings
  readonly runtime: Runtime
  readonly inputs: Inputs
  readonly progress: Progress
  readonly onChange: () => void
}

/** One run of a workload, while it lasts: its probes, its tasks, and its drain. */
export class Stint {
  readonly monitor: Monitor
  readonly tasks: Tasks | undefined
  private withdrawal: "due" | "underway" | "done" = "due"
  private drainedAt: number | undefined

  constructor(
    instance: Instance,
    whereabouts: Whereabouts,
    private readonly options: StintOptions,
  ) {
    const { node, runtime, inputs, progress, onChange } = options
    const supply = (): ReturnType<Inputs["supply"]> => inputs.supply(instance)
    // An adopted workload's secrets are fetched now, since no server may answer when it has to be restarted.
    void supply()
    const running = { ...instance, whereabouts }
    const shared = { instance, isAdopted: same(instance.whereabouts, whereabouts), time: node.time, onChange }
    this.monitor = new Monitor({ ...shared, ask: (probe) => runtime.probe(running, probe, supply) })
    if (instance.template.tasks) this.tasks = new Tasks({ ...shared, instance: running, runtime, supply, progress })
  }

  get readiness(): Readiness {
    return this.tasks?.gate(this.monitor.readiness) ?? this.monitor.readiness
  }

  /** Set once a probe or a task has given up on it. */
  get fatality(): Ending | undefined {
    return this.monitor.fatality ?? this.tasks?.fatality
  }

  /** Nothing more is asked of the workload or started in it. */
  close(): void {
    this.monitor.close()
    this.tasks?.close()
  }

  /** The workload has gone, and takes its tasks with it. */
  end(): void {
    this.close()
    void this.tasks?.cutShort()
  }

  /** Requests that were on their way when it was withdrawn get time to arrive and finish. */
  hasDrained({ id, stopWithinSeconds, template }: Instance, alarm: Alarm): boolean {
    const { phase, time } = this.options.node
    if (phase === "draining" || stopWithinSeconds !== undefined || !this.monitor.wasEverReady) return true
    this.close()
    if (!this.isWithdrawn(id)) return false
    this.drainedAt ??= time.monotonic() + drainSecondsOf(template) * 1000
    return alarm.reached(this.drainedAt)
  }

  private isWithdrawn(instanceId: string): boolean {
    const { node, onChange } = this.options
    if (!node.withdraw || this.withdrawal !== "due") return this.withdrawal !== "underway"
    this.withdrawal = "underway"
    void node.withdraw(instanceId).then(() => {
      this.withdrawal = "done"
      onChange()
    })
    return false
  }
}
