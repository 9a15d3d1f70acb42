import { Argument, type Command, Option } from "commander"
import { withComposeFlags } from "./compose-menu.ts"
import {
  collect,
  detachFlag,
  dryRunFlag,
  lazily,
  namespaceFlag,
  outputFlag,
  remote,
  timeoutFlag,
  wholeNumber,
  withExamples,
} from "./flags.ts"

const load = (): Promise<typeof import("./commands/release.ts")> => import("./commands/release.ts")

const numberOrTag = (text: string): number | string => (/^\d+$/.test(text) ? wholeNumber(text) : text)

export const withValueFlags = (command: Command): Command =>
  command
    .option("-f, --values <file>", "values for the templates; a later file wins", collect)
    .option("--set <name=text>", "one value, which wins over files", collect)

export const withRecallFlags = (command: Command): Command =>
  command
    .addOption(
      new Option("--reuse-values", "keep the values that the last revision was given").conflicts("resetValues"),
    )
    .option("--reset-values", "drop the values that the last revision was given and this cast omits")

export const withPruningFlags = (command: Command): Command =>
  command
    .option("-y, --yes", "do not ask")
    .addOption(new Option("--delete-data", "prune even what holds data, such as a volume").conflicts("keepVolumes"))
    .addOption(dryRunFlag())
    .addOption(detachFlag())
    .addOption(timeoutFlag())

/** The flags of every command that makes a revision. */
export const withRevisionFlags = (command: Command): Command =>
  withPruningFlags(command)
    .option("--adopt", "take over resources that belong to another release, or to none")
    .option("--atomic", "if the revision fails, go back to the last that was deployed")

export function addReleaseCommands(program: Command): void {
  const release = withExamples(
    program.command("release").description("Inspect, roll back and uninstall releases"),
    "release list",
    "release rollback shop",
  )
  const verb = (usage: string, description: string, ...examples: string[]): Command =>
    remote(release, usage, description, ...examples.map((example) => `release ${example}`)).addOption(namespaceFlag())

  verb("list", "List releases", "list", "list -A --all")
    .alias("ls")
    .option("-A, --all-namespaces", "in every namespace")
    .option("--all", "uninstalled ones too")
    .addOption(outputFlag())
    .action(lazily(load, "list"))

  verb("status <name>", "Show a release, what it owns, and what has drifted", "status shop")
    .alias("get")
    .addOption(outputFlag())
    .action(lazily(load, "status"))

  verb("history <name>", "List a release's revisions", "history shop")
    .addOption(outputFlag())
    .action(lazily(load, "history"))

  const diff = verb(
    "diff <name> [paths...]",
    "Show a release's drift, how two revisions differ, or what casting a source would change",
    "diff shop",
    "diff shop --from 2 --to 3",
    "diff shop ./shop --reuse-values",
  )
  withComposeFlags(withRecallFlags(withValueFlags(diff)))
    .option("--from <revision>", "compare this revision, not what is there now", wholeNumber)
    .option("--to <revision>", "compare with this revision (default: the latest)", wholeNumber)
    .addOption(outputFlag())
    .action(lazily(load, "diff"))

  verb("values <name>", "Print the values that a revision was given; this is logged", "values shop")
    .option("--revision <revision>", "(default: the latest)", wholeNumber)
    .addOption(outputFlag(["json", "yaml"]).default("yaml"))
    .action(lazily(load, "values"))

  withRevisionFlags(verb("rollback <name>", "Make a stored revision again", "rollback shop", "rollback shop --to 3"))
    .argument("[revision]", "the same as --to", numberOrTag)
    .option("--to <revision>", "its number or tag (default: the last that was deployed before the latest)", numberOrTag)
    .addOption(outputFlag())
    .action(lazily(load, "rollback"))

  withPruningFlags(verb("uninstall <name>", "Delete what a release owns, but for its data", "uninstall shop --yes"))
    .alias("delete")
    .option("--keep-volumes", "keep volumes with data, as an uninstall does by default")
    .option("--purge", "forget the release and its history too")
    .action(lazily(load, "uninstall"))

  withExamples(program.command("pack").description("Make an archive of a runeset"), "pack ./shop --sha256")
    .argument("[directory]", "the runeset", ".")
    .option("-o, --output <file>", "(default: NAME-VERSION.runeset.tgz)")
    .option("--sha256", "write its checksum beside it")
    .action(lazily(() => import("./commands/pack.ts"), "pack"))

  withExamples(
    program.command("schema").description("Print the JSON Schema of a kind of file, for editors"),
    "schema > cast.json",
    "schema --dir .schemas",
  )
    .addArgument(new Argument("[file]", "the kind of file (default: cast)").choices(["cast", "runefile", "runeset"]))
    .option("--dir <directory>", "write it there as FILE.json, or without a file all three")
    .action(lazily(() => import("./commands/schema.ts"), "schema"))
}
