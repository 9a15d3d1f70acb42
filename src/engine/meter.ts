import { Counter, Histogram } from "prom-client"
import type { Entry } from "../../domain/entry.ts"
import type { Change } from "../../domain/state.ts"

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5]

const histogram = (name: string, help: string, buckets: number[]): Histogram =>
  new Histogram({ name: `runelog_${name}`, help, buckets })

const deciding = histogram("pipeline_decide_seconds", "Time to decide, plan and encode a batch.", SECONDS)
const committing = histogram("raft_commit_seconds", "Time from proposing a batch to its commit.", SECONDS)
const sizes = histogram("pipeline_batch_entries", "Entries in a batch.", [1, 4, 16, 64, 256, 1024])
const placing = histogram(
  "scheduler_placement_seconds",
  "Time from when an instance is due to its placement.",
  [0.01, 0.1, 1, 10, 60, 600],
)

/** Plain numbers, since a counter of the library costs more than some commands do. */
const counts = { success: 0, denied: 0, error: 0, overloaded: 0 }

new Counter({
  name: "runelog_pipeline_commands_total",
  help: "Commands that this server decided or turned away while it led, by outcome.",
  labelNames: ["outcome"],
  collect() {
    this.reset()
    for (const [outcome, count] of Object.entries(counts)) this.inc({ outcome }, count)
  },
})

export function meterOverload(): void {
  counts.overloaded += 1
}

export function meterBatch(entries: readonly Entry[], changes: readonly Change[], elapsedMs: number): void {
  deciding.observe(elapsedMs / 1000)
  sizes.observe(entries.length)
  for (const { outcome } of entries) counts[outcome] += 1
  for (const change of changes) {
    const placed = change.kind === "instances" && change.before?.placedAt === undefined ? change.after : undefined
    if (placed?.placedAt !== undefined)
      placing.observe(Math.max(0, placed.placedAt - Math.max(placed.createdAt, placed.notBefore)) / 1000)
  }
}

export const meterCommit = (elapsedMs: number): void => committing.observe(elapsedMs / 1000)
