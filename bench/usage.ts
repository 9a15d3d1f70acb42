import { readdirSync, readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

const TICK_MS = 10
const QUIET_WINDOW_MS = 250
const QUIET_SHARE = 0.2

const sum = (pids: readonly number[], of: (pid: number) => number): number =>
  pids.reduce((total, pid) => total + of(pid), 0)

/** The fields of `stat` that follow the program's name. */
const statOf = (pid: number | string): string[] => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ")

export const cpuMsOf = (pids: readonly number[]): number =>
  sum(pids, (pid) => TICK_MS * (Number(statOf(pid)[11]) + Number(statOf(pid)[12])))

/** The resident set. */
export const megabytesOf = (pids: readonly number[]): number =>
  sum(pids, (pid) => Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) * 1.024e-3)

export const openFilesOf = (pids: readonly number[]): number =>
  sum(pids, (pid) => readdirSync(`/proc/${pid}/fd`).length)

/** Waits until the processes have finished what they put off, or until patience runs out. */
export async function quiet(pids: readonly number[], patienceMs = 20_000): Promise<void> {
  for (let waitedMs = 0; waitedMs < patienceMs; waitedMs += QUIET_WINDOW_MS) {
    const before = cpuMsOf(pids)
    await sleep(QUIET_WINDOW_MS)
    if (cpuMsOf(pids) - before <= QUIET_SHARE * QUIET_WINDOW_MS) return
  }
}
