import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"

/** Names one process for good, whereas a pid alone is reused. */
export interface ProcessId {
  readonly pid: number
  readonly startTime: string
}

const START_TIME_FIELD = 19

let bootId: string | undefined

const fromProc = (pid: number): string | undefined => {
  const stat = readFileSync(`/proc/${pid}/stat`, "latin1")
  // The fields follow the program's name, which may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  if (fields[0] === "Z" || fields[0] === "X") return undefined
  bootId ??= readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim()
  return `${bootId}/${fields[START_TIME_FIELD]}`
}

const fromPs = (pid: number): string | undefined => {
  const [state, ...started] = execFileSync("/bin/ps", ["-o", "state=,lstart=", "-p", String(pid)], {
    encoding: "utf8",
    env: { LC_ALL: "C", TZ: "UTC" },
    stdio: ["ignore", "pipe", "ignore"],
  })
    .trim()
    .split(/\s+/)
  return !state || state.startsWith("Z") ? undefined : started.join(" ")
}

const meansGone = (error: unknown): boolean => {
  const { code, status } = error as { readonly code?: string; readonly status?: number }
  return code === "ENOENT" || code === "ESRCH" || code === "EACCES" || status === 1
}

/** An opaque mark of when the process started, or `undefined` if it is gone or a zombie. */
export const startTimeOf = (pid: number): string | undefined => {
  try {
    return process.platform === "linux" ? fromProc(pid) : fromPs(pid)
  } catch (error) {
    // Running out of descriptors must not make a live process look dead.
    if (meansGone(error)) return undefined
    throw error
  }
}

export const isAlive = ({ pid, startTime }: ProcessId): boolean => startTimeOf(pid) === startTime
