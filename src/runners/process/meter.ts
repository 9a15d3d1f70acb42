import type { Reading } from "../runtime.ts"
import { readHost } from "../usage.ts"
import type { Run } from "./run.ts"
import { familyOf, processTable, readProc } from "./table.ts"

/** As for a container, the pages of files do not count. */
async function memoryOf(pid: number): Promise<number> {
  const sizes = (await readProc(pid, "status")).matchAll(/^Rss(?:Anon|Shmem):\s+(\d+)/gm)
  return Array.from(sizes).reduce((sum, [, kibibytes]) => sum + Number(kibibytes) * 1024, 0)
}

/** Sums over all that each instance's leader has started. */
export async function meterProcesses(
  ids: readonly string[],
  runs: ReadonlyMap<string, Run>,
): Promise<Map<string, Reading>> {
  const table = ids.length > 0 ? await processTable() : []
  const host = readHost()
  const readings = new Map<string, Reading>()
  for (const id of ids) {
    const workload = await runs.get(id)?.workload()
    const leader = workload?.state === "running" ? workload.whereabouts.pid : undefined
    const family = leader ? familyOf(table, leader) : []
    let memUsedBytes = 0
    for (const { pid } of family) memUsedBytes += await memoryOf(pid)
    const cpuMs = family.reduce((sum, member) => sum + member.cpuMs, 0)
    if (family.length > 0) readings.set(id, { ...host, cpuMs, memUsedBytes })
  }
  return readings
}
