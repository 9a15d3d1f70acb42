import { spawn } from "node:child_process"
import { once } from "node:events"
import type { Readable } from "node:stream"
import { setTimeout as sleep } from "node:timers/promises"
import { isAlive, type ProcessId, startTimeOf } from "../../contract/process-table.ts"
import { LONGEST_TIMER_MS } from "../../ports/time.ts"
import { signalGroup } from "../process/group.ts"

const GRACE_MS = 30_000
const LOOK_EVERY_MS = 50
export const MAX_OUTPUT_BYTES = 64 * 1024 * 1024

export interface Call {
  readonly cwd: string
  readonly env: NodeJS.ProcessEnv
  readonly timeoutSeconds: number
  readonly signal: AbortSignal
  /** Where its output goes, in place of a pipe that would end it with this process. */
  readonly output?: number | "ignore"
  readonly onStart?: (process: ProcessId) => void
}

export interface Exit {
  /** Absent if a signal ended it. */
  readonly code?: number
  readonly timedOut: boolean
  readonly stdout: string
  readonly stderr: string
}

/** Asks as Ctrl-C does, on which OpenTofu saves its state and winds down. What is left after that is killed. */
export async function interrupt(leader: ProcessId): Promise<void> {
  if (!isAlive(leader)) return
  signalGroup(leader.pid, "SIGINT")
  for (let waitedMs = 0; waitedMs < GRACE_MS && isAlive(leader); waitedMs += LOOK_EVERY_MS) await sleep(LOOK_EVERY_MS)
  signalGroup(leader.pid, "SIGKILL")
}

async function textOf(stream: Readable | null): Promise<string> {
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of stream ?? []) {
    bytes += chunk.length
    if (bytes <= MAX_OUTPUT_BYTES) chunks.push(chunk)
  }
  return Buffer.concat(chunks).toString()
}

/** Runs a program in a process group of its own. It rejects only if that cannot start. */
export async function runProgram(path: string, args: readonly string[], call: Call): Promise<Exit> {
  const { cwd, env, output = "pipe" } = call
  call.signal.throwIfAborted()
  const child = spawn(path, args, { cwd, env, detached: true, stdio: ["ignore", output, output] })
  const leader = { pid: child.pid ?? 0, startTime: (child.pid && startTimeOf(child.pid)) || "gone" }
  const stop = (): void => void interrupt(leader)
  let timedOut = false
  const timer = setTimeout(
    () => {
      timedOut = true
      stop()
    },
    Math.min(call.timeoutSeconds * 1000, LONGEST_TIMER_MS),
  )
  call.signal.addEventListener("abort", stop)
  child.unref()
  timer.unref()
  try {
    if (child.pid) call.onStart?.(leader)
    const [[code], stdout, stderr] = await Promise.all([
      once(child, "exit"),
      textOf(child.stdout),
      textOf(child.stderr),
    ])
    return { code: code ?? undefined, timedOut, stdout, stderr }
  } finally {
    clearTimeout(timer)
    call.signal.removeEventListener("abort", stop)
  }
}
