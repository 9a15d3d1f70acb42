import type { Command } from "commander"
import {
  collect,
  detachFlag,
  dryRunFlag,
  lazily,
  namespaceFlag,
  outputFlag,
  releaseName,
  remote,
  timeoutFlag,
  wholeNumber,
  withExamples,
} from "./flags.ts"
import { withPruningFlags, withRevisionFlags } from "./release-menu.ts"

const load = (): Promise<typeof import("./commands/app.ts")> => import("./commands/app.ts")

const withOrderFlags = (command: Command): Command =>
  withRevisionFlags(command)
    .option("--version <version>", "a version of the spec, or a range (default: the newest)")
    .option("-f, --values <file>", "values in YAML, JSON or TOML; a later file wins", collect)
    .option("--set <name=text>", "one value, which wins over files", collect)
    .option("--set-file <name=file>", "one value, from a file", collect)
    .option("--bind <spec=app>", "the app that meets a dependency (default: the only one that can)", collect)
    .option("--replicas <count>", "from 1 to 128", wholeNumber)
    .option("--cpu <cores>", "for each replica, within the spec's range")
    .option("--memory <size>", "for each replica, within the spec's range")
    .option("--volume <size>", "for each replica, within the spec's range")
    .addOption(outputFlag())

export function addAppCommands(program: Command): void {
  const app = program.command("app").description("Publish app specs, and install apps by answering their questions")
  withExamples(app, "app publish app-spec.toml", "app install wiki", "app list")
  const verb = (usage: string, description: string, ...examples: string[]): Command =>
    remote(app, usage, description, ...examples.map((example) => `app ${example}`)).addOption(namespaceFlag())

  remote(app, "publish <files...>", "Put app specs in the catalogue", "app publish app-spec.toml")
    .addOption(dryRunFlag())
    .action(lazily(load, "publish"))

  verb("list", "List the installed apps and the catalogue", "list", "list --catalogue -o json")
    .alias("ls")
    .option("--catalogue", "only the catalogue")
    .option("-A, --all-namespaces", "in every namespace")
    .option("--all", "destroyed ones too")
    .addOption(outputFlag())
    .action(lazily(load, "list"))

  withOrderFlags(verb("install <spec>", "Install an app", "install wiki", "install wiki --name docs --set title=Docs"))
    .option("--name <name>", "of the app and its service (default: the spec's)", releaseName)
    .action(lazily(load, "install"))

  withOrderFlags(verb("upgrade <name>", "Change an app's version, values or sizes", "upgrade wiki --memory 1Gi"))
    .option("--unset <name>", "forget a value, so that it is generated again or takes its default", collect)
    .action(lazily(load, "upgrade"))

  verb("values <name>", "Print an app's values, generated ones too; this is logged", "values wiki")
    .addOption(outputFlag(["json", "yaml"]).default("yaml"))
    .action(lazily(load, "values"))

  const actions = {
    start: "Start a stopped app",
    stop: "Stop an app's replicas, and keep its data",
    restart: "Replace an app's replicas",
  }
  for (const [action, description] of Object.entries(actions))
    verb(`${action} <name>`, description, `${action} wiki`)
      .addOption(detachFlag())
      .addOption(timeoutFlag())
      .action(lazily(load, action as keyof typeof actions))

  withPruningFlags(verb("destroy <name>", "Remove an app that no other uses, but for its data", "destroy wiki --yes"))
    .alias("uninstall")
    .option("--force", "the same as --yes")
    .action(lazily(load, "destroy"))
}
