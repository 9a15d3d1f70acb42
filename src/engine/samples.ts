import type { Amounts } from "../../domain/instance/resources-spec.ts"
import { USAGE_WINDOW_MS } from "../../domain/service/autoscale.ts"
import type { Time } from "../ports/time.ts"
import { COUNT_EVERY_MS, type Counter, type Counters } from "../ports/usage.ts"

/** Less than this is a moment, not a load. */
const MIN_SPAN_MS = 2 * COUNT_EVERY_MS
const FRESH_MS = 3 * COUNT_EVERY_MS

interface Sample extends Counter {
  /** By its node's clock and by ours, both monotonic. */
  readonly takenAt: number
  readonly heardAt: number
}

/** What instances have used lately, as their nodes told the leader. None of it is in the log. */
export class Samples {
  private readonly series = new Map<string, Sample[]>()

  constructor(private readonly time: Time["Service"]) {}

  record({ takenAt, instances }: Counters): void {
    const heardAt = this.time.monotonic()
    for (const [id, counter] of Object.entries(instances)) {
      // A node that restarted has a new clock, and a workload that was restarted in place has new counters.
      const earlier = this.within(id, USAGE_WINDOW_MS).filter(
        (one) => one.takenAt < takenAt && one.cpuMs <= counter.cpuMs,
      )
      this.series.set(id, [...earlier, { ...counter, takenAt, heardAt }])
    }
  }

  forgetStale(): void {
    for (const id of this.series.keys()) if (this.within(id, FRESH_MS).length === 0) this.series.delete(id)
  }

  usageOf(instanceId: string, windowMs: number): Amounts | undefined {
    const samples = this.within(instanceId, windowMs)
    const [first, last] = [samples[0], samples.at(-1)]
    if (!first || !last || this.time.monotonic() - last.heardAt > FRESH_MS) return undefined
    const spanMs = last.takenAt - first.takenAt
    if (spanMs < MIN_SPAN_MS) return undefined
    const memory = samples.reduce((sum, { memUsedBytes }) => sum + memUsedBytes, 0) / samples.length
    return { cpu: (1000 * (last.cpuMs - first.cpuMs)) / spanMs, memory }
  }

  private within(instanceId: string, ageMs: number): Sample[] {
    const since = this.time.monotonic() - ageMs
    return this.series.get(instanceId)?.filter(({ heardAt }) => heardAt >= since) ?? []
  }
}
