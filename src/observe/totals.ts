import { MAX_SERIES, type SeriesPlan, type Sums } from "./plan.ts"

type Windows = Pick<SeriesPlan, "first" | "stepMs" | "points" | "rangeMs">

/** It keeps how each point differs from the one before, so a line costs the same however many ranges cover it. */
export class Sum {
  private readonly rises: Float64Array

  constructor(
    readonly group: readonly string[],
    private readonly windows: Windows,
  ) {
    this.rises = new Float64Array(windows.points + 1)
  }

  addAt(time: number, amount: number): void {
    const { first, stepMs, rangeMs } = this.windows
    this.addOver(Math.floor((time - first) / stepMs) + 1, Math.floor((time + rangeMs - first) / stepMs) + 1, amount)
  }

  /** To the points from `start` up to `end`. */
  addOver(start: number, end: number, amount: number): void {
    const { rises } = this
    const from = Math.max(0, start)
    const to = Math.min(this.windows.points, end)
    if (from >= to) return
    rises[from] = (rises[from] ?? 0) + amount
    rises[to] = (rises[to] ?? 0) - amount
  }

  get values(): number[] {
    let value = 0
    return Array.from(this.rises.subarray(0, -1), (rise) => {
      value += rise
      return value
    })
  }
}

/** A sum for each group, up to one more than may be given. */
export class Totals {
  private readonly sums = new Map<string, Sum>()

  constructor(private readonly windows: Windows) {}

  get isOverLimit(): boolean {
    return this.sums.size > MAX_SERIES
  }

  of(group: readonly string[]): Sum | undefined {
    const key = JSON.stringify(group)
    if (!this.sums.has(key) && !this.isOverLimit) this.sums.set(key, new Sum(group, this.windows))
    return this.sums.get(key)
  }

  merge({ group, values }: Sums): void {
    const sum = this.of(group)
    for (const [at, value] of values.entries()) sum?.addOver(at, at + 1, value)
  }

  all(): Sums[] {
    return [...this.sums].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, { group, values }]) => ({ group, values }))
  }
}
