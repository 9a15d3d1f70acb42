import { Argument, type Command, InvalidArgumentError, Option } from "commander"
import { parseDuration } from "../../domain/core/duration.ts"
import { isTime } from "../../domain/core/time.ts"
import { duration, lazily, namespaceFlag, outputFlag, remote, wholeNumber, withExamples } from "./flags.ts"

const TARGET = "NAME, service/NAME or instance/NAME"

/** A time with its zone, or a duration before now. */
function moment(text: string): string {
  const agoMs = parseDuration(text)
  const time = new Date(agoMs === undefined ? (isTime(text) ? text : Number.NaN) : Date.now() - agoMs)
  if (Number.isNaN(time.getTime()))
    throw new InvalidArgumentError("It must be a duration, such as 10m, or a time, such as 2030-01-31T12:00:00Z.")
  return time.toISOString()
}

const instanceFlag = (): Option =>
  new Option("--instance <name>", "which of the service's instances, by name or ordinal (default: the first ready)")

const searchFlag = (flag: string, description: string): Option =>
  new Option(flag, description).conflicts(["previous", "initStep", "task", "pattern"])

function addBackgroundCommands(forward: Command): void {
  const command = (name: "list" | "logs" | "stop", description: string, example: string): Command =>
    withExamples(forward.command(name).description(description), `port-forward ${example}`).action(
      lazily(() => import("./commands/forwards.ts"), name),
    )
  command("list", "List your port-forwards in the background", "list").addOption(outputFlag())
  command("logs", "Print what one has written, such as why it ended", "logs 5f3a9c1e").argument("<id>", "its id")
  command("stop", "End one, and forget it", "stop 5f3a9c1e").argument("[id]", "its id").option("--all", "all of them")
}

export function addDebugCommands(program: Command): void {
  remote(
    program,
    "logs",
    "Print what a service, a job or an instance wrote; needs no quorum",
    "logs web -f --tail 20",
    "logs job/backup",
    "logs web --since 10m --pattern 'error|panic'",
    `logs --query '{service="web", level="error"} |= "timeout"' --since 1h`,
    `logs --query 'sum by (service) (rate({level="error"}[5m]))'`,
  )
    .argument("[target]", TARGET)
    .argument("[name]", "the name, if the target is only a kind")
    .addOption(namespaceFlag())
    .addOption(searchFlag("--query <logql>", "search all stored output, in place of a target; -n narrows it"))
    .addOption(searchFlag("--view <name>", "run a saved view's query").conflicts("query"))
    .option("--save <name>", "keep the query, and how far --since goes back, as a saved view")
    .option("--step <duration>", "the time between the points of a query that counts, with --since", duration)
    .option("-f, --follow", "keep printing new lines")
    .option("-t, --tail <lines>", "start this many lines from each instance's end", wholeNumber)
    .addOption(new Option("--previous", "read the instances that last ended").conflicts("follow"))
    .option("--init-step <name>", "read this init step, in place of the workload")
    .addOption(new Option("--task <name>", "read the last lines of this task").conflicts(["follow", "initStep"]))
    .option("--since <time>", "only lines since a time, or a duration ago; for containers", moment)
    .addOption(
      new Option("--until <time>", "only lines before it; for containers").argParser(moment).conflicts("follow"),
    )
    .option("-p, --pattern <regex>", "only lines that match, in RE2 syntax")
    .option("--timestamps", "begin each line with its time; for containers")
    .option("--prefix", "begin each line with its instance's name (default: when there are several)")
    .option("--no-prefix", "never do that")
    .option("--no-color", "add no colour, which is never added")
    .addOption(outputFlag(["table", "json"]))
    .action(lazily(() => import("./commands/logs.ts"), "logs"))

  remote(program, "exec", "Run a command in an instance", "exec web", "exec db --no-tty -- pg_dump shop > shop.sql")
    .argument("<target>", TARGET)
    .argument("[command...]", "the command, after -- (default: a shell)")
    .addOption(namespaceFlag())
    .addOption(instanceFlag())
    .option("-w, --workdir <path>", "the directory to run it in")
    .option(
      "-e, --env <NAME=VALUE>",
      "set a variable; a NAME alone passes on your own",
      (pair: string, earlier: readonly string[] = []) => [...earlier, pair],
    )
    .option("-t, --tty", "give it a terminal (default: when input and output are one)")
    .option("--no-tty", "give it none")
    .option("--timeout <duration>", "kill it after this long, and exit with 124", duration)
    .action(lazily(() => import("./commands/exec.ts"), "exec"))

  const forward = remote(
    program,
    "port-forward",
    "Carry local TCP connections to an instance",
    "port-forward db 5432",
    "port-forward web 8080:80 :9090",
  )
    .argument("<target>", TARGET)
    .argument("<ports...>", "REMOTE, LOCAL:REMOTE, or :REMOTE for any free local port")
    .addOption(namespaceFlag())
    .addOption(instanceFlag())
    .option("--bind <address>", "the local IP address to listen on", "127.0.0.1")
    .option("-d, --detach", "go on in the background, and print its id")
    .action(lazily(() => import("./commands/port-forward.ts"), "portForward"))
  addBackgroundCommands(forward)

  remote(program, "health", "Show what the probes of instances last saw; needs no quorum", "health web --checks")
    .argument("[service]", "its name (default: all in the namespace)")
    .addOption(namespaceFlag())
    .option("--checks", "list the latest results of each probe")
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/health.ts"), "health"))

  remote(program, "top", "Measure CPU and memory now; needs no quorum", "top", "top instances web", "top nodes")
    .addArgument(new Argument("[kind]", "instances, services or nodes").default("instances"))
    .argument("[name]", "one service, or one node")
    .addOption(namespaceFlag())
    .addOption(new Option("-A, --all-namespaces", "measure every namespace").conflicts("namespace"))
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/top.ts"), "top"))
}
