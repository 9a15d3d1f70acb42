#!/usr/bin/env node
import { CommanderError } from "commander"
import { asFailure, EXIT, Failure } from "./failure.ts"
import { note } from "./output.ts"
import { buildProgram } from "./program.ts"

function fail(error: unknown): void {
  // Commander has printed its own message, or the help that was asked for.
  const { message, exitCode } =
    error instanceof CommanderError ? new Failure("", error.exitCode === 0 ? EXIT.ok : EXIT.usage) : asFailure(error)
  if (message !== "") note(message)
  if (process.env.RUNE_LOG_LEVEL === "debug" && error instanceof Error) note(error.stack ?? "")
  process.exitCode = exitCode
  process.stdout.write("", () => process.stderr.write("", () => process.exit(exitCode)))
}

// A reader that has gone away is no failure, and must not end a rollout's wait or a running node.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return
  note(`The output cannot be written: ${error.message}`)
  process.exit(EXIT.failed)
})
process.stderr.on("error", () => undefined)
process.on("uncaughtException", fail)

buildProgram().parseAsync().catch(fail)
