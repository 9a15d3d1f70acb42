import type { Instance } from "../../domain/instance/model.ts"
import { type RuntimeName, runtimeOf } from "../../domain/instance/template.ts"
import type { Usage } from "../contract/usage.ts"
import type { Method } from "./link.ts"

export interface NodeSample {
  readonly node: Usage
  /** By id. One that could not be measured is left out. */
  readonly instances: Readonly<Record<string, Usage>>
}

export type Sampled = Readonly<Record<RuntimeName, readonly string[]>>

/** Measures a node, and these of its instances, over a moment. */
export const SampleUsage: Method<Sampled, NodeSample> = { name: "usage", callers: "servers" }

export const MEASURE_TIMEOUT_MS = 20_000

/** The bytes that these volumes take on a node's disk, by key. One that could not be measured in time is left out. */
export const MeasureVolumes: Method<readonly string[], Readonly<Record<string, number>>> = {
  name: "volume-usage",
  callers: "servers",
}

export const sampledAmong = (instances: readonly Instance[]): Sampled => {
  const idsOf = (runtime: RuntimeName): string[] =>
    instances.filter(({ template }) => runtimeOf(template) === runtime).map(({ id }) => id)
  return { container: idsOf("container"), process: idsOf("process") }
}

export const COUNT_EVERY_MS = 2_000

export interface Counter {
  /** Since the workload started. */
  readonly cpuMs: number
  readonly memUsedBytes: number
}

export interface Counters {
  /** By the node's monotonic clock. */
  readonly takenAt: number
  readonly instances: Readonly<Record<string, Counter>>
}

/** Reads these instances' counters once. Their growth between calls misses no burst, as a moment's measure would. */
export const ReadCounters: Method<Sampled, Counters> = { name: "counters", callers: "servers" }
