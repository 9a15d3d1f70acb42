import { constants } from "node:os"
import type { Ending } from "../../domain/instance/model.ts"
import type { Exit } from "./runtime.ts"

const MAX_MESSAGE_CHARS = 1024
const SIGNALLED = 128

export const STOPPED: Ending = { status: "Stopped" }

export const VANISHED: Ending = {
  status: "Failed",
  reason: "Exited",
  message: "The workload is gone from its node: it was removed, or the machine restarted.",
}

export function endingAfter({ code, signal, outOfMemory }: Exit): Ending {
  if (code === undefined && outOfMemory)
    return { status: "Failed", reason: "OutOfMemory", message: "Ran out of memory." }
  if (code === undefined) {
    const message = "Ended with an unknown exit code, because rune or its machine restarted while it ran."
    return { status: "Failed", reason: "Exited", message }
  }
  if (code === 0) return { status: "Exited", reason: "Exited", message: "Exited with code 0.", exitCode: 0 }
  const failed = { status: "Failed", exitCode: code } as const
  if (outOfMemory) return { ...failed, reason: "OutOfMemory", message: `Ran out of memory (exit code ${code}).` }
  const message = signal ? `Killed by ${signal} (exit code ${code}).` : `Exited with code ${code}.`
  return { ...failed, reason: "Exited", message }
}

/** A message may quote an engine or a registry. */
export const fitForLog = (message: string): string =>
  message
    .replace(/[\s\p{Cc}]+/gu, " ")
    .slice(0, MAX_MESSAGE_CHARS)
    .toWellFormed()

export const failedToStart = (reason: Ending["reason"], message: string): Ending => ({
  status: "Failed",
  reason,
  message: fitForLog(message),
})

/** From a status as a shell or Docker gives it. */
export function exitWithStatus(code: number): Exit {
  const signal = Object.entries(constants.signals).find(([, number]) => SIGNALLED + number === code)?.[0]
  return { code, ...(signal && { signal }) }
}

/** From what Node says of a child. */
export const exitOf = (code: number | null, signal: NodeJS.Signals | null): Exit =>
  signal ? { code: SIGNALLED + constants.signals[signal], signal } : { code: code ?? 0 }
