import type { Command } from "commander"
import { misuse } from "./failure.ts"
import { withExamples } from "./flags.ts"

function refuse(parent: Command, usage: string, remedy: string): void {
  const command = parent.command(usage.split(" ").at(-1) ?? usage, { hidden: true })
  withExamples(command.description(`Not offered. ${remedy}`), usage)
    .allowUnknownOption()
    .allowExcessArguments()
    .action(() => {
      throw misuse(`Runelog has no \`rune ${usage}\`. ${remedy}`)
    })
}

/** Rune's commands that Runelog does without. Each says what to do in its place. */
export function addAbsentCommands(program: Command, admin: Command): void {
  refuse(
    admin,
    "admin bootstrap",
    "The founding server writes admin.yaml into its data directory: set RUNE_CLI_CONFIG to that file. " +
      "If it is lost, run `rune admin recover-token --data-dir DIR` on a server.",
  )
  refuse(
    program,
    "upgrade",
    "Install the new package on each node in turn and restart it, then run `rune cluster upgrade finalize`.",
  )
}
