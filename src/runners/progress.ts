import type { Step } from "../../domain/instance/model.ts"
import type { Time } from "../ports/time.ts"
import { fitForLog } from "./endings.ts"
import type { Fault } from "./runtime.ts"

export interface Stopwatch {
  created(): void
  ended(fault: Fault | undefined): void
}

/** An instance's steps on the way to running. They travel with its next report, and only slow ones cause one. */
export class Progress {
  private readonly latest = new Map<string, Step>()
  private readonly unheard = new Set<Step>()
  private readonly urgent = new Set<Step>()

  get isUrgent(): boolean {
    return this.urgent.size > 0
  }

  get untold(): Step[] {
    return [...this.unheard]
  }

  of(stage: string): Step | undefined {
    return this.latest.get(stage)
  }

  note({ message, durationMs, ...rest }: Step, isUrgent = rest.status === "Running"): void {
    const step = { ...rest, durationMs: Math.round(durationMs), ...(message && { message: fitForLog(message) }) }
    const earlier = this.latest.get(step.stage)
    if (earlier) this.markHeard([earlier])
    this.latest.set(step.stage, step)
    this.unheard.add(step)
    if (isUrgent) this.urgent.add(step)
  }

  /** Notes the stages `create` and `start`, unless the runtime gave no answer. */
  timeLaunch(time: Time["Service"]): Stopwatch {
    const begunAt = time.monotonic()
    let createdAt: number | undefined
    const note = (stage: string, durationMs: number, fault?: Fault): void => {
      const failure = fault && ({ status: "Failed", reason: "RuntimeError", message: fault.message } as const)
      this.note({ stage, attempt: 1, durationMs, status: "Succeeded", ...failure })
    }
    return {
      created: () => {
        createdAt = time.monotonic()
      },
      ended: (fault) => {
        if (fault?.reason === "Unavailable") return
        if (createdAt !== undefined) note("create", createdAt - begunAt)
        note(fault && createdAt === undefined ? "create" : "start", time.monotonic() - (createdAt ?? begunAt), fault)
      },
    }
  }

  markHeard(steps: readonly Step[]): void {
    for (const step of steps) {
      this.unheard.delete(step)
      this.urgent.delete(step)
    }
  }
}
