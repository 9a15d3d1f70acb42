import { readdir, readFile } from "node:fs/promises"
import * as Result from "effect/Result"

/** Linux reports times in hundredths of a second on every architecture that Node runs on. */
const TICK_MS = 10

export interface ProcessRow {
  readonly pid: number
  readonly parent: number
  readonly group: number
  readonly session: number
  /** With that of the children it has waited for. */
  readonly cpuMs: number
}

/** Empty once the process has gone. */
export const readProc = (pid: number, file: string): Promise<string> =>
  readFile(`/proc/${pid}/${file}`, "latin1").catch(() => "")

/** Every process of the host, read without holding up the event loop. Without /proc there are none. */
export async function processTable(): Promise<ProcessRow[]> {
  const rows: ProcessRow[] = []
  for (const pid of (await readdir("/proc").catch(() => [])).map(Number).filter(Number.isInteger)) {
    const stat = await readProc(pid, "stat")
    const [, parent = 0, group = 0, session = 0, ...rest] = stat
      .slice(stat.lastIndexOf(")") + 2)
      .split(" ")
      .map(Number)
    const ticks = rest.slice(7, 11).reduce((sum, count) => sum + count, 0)
    if (stat !== "") rows.push({ pid, parent, group, session, cpuMs: ticks * TICK_MS })
  }
  return rows
}

/** A session's leader with all that it started: a shell gives each job a group, and a terminal is a new session. */
export function familyOf(table: readonly ProcessRow[], leader: number): ProcessRow[] {
  const pids = new Set([leader])
  for (const pid of pids) for (const row of table) if (row.parent === pid || row.session === pid) pids.add(row.pid)
  return table.filter(({ pid }) => pids.has(pid))
}

export async function killFamily(leader: number): Promise<void> {
  const groups = familyOf(await processTable(), leader).map(({ group }) => group)
  for (const group of new Set([leader, ...groups])) if (group > 1) Result.try(() => process.kill(-group, "SIGKILL"))
}
