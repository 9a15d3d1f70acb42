import type { Command } from "commander"
import { lazily, namespaceFlag, outputFlag, remote, timeoutFlag, withExamples } from "./flags.ts"

const load = (): Promise<typeof import("./commands/job.ts")> => import("./commands/job.ts")

export function addJobCommands(program: Command): void {
  const job = program.command("job").description("Run, follow, stop and suspend jobs")
  withExamples(job, "job run backup --wait", "get jobs", "logs job/backup")
  const verb = (usage: string, description: string, example: string): Command =>
    remote(job, usage, description, example).addOption(namespaceFlag())
  const patience = (): ReturnType<typeof timeoutFlag> => timeoutFlag("no limit")

  verb("run <name>", "Run a job now", "job run backup --wait")
    .option("-w, --wait", "print its output, and exit with its status")
    .addOption(patience())
    .action(lazily(load, "run"))

  verb("wait <name>", "Print the output of a job's latest run, and exit with its status", "job wait migrate")
    .addOption(patience())
    .action(lazily(load, "wait"))

  verb("runs <name>", "List the runs of a job that are kept", "job runs backup")
    .addOption(outputFlag())
    .action(lazily(load, "runs"))

  verb("stop <name>", "Stop a job's runs, and wait until they have ended", "job stop backup")
    .addOption(timeoutFlag())
    .action(lazily(load, "stop"))

  verb("suspend <name>", "Let a job run only when asked to", "job suspend backup").action(lazily(load, "suspend"))

  verb("resume <name>", "Let a job run by itself again", "job resume backup").action(lazily(load, "resume"))
}
