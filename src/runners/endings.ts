import type { Ending } from "../../domain/instance/model.ts"
import type { Exit } from "./runtime.ts"

const MAX_MESSAGE_CHARS = 1024

export const STOPPED: Ending = { status: "Stopped" }

export const VANISHED: Ending = {
  status: "Failed",
  reason: "Exited",
  message: "The workload is gone from its node: it was removed, or the machine restarted.",
}

export function endingAfter({ code, signal, outOfMemory }: Exit): Ending {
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

/** The message may quote an engine or a registry, so it is made fit for the log. */
export const failedToStart = (reason: "LaunchFailed" | "ImageUnreachable", message: string): Ending => ({
  status: "Failed",
  reason,
  message: message
    .replace(/[\s\p{Cc}]+/gu, " ")
    .slice(0, MAX_MESSAGE_CHARS)
    .toWellFormed(),
})
