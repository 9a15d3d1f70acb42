import { readdirSync, readFileSync, readlinkSync } from "node:fs"
import * as Result from "effect/Result"
import { codeOf } from "../faults.ts"
import { partsOf } from "../workload-id.ts"

const hasProc = process.platform === "linux"

export interface Member {
  readonly pid: number
  readonly group: number
  readonly startTicks: number
}

const orNothing = <Value>(read: () => Value): Value | undefined => Result.getOrUndefined(Result.try(read))

function memberOf(pid: number): Member | undefined {
  const stat = orNothing(() => readFileSync(`/proc/${pid}/stat`, "latin1"))
  if (!stat) return undefined
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  // A zombie holds nothing, once its other threads have gone too.
  if (/[ZX]/.test(fields[0] ?? "") && Number(fields[17]) <= 1) return undefined
  return { pid, group: Number(fields[2]), startTicks: Number(fields[19]) }
}

const everyProcess = (): Member[] =>
  (hasProc ? readdirSync("/proc") : []).flatMap((name) => (/^\d+$/.test(name) && memberOf(Number(name))) || [])

/** Whether there was anyone to signal. The caller must know that the group is still the workload's. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal)
  } catch (error) {
    if (codeOf(error) === "ESRCH" || codeOf(error) === "EPERM") return false
    throw error
  }
}

/** Zombies take signals too, and an init that does not collect them leaves them for good. */
export const hasMembers = (group: number): boolean =>
  signalGroup(group, 0) &&
  (!hasProc || memberOf(group) !== undefined || everyProcess().some((member) => member.group === group))

function isMarkedAs(workloadId: string, environ: string): boolean {
  const { instanceId, initStep } = partsOf(workloadId)
  const variables = environ.split("\0")
  const step = variables.find((variable) => variable.startsWith("RUNE_INIT_STEP="))?.split("=")[1]
  return variables.includes(`RUNE_INSTANCE_ID=${instanceId}`) && step === initStep
}

/**
 * The processes that show themselves to be an instance's, oldest first. There are two signs, since a program may
 * overwrite its environment or redirect its output. Without /proc it finds none.
 */
export const processesOf = (workloadId: string, outputFile: string): Member[] =>
  everyProcess()
    .filter(
      ({ pid }) =>
        orNothing(() => readlinkSync(`/proc/${pid}/fd/1`)) === outputFile ||
        isMarkedAs(workloadId, orNothing(() => readFileSync(`/proc/${pid}/environ`, "latin1")) ?? ""),
    )
    .sort((a, b) => a.startTicks - b.startTicks || a.pid - b.pid)
