import { type Command, InvalidArgumentError, Option } from "commander"
import { parseDuration } from "../../domain/core/duration.ts"
import { addImportCommands, withComposeFlags, withProjectFlags } from "./compose-menu.ts"
import {
  detachFlag,
  dryRunFlag,
  lazily,
  namespaceFlag,
  outputFlag,
  releaseName,
  remote,
  staleFlag,
  timeoutFlag,
  wholeNumber,
  withExamples,
} from "./flags.ts"
import { atFlag, point } from "./points.ts"
import { withRecallFlags, withRevisionFlags, withValueFlags } from "./release-menu.ts"
import { withSelectionFlags } from "./selection.ts"
import { KIND_LIST } from "./targets.ts"

const PATHS =
  "cast files, directories of them, - for standard input, a runeset (directory, archive, URL or git), or a Compose project"
const recursiveFlag = (): Option => new Option("-r, --recursive", "read subdirectories too")

function seconds(text: string): number {
  const count = (parseDuration(/^\d+$/.test(text) ? `${text}s` : text) ?? Number.NaN) / 1000
  if (!Number.isInteger(count)) throw new InvalidArgumentError("It must be whole seconds, such as 30, 90s or 5m.")
  return count
}

export function addWorkloadCommands(program: Command): void {
  addFileCommands(program)
  addImportCommands(program)
  addReadingCommands(program)
  addChangingCommands(program)
  addDependencyCommands(program)
}

function addFileCommands(program: Command): void {
  const cast = remote(
    program,
    "cast",
    "Apply cast files, a runeset or a Compose project, all or nothing, and wait for the rollout",
    "cast app.yaml",
    "cast -r deploy/ -n prod --dry-run",
    "cast ./shop -f prod.yaml --set image.tag=1.4 --atomic",
    "cast compose.yaml compose.prod.yaml --registry registry.example.com/team",
  )
    .alias("apply")
    .argument("<paths...>", PATHS)
    .addOption(namespaceFlag("put every resource in this namespace, whatever its file says"))
    .addOption(recursiveFlag())
    .option(
      "--release <name>",
      "own the resources as this release (default: a runeset's or a project's name)",
      releaseName,
    )
    .addOption(new Option("--render", "print the resources as they were read; needs no server").conflicts("dryRun"))
  withComposeFlags(withRevisionFlags(withRecallFlags(withValueFlags(cast))))
    .option("--force", "replace the instances of services and functions even if nothing has changed")
    .option("--tag <name>", "name this cast in the log, and a release's revision for rollback")
    .option("--create-namespace", "create missing namespaces, as a cast always does")
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/cast.ts"), "cast"))

  withExamples(
    withProjectFlags(
      withValueFlags(
        program
          .command("lint")
          .description("Check cast files, runesets, Compose projects and runefiles; needs no server"),
      ),
    ),
    "lint app.yaml",
    "lint -r deploy/",
  )
    .argument("<paths...>", PATHS)
    .addOption(recursiveFlag())
    .option("--strict", "count warnings as errors")
    .option("-q, --quiet", "print only what is wrong")
    .option("--fix", "rename a cast file's unknown keys as its errors suggest, if that leaves it with none")
    .addOption(new Option("--format <format>", "how to print the findings").choices(["text", "json"]).default("text"))
    .action(lazily(() => import("./commands/lint.ts"), "lint"))
}

function addReadingCommands(program: Command): void {
  const get = remote(
    program,
    "get",
    "List resources, or show one",
    "get services -A",
    "get service web -o yaml",
    "get instances -w",
    "get services --field-selector status=Running --sort-by -scale --limit 5",
  )
    .argument("<kind>", `${KIND_LIST}, ingresses, netpolicy, network or events`)
    .argument("[name]", "one resource; KIND/NAME works too")
    .addOption(namespaceFlag())
    .addOption(new Option("-A, --all-namespaces", "list every namespace").conflicts("namespace"))
    .option("-l, --selector <labels>", "only those with these labels: key=value,key=value")
  withSelectionFlags(get)
    .option("--show-labels", "add a column of labels")
    .option("--service <name>", "only the instances of this service")
    .option("--all", "include ended instances")
    .option("-w, --watch", "keep printing those that change")
    .option("--no-headers", "leave out the table's headings")
    .addOption(atFlag().conflicts("watch"))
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
    .addOption(atFlag())
    .addOption(staleFlag())
    .action(lazily(() => import("./commands/describe.ts"), "describe"))

  remote(program, "status", "Sum up the cluster, its nodes and its services", "status", "status -w --since 1h")
    .addOption(namespaceFlag("only this namespace's services (default: all)"))
    .option("--detail", "add the instances, and the warnings of the last 15 minutes")
    .option("--since <index|time>", "the warnings since then, or a duration ago; implies --detail", point)
    .option("-w, --watch", "print it again whenever it changes")
    .addOption(staleFlag())
    .addOption(outputFlag())
    .action(lazily(() => import("./commands/status.ts"), "status"))
}

function addChangingCommands(program: Command): void {
  const serviceCommand = (name: "scale" | "stop" | "restart", description: string, ...examples: string[]): Command =>
    remote(program, name, description, ...examples)
      .argument("<service>", "its name")
      .addOption(namespaceFlag())
      .addOption(detachFlag())
      .option("--no-wait", "the same as --detach")
      .addOption(timeoutFlag())
      .action(lazily(() => import("./commands/scale.ts"), name))
  serviceCommand("scale", "Set how many instances a service has", "scale web 3", "scale web 20 --step 5 --interval 1m")
    .argument("<count>", "zero or more", wholeNumber)
    .addOption(new Option("--mode <mode>", "gradual goes in steps").choices(["immediate", "gradual"]))
    .option("--step <count>", "instances per step; implies gradual (default: 1)", wholeNumber)
    .option("--interval <duration>", "the least time between steps; implies gradual (default: 30s)", seconds)
    .option("--rollback-on-fail", "return to the present scale if new instances fail (default when gradual)")
    .option("--no-rollback-on-fail", "stay at the scale that was reached")
  serviceCommand("stop", "Scale a service to zero", "stop web")
  serviceCommand(
    "restart",
    "Replace a service's instances or one instance, or bring a stopped service back",
    "restart web",
    "restart instance/web-0-7k2qm",
  )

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
    .option("-f, --force", "do not ask or spare dependants; delete a namespace's contents; give up a node's instances")
    .option("-y, --yes", "do not ask")
    .option("--no-dependencies", "delete it even if services depend on it")
    .option("--grace-period <duration>", "how long instances have to stop, in place of their own times", seconds)
    .addOption(new Option("--now", "kill its instances at once").conflicts("gracePeriod"))
    .option("--ignore-not-found", "succeed if there is no such resource")
    .addOption(dryRunFlag())
    .addOption(detachFlag())
    .addOption(timeoutFlag())
    .action(lazily(() => import("./commands/delete.ts"), "remove"))
}

function addDependencyCommands(program: Command): void {
  const deps = withExamples(program.command("deps").description("Inspect what services depend on"), "deps graph")
  const command = (name: "validate" | "check" | "graph" | "dependents", description: string): Command =>
    remote(deps, name, description, `deps ${name} web`)
      .addOption(namespaceFlag())
      .addOption(staleFlag())
      .addOption(outputFlag())
      .action(lazily(() => import("./commands/deps.ts"), name))
  const SERVICE = "its name (default: every service of the namespace)"
  command("validate", "Check that every dependency exists, however indirect").argument("[service]", SERVICE)
  command("check", "Check that every direct dependency is met now").argument("[service]", SERVICE)
  command("graph", "Draw the dependencies as a tree")
    .argument("[service]", SERVICE)
    .addOption(new Option("--dot", "print them for Graphviz").conflicts("output"))
  command("dependents", "List the services that depend on something").argument("<target>", "NAME or KIND/NAME")
}
