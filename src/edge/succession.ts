import { spawn } from "node:child_process"
import { once } from "node:events"
import { pipeline } from "node:stream/promises"
import type { Edge } from "./edge.ts"
import type { Inherit } from "./openings.ts"
import { edgeIn } from "./process.ts"
import { encode, type ProcessRecord, type Successor } from "./protocol.ts"

// How one edge process replaces another. The old one starts the new, since sockets pass only between parent and child.
// Both then hold the same listening sockets, so no connection is refused, not even one that waits to be accepted.

export const SUCCESSOR_FLAG = "--succeed"

const PATIENCE_MS = 15_000

/** In the old process. If it throws, the new one is gone and nothing has changed. */
export async function handOver(edge: Edge, { command: [program, ...args] }: Successor): Promise<ProcessRecord> {
  const child = spawn(program, [...args, SUCCESSOR_FLAG], {
    detached: true,
    stdio: ["pipe", "inherit", "inherit", "ipc"],
  })
  child.on("message", (name: string) => child.send(name, edge.openings.listenerNamed(name)))
  try {
    await Promise.all([
      once(child, "disconnect", { signal: AbortSignal.timeout(PATIENCE_MS) }),
      child.stdin && pipeline(encode([...edge.table, ...edge.credentials]), child.stdin),
    ])
    const record = edgeIn(".")
    if (!record || record.pid !== child.pid) throw new Error("The new process ended.")
    return record
  } catch (error) {
    child.kill("SIGKILL")
    throw error
  }
}

/** In the new process. */
export const inherit: Inherit = async (name) => {
  process.send?.(name)
  const [, listener] = await once(process, "message")
  return listener
}
