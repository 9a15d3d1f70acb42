import { once } from "node:events"
import { exitOf } from "../endings.ts"
import { signalGroup } from "./group.ts"
import { type Spawning, spawnLeader } from "./spawn.ts"

/** Runs a program to its end, with its output thrown away, and gives its exit code unless it took too long. */
export async function runOnce(spawning: Omit<Spawning, "output">, timeoutMs: number): Promise<number | undefined> {
  return await spawnLeader({ ...spawning, output: "ignore" }, async (child, leader) => {
    let isLate = false
    const timer = setTimeout(() => {
      isLate = true
      signalGroup(leader, "SIGKILL")
    }, timeoutMs)
    const [code, signal] = await once(child, "exit").finally(() => clearTimeout(timer))
    signalGroup(leader, "SIGKILL")
    return isLate ? undefined : exitOf(code, signal).code
  })
}
