import { Command } from "commander"
import { VERSION } from "../contract/version.ts"
import { addAbsentCommands } from "./absent-menu.ts"
import { addAccessCommands } from "./access-menu.ts"
import { addAppCommands } from "./app-menu.ts"
import { addClusterCommands } from "./cluster-menu.ts"
import { addCompletionCommands } from "./completion-menu.ts"
import { addDebugCommands } from "./debug-menu.ts"
import { withConnectionFlags, withExamples } from "./flags.ts"
import { addFunctionCommands } from "./function-menu.ts"
import { addHistoryCommands } from "./history-menu.ts"
import { addJobCommands } from "./job-menu.ts"
import { addNodeCommands } from "./node-menu.ts"
import { addObserveCommands } from "./observe-menu.ts"
import { note } from "./output.ts"
import { addPackageCommands } from "./package-menu.ts"
import { addReleaseCommands } from "./release-menu.ts"
import { addSecretCommands } from "./secret-menu.ts"
import { addStackCommands } from "./stack-menu.ts"
import { addVolumeCommands } from "./volume-menu.ts"
import { addWorkloadCommands } from "./workload-menu.ts"

/** Flags that Rune has on every command. They are refused by name rather than taken for typos. */
const ABSENT_FLAGS = new Set(["-v", "--verbose", "--log-level"])

function reportMisuse(text: string): void {
  const flag = /unknown option '([^'=]+)/.exec(text)?.[1] ?? ""
  note(
    ABSENT_FLAGS.has(flag)
      ? `error: ${flag} is not supported; RUNE_LOG_LEVEL=debug adds detail to errors, and a runefile sets a node's log.level`
      : text.trimEnd(),
  )
}

export function buildProgram(): Command {
  const program = new Command("rune")
    .description("Runs containers and processes on one to a thousand machines, from one replicated log.")
    .version(VERSION, "--version")
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: reportMisuse })
  withExamples(withConnectionFlags(program), "dev", "cast app.yaml", "get services", "logs web -f")

  addWorkloadCommands(program)
  addJobCommands(program)
  addVolumeCommands(program)
  addReleaseCommands(program)
  addAppCommands(program)
  addPackageCommands(program)
  addDebugCommands(program)
  addObserveCommands(program)
  addFunctionCommands(program)
  addStackCommands(program)
  addHistoryCommands(program)
  const cluster = program.command("cluster").description("Manage the cluster's servers, tokens and backups")
  const admin = program.command("admin").description("Manage access to the cluster")
  addClusterCommands(program, withExamples(cluster, "cluster status"))
  addAccessCommands(program, admin)
  addSecretCommands(program, admin)
  addNodeCommands(program, cluster, withExamples(admin, "admin recover-token --data-dir /var/lib/runelog"))
  addCompletionCommands(program)
  addAbsentCommands(program, admin)
  withExamples(program.command("version").description("Print this program's version"), "version").action(() => {
    process.stdout.write(`${VERSION}\n`)
  })
  return program
}
