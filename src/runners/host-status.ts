import { readFile, statfs } from "node:fs/promises"
import { cpus, freemem, totalmem, uptime } from "node:os"
import type { EngineStatus } from "../contract/observe.ts"
import type { HostReading } from "../ports/metrics.ts"

/** Traffic on these is local, or is counted again where it leaves the host. */
const INNER_LINK = /^(lo$|veth|docker|br-|rune|vxlan)/
/** Partitions and mapped devices would count it twice. */
const WHOLE_DISK = /^((sd|vd|xvd)[a-z]+|nvme\d+n\d+|mmcblk\d+)$/
const SECTOR_BYTES = 512

/** Sums a column of one of Linux's tables, over the rows that are wanted. Without the table, there is no sum. */
async function tableAt(
  path: string,
  isWanted: (row: string[]) => boolean,
): Promise<(column: number, unit?: number) => number | undefined> {
  const text = await readFile(path, "latin1").catch(() => undefined)
  const rows = text
    ?.split("\n")
    .map((line) => line.trim().split(/[\s:]+/))
    .filter(isWanted)
  return (column, unit = 1) => rows?.reduce((sum, row) => sum + unit * (Number(row[column]) || 0), 0)
}

export async function readHostStatus(dataDir: string, engine: EngineStatus | undefined): Promise<HostReading> {
  const network = await tableAt("/proc/net/dev", ([name = ""]) => !INNER_LINK.test(name))
  const disks = await tableAt("/proc/diskstats", ([, , name = ""]) => WHOLE_DISK.test(name))
  const { blocks, bavail, bsize } = await statfs(dataDir)
  const [cores, memTotal, memAvailable] = [cpus(), totalmem(), freemem()]
  return {
    uptime: Math.floor(uptime()),
    updated: Math.floor(Date.now() / 1000),
    cpuModel: cores[0]?.model ?? "",
    cpuCores: cores.length,
    cpuSys: cores.reduce((sum, { times }) => sum + times.sys + times.irq, 0),
    cpuUser: cores.reduce((sum, { times }) => sum + times.user + times.nice, 0),
    memTotal,
    memUsed: memTotal - memAvailable,
    memAvailable,
    netRecvBytes: network(1),
    netRecvCount: network(2),
    netSentBytes: network(9),
    netSentCount: network(10),
    diskReadCount: disks(3),
    diskReadBytes: disks(5, SECTOR_BYTES),
    diskWriteCount: disks(7),
    diskWriteBytes: disks(9, SECTOR_BYTES),
    diskTotalBytes: blocks * bsize,
    diskFreeBytes: bavail * bsize,
    containers: engine ? { [engine.driver]: engine } : {},
  }
}
