import { cpus, freemem, totalmem } from "node:os"
import * as Result from "effect/Result"
import type { RuntimeName } from "../../domain/instance/template.ts"
import type { Usage } from "../contract/usage.ts"
import { sleep, type Time } from "../ports/time.ts"
import type { Counters, NodeSample, Sampled } from "../ports/usage.ts"
import type { Reading, Runtime } from "./runtime.ts"

const SAMPLE_MS = 500

export function readHost(): Reading {
  const times = cpus().map((cpu) => cpu.times)
  const cpuMs = times.reduce((sum, { user, nice, sys, irq }) => sum + user + nice + sys + irq, 0)
  const hostCpuMs = times.reduce((sum, { idle }) => sum + idle, cpuMs)
  return { cpuMs, hostCpuMs, memUsedBytes: totalmem() - freemem(), memLimitBytes: totalmem() }
}

function usageBetween(before: Reading, { cpuMs, hostCpuMs, ...memory }: Reading): Usage {
  const share = (cpuMs - before.cpuMs) / Math.max(1, hostCpuMs - before.hostCpuMs)
  return { cpuPercent: Math.round(Math.min(1, Math.max(0, share)) * 10_000) / 100, ...memory }
}

type Runtimes = Readonly<Record<RuntimeName, Runtime>>

async function readAll(runtimes: Runtimes, wanted: Sampled): Promise<Map<string, Reading>> {
  const parts = await Promise.all([runtimes.container.meter(wanted.container), runtimes.process.meter(wanted.process)])
  return new Map(parts.flatMap((part) => (Result.isSuccess(part) ? [...part.success] : [])))
}

export async function readCounters(runtimes: Runtimes, time: Time["Service"], wanted: Sampled): Promise<Counters> {
  const readings = await readAll(runtimes, wanted)
  const counters = Array.from(readings, ([id, { cpuMs, memUsedBytes }]) => [id, { cpuMs, memUsedBytes }] as const)
  return { takenAt: time.monotonic(), instances: Object.fromEntries(counters) }
}

/** Reads every counter twice. Nothing is kept or watched between calls. */
export async function sampleUsage(runtimes: Runtimes, time: Time["Service"], wanted: Sampled): Promise<NodeSample> {
  const [hostBefore, before] = [readHost(), await readAll(runtimes, wanted)]
  await sleep(time, SAMPLE_MS)
  const instances = [...(await readAll(runtimes, wanted))].flatMap(([id, reading]) => {
    const earlier = before.get(id)
    return earlier ? [[id, usageBetween(earlier, reading)] as const] : []
  })
  return { node: usageBetween(hostBefore, readHost()), instances: Object.fromEntries(instances) }
}
