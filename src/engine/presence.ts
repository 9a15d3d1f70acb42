import type { Observations } from "../../domain/planner.ts"
import { type Beat, HEARTBEAT_EVERY_MS } from "../ports/heartbeat.ts"
import type { Time } from "../ports/time.ts"
import { Samples } from "./samples.ts"

const FRESH_MS = 3 * HEARTBEAT_EVERY_MS
export const MAX_CLOCK_SKEW_MS = 5_000

interface Heard {
  readonly beat: Beat
  /** Monotonic, so that a jump of the wall clock makes nobody look silent. */
  readonly at: number
  readonly currentAt: number
}

/** The latest heartbeat of each node. None of it is in the log. */
export class Presence {
  private readonly heard = new Map<string, Heard>()

  readonly samples: Samples

  constructor(private readonly time: Time["Service"]) {
    this.samples = new Samples(time)
  }

  record(nodeId: string, beat: Beat): void {
    const at = this.time.monotonic()
    const currentAt = beat.current ? at : (this.heard.get(nodeId)?.currentAt ?? Number.NEGATIVE_INFINITY)
    this.heard.set(nodeId, { beat, at, currentAt })
  }

  forget(nodeId: string): void {
    this.heard.delete(nodeId)
  }

  lastBeatOf(nodeId: string): Beat | undefined {
    return this.heard.get(nodeId)?.beat
  }

  /** The node's wall clock as it should read now, if it was heard lately. */
  clockOf(nodeId: string): number | undefined {
    const heard = this.heard.get(nodeId)
    const age = this.time.monotonic() - (heard?.at ?? Number.NEGATIVE_INFINITY)
    return heard && age < FRESH_MS ? Math.round(heard.beat.time + age) : undefined
  }

  /** The time that most of these servers keep, if ours is far from it. */
  dissentingTime(otherServers: readonly string[]): number | undefined {
    const ours = this.time.now()
    const clocks = [ours, ...otherServers.flatMap((id) => this.clockOf(id) ?? [])].sort((a, b) => a - b)
    const median = clocks[clocks.length >> 1] ?? ours
    const agreeing = clocks.filter((clock) => Math.abs(clock - median) <= MAX_CLOCK_SKEW_MS)
    const isOutvoted = agreeing.length > (otherServers.length + 1) / 2 && !agreeing.includes(ours)
    return isOutvoted ? median : undefined
  }

  /** A new leader restarts every node's clock: it cannot know what its predecessor heard. */
  observationsFromNow(): Observations {
    const since = this.time.monotonic()
    const lastCurrent = (id: string): number => this.heard.get(id)?.currentAt ?? Number.NEGATIVE_INFINITY
    return {
      silenceOf: (id) => this.time.monotonic() - Math.max(since, lastCurrent(id)),
      isHeard: (id) => this.time.monotonic() - lastCurrent(id) < FRESH_MS,
      usageOf: (id, windowMs) => this.samples.usageOf(id, windowMs),
    }
  }
}
