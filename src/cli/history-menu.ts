import { type Command, Option } from "commander"
import { dryRunFlag, lazily, namespaceFlag, outputFlag, remote, staleFlag, wholeNumber, withExamples } from "./flags.ts"
import { atFlag, pointFlag } from "./points.ts"

const loadLog = (): Promise<typeof import("./commands/log.ts")> => import("./commands/log.ts")
const loadHistory = (): Promise<typeof import("./commands/history.ts")> => import("./commands/history.ts")
const loadReplay = (): Promise<typeof import("./commands/replay.ts")> => import("./commands/replay.ts")

const scoped = (command: Command): Command =>
  command
    .argument("[kind]", "only this kind, or one resource as KIND/NAME; a service includes its instances")
    .argument("[name]", "only this resource")
    .addOption(namespaceFlag("only this namespace (default: all, or the context's for one resource)"))
    .addOption(staleFlag())

const filtered = (command: Command): Command =>
  scoped(command)
    .option("--resource <kind/name>", "the same as the argument")
    .option("--actor <actor>", "only those by a user's NAME, or by service:NAME, node:NAME or system:NAME")
    .option("--type <type>", "only those with this command or event, such as ScaleService or InstanceEnded")
    .addOption(new Option("--outcome <outcome>", "only those that ended so").choices(["success", "denied", "error"]))
    .addOption(pointFlag("from", "the first entry"))
    .addOption(pointFlag("since", "the same as --from").conflicts("from"))

const ranged = (command: Command): Command =>
  filtered(command)
    .addOption(pointFlag("to", "the last entry"))
    .addOption(pointFlag("until", "the same as --to").conflicts("to"))

const listing = (command: Command): Command =>
  ranged(command)
    .option("--limit <count>", "how many entries (default: the last 50, or all with --from or -o json)", wholeNumber)
    .addOption(outputFlag())

const recorded = (command: Command): Command =>
  command
    .argument("[path]", "a backup, an export, or a stopped server's data directory")
    .option("--data-dir <dir>", "a stopped server's data directory, which is not written to")

function addLogCommands(log: Command): void {
  const examples = ["log list --limit 10", "log list service/web --since 1h", "log list --actor alice --outcome denied"]
  listing(remote(log, "list", "Print who did what, oldest first", ...examples)).action(lazily(loadLog, "list"))

  remote(log, "show", "Print one entry in full", "log show 42")
    .argument("<index>", "the entry", wholeNumber)
    .addOption(staleFlag())
    .addOption(outputFlag())
    .action(lazily(loadLog, "show"))

  filtered(remote(log, "tail", "Print the last entries, and then each new one", "log tail service/web"))
    .addOption(
      new Option("--limit <count>", "how many to begin with (default: 10)")
        .argParser(wholeNumber)
        .conflicts(["from", "since"]),
    )
    .addOption(outputFlag(["table", "json"]))
    .action(lazily(loadLog, "tail"))

  ranged(
    remote(log, "export", "Print the log as lines of JSON, to keep, replay or verify", "log export > log.jsonl"),
  ).action(lazily(loadLog, "exportLog"))

  const replayExamples = [
    "log replay --data-dir /var/lib/runelog --until 4200 -o json",
    "log replay log.jsonl --until service/web=Failed --print services",
  ]
  recorded(
    withExamples(log.command("replay").description("Rebuild the state offline; needs no cluster"), ...replayExamples),
  )
    .option("--until <goal>", "stop at an INDEX, or once KIND/NAME=STATUS holds")
    .option("--print <kind>", "print the resources of a kind, one as KIND/NAME, or all")
    .addOption(namespaceFlag("the namespace of those resources (default: all, or default for one)"))
    .addOption(outputFlag())
    .action(lazily(loadReplay, "replay"))

  const verifyExamples = ["log verify", "log verify monday.backup"]
  recorded(remote(log, "verify", "Check the hash chain, and that the servers agree", ...verifyExamples))
    .addOption(outputFlag())
    .action(lazily(loadHistory, "verify"))
}

export function addHistoryCommands(program: Command): void {
  addLogCommands(withExamples(program.command("log").description("Read the cluster's history"), "log list"))

  listing(remote(program, "audit", "Print the log as an audit trail", "audit --outcome denied --since 24h")).action(
    lazily(loadLog, "audit"),
  )

  remote(program, "why", "Follow a resource's standing back to a person or a fault", "why service/web")
    .argument("<kind>", "its kind, or KIND/NAME")
    .argument("[name]", "its name")
    .addOption(namespaceFlag())
    .addOption(atFlag())
    .addOption(staleFlag())
    .addOption(outputFlag())
    .action(lazily(loadHistory, "why"))

  scoped(
    remote(program, "diff", "Print what differs between two points of the log", 'diff --from "1h ago" service/web'),
  )
    .addOption(pointFlag("from", "the earlier point").makeOptionMandatory())
    .addOption(pointFlag("to", "the later point (default: now)"))
    .addOption(outputFlag())
    .action(lazily(loadHistory, "diff"))

  remote(program, "revert", "Undo an entry's change of specs, unless a later entry conflicts", "revert 42 --dry-run")
    .argument("<index>", "the entry", wholeNumber)
    .option("-y, --yes", "do not ask, even on a terminal")
    .addOption(dryRunFlag())
    .addOption(outputFlag())
    .action(lazily(loadHistory, "revert"))
}
