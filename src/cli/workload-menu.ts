import { type Command, Option } from "commander"
import {
  detachFlag,
  dryRunFlag,
  lazily,
  namespaceFlag,
  outputFlag,
  remote,
  staleFlag,
  timeoutFlag,
  wholeNumber,
  withExamples,
} from "./flags.ts"
import { KIND_LIST } from "./targets.ts"

const PATHS = "cast files, directories of them, or - for standard input"
const recursiveFlag = (): Option => new Option("-r, --recursive", "read subdirectories too")

export function addWorkloadCommands(program: Command): void {
  addFileCommands(program)
  addReadingCommands(program)
  addChangingCommands(program)
}

function addFileCommands(program: Command): void {
  remote(
    program,
    "cast",
    "Apply cast files, all or nothing, and wait for the rollout",
    "cast app.yaml",
    "cast -r deploy/ -n prod --dry-run",
  )
    .alias("apply")
    .argument("<paths...>", PATHS)
    .addOption(namespaceFlag("put every resource in this namespace, whatever its file says"))
    .addOption(recursiveFlag())
    .addOption(dryRunFlag())
    .addOption(new Option("--render", "print the resources as they were read; needs no server").conflicts("dryRun"))
    .addOption(detachFlag())
    .addOption(timeoutFlag())
    .option("--create-namespace", "create missing namespaces, as a cast always does")
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/cast.ts"), "cast"))

  withExamples(
    program.command("lint").description("Check cast files; needs no server"),
    "lint app.yaml",
    "lint -r deploy/",
  )
    .argument("<paths...>", PATHS)
    .addOption(recursiveFlag())
    .action(lazily(() => import("./commands/cast.ts"), "lint"))
}

function addReadingCommands(program: Command): void {
  remote(
    program,
    "get",
    "List resources, or show one",
    "get services -A",
    "get service web -o yaml",
    "get instances -w",
  )
    .argument("<kind>", `${KIND_LIST} or network`)
    .argument("[name]", "one resource; KIND/NAME works too")
    .addOption(namespaceFlag())
    .addOption(new Option("-A, --all-namespaces", "list every namespace").conflicts("namespace"))
    .option("-l, --selector <labels>", "only those with these labels: key=value,key=value")
    .option("--service <name>", "only the instances of this service")
    .option("--all", "include ended instances")
    .option("-w, --watch", "keep printing those that change")
    .option("--no-headers", "leave out the table's headings")
    .addOption(staleFlag())
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/get.ts"), "get"))

  remote(
    program,
    "describe",
    "Show a resource in full, with its instances",
    "describe service web",
    "describe node/alpha",
  )
    .argument("<kind>", KIND_LIST)
    .argument("[name]", "its name; KIND/NAME works too")
    .addOption(namespaceFlag())
    .addOption(staleFlag())
    .action(lazily(() => import("./commands/describe.ts"), "describe"))

  remote(program, "logs", "Print what a service or an instance wrote; needs no quorum", "logs web -f --tail 20")
    .argument("<target>", "NAME, service/NAME or instance/NAME")
    .argument("[name]", "the name, if the target is only a kind")
    .addOption(namespaceFlag())
    .option("-f, --follow", "keep printing new lines")
    .option("-t, --tail <lines>", "start this many lines from the end", wholeNumber)
    .option("--timestamps", "begin each line with its time, which only containers record")
    .option("--prefix", "begin each line with its instance's name")
    .addOption(outputFlag(["table", "json"]))
    .action(lazily(() => import("./commands/logs.ts"), "logs"))

  remote(program, "status", "Sum up the cluster, its nodes and its services", "status")
    .addOption(namespaceFlag("only this namespace's services (default: all)"))
    .addOption(staleFlag())
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/status.ts"), "status"))

  const log = withExamples(program.command("log").description("Read the cluster's history"), "log list")
  remote(log, "list", "Print who did what, oldest first", "log list --limit 10", "log list -o json > history.json")
    .option("--from <index>", "the first entry", wholeNumber)
    .option("--limit <count>", "how many entries (default: the last 50, or all with --from or -o json)", wholeNumber)
    .addOption(staleFlag())
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/log.ts"), "list"))
}

function addChangingCommands(program: Command): void {
  const serviceCommand = (name: "scale" | "stop" | "restart", description: string, example: string): Command =>
    remote(program, name, description, example)
      .argument("<service>", "its name")
      .addOption(namespaceFlag())
      .addOption(detachFlag())
      .option("--no-wait", "the same as --detach")
      .addOption(timeoutFlag())
      .action(lazily(() => import("./commands/scale.ts"), name))
  serviceCommand("scale", "Set how many instances a service has", "scale web 3").argument(
    "<count>",
    "zero or more",
    wholeNumber,
  )
  serviceCommand("stop", "Scale a service to zero", "stop web")
  serviceCommand("restart", "Replace a service's instances, or bring a stopped one back", "restart web")

  remote(
    program,
    "delete",
    "Delete a resource, and wait until it is gone",
    "delete service web",
    "delete namespace staging --force",
  )
    .alias("rm")
    .argument("<kind>", KIND_LIST)
    .argument("[name]", "its name; KIND/NAME works too")
    .addOption(namespaceFlag())
    .option("-f, --force", "do not ask; also delete a namespace's services, or give up a node's instances")
    .option("-y, --yes", "do not ask")
    .option("--ignore-not-found", "succeed if there is no such resource")
    .addOption(dryRunFlag())
    .addOption(detachFlag())
    .addOption(timeoutFlag())
    .action(lazily(() => import("./commands/delete.ts"), "remove"))
}
