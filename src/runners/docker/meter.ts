import { json } from "node:stream/consumers"
import type Docker from "dockerode"
import pLimit from "p-limit"
import type { Reading } from "../runtime.ts"
import { openStream } from "./engine.ts"

const READ_AT_ONCE = 16
const READ_TIMEOUT_MS = 5_000
const NS_PER_MS = 1e6

async function read(docker: Docker, container: string, signal: AbortSignal): Promise<Reading | undefined> {
  const query = { stream: false, "one-shot": true }
  const answer = await openStream(docker, { method: "GET", path: `/containers/${container}/stats`, query, signal })
  const { cpu_stats: cpu, memory_stats: memory } = (await json(answer)) as Docker.ContainerStats
  if (!cpu.system_cpu_usage) return undefined
  // The first is its name in version 1 of cgroups.
  const cache = memory.stats?.total_inactive_file ?? memory.stats?.inactive_file ?? 0
  return {
    cpuMs: cpu.cpu_usage.total_usage / NS_PER_MS,
    hostCpuMs: cpu.system_cpu_usage / NS_PER_MS,
    memUsedBytes: Math.max(0, (memory.usage ?? 0) - cache),
    memLimitBytes: memory.limit ?? 0,
  }
}

/** One call for each instance's container. One that has just stopped is left out. */
export async function meterContainers(
  docker: Docker,
  ids: readonly string[],
  containers: ReadonlyMap<string, string>,
): Promise<Map<string, Reading>> {
  const deadline = AbortSignal.timeout(READ_TIMEOUT_MS)
  const readings = new Map<string, Reading>()
  const inTurn = pLimit(READ_AT_ONCE)
  async function meter(id: string): Promise<void> {
    const container = containers.get(id)
    const reading = container && (await read(docker, container, AbortSignal.any([deadline])).catch(() => undefined))
    if (reading) readings.set(id, reading)
  }
  await Promise.all(ids.map((id) => inTurn(meter, id)))
  return readings
}
