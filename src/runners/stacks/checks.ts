import { setTimeout as sleep } from "node:timers/promises"
import type { Probe } from "../../../domain/instance/probe-spec.ts"
import { LOOPBACK } from "../launch.ts"
import { exitedWith, probeOverNetwork, timedOut } from "../probes.ts"
import type { Observation } from "../runtime.ts"
import { type Call, runProgram } from "./program.ts"

type Place = Pick<Call, "cwd" | "env" | "signal">

async function observe(check: Probe, place: Place): Promise<Observation> {
  const { host = LOOPBACK, port = 0, command: [program = "", ...args] = [], timeoutSeconds } = check
  if (check.type !== "exec") return probeOverNetwork(check, { host, port, isRelayed: host === LOOPBACK })
  const exit = await runProgram(program, args, { ...place, timeoutSeconds, output: "ignore" }).catch(() => undefined)
  if (!exit) return { success: false, message: `${program} cannot be started` }
  return exit.timedOut ? timedOut(check) : exitedWith(exit.code ?? -1)
}

/** Why the first check that fails did so, if one does. */
export async function firstFailureAmong(checks: readonly Probe[], place: Place): Promise<string | undefined> {
  const rest = (seconds: number): Promise<void> =>
    sleep(seconds * 1000, undefined, { signal: place.signal, ref: false })
  for (const [at, check] of checks.entries()) {
    await rest(check.initialDelaySeconds)
    for (let [successes, failures] = [0, 0]; ; await rest(check.intervalSeconds)) {
      const { success, message } = await observe(check, place)
      successes = success ? successes + 1 : 0
      if (successes >= check.successThreshold) break
      if (!success && ++failures >= check.failureThreshold) return `checks[${at}] failed: ${message}.`
    }
  }
  return undefined
}
