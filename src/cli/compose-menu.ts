import { type Command, InvalidArgumentError, Option } from "commander"
import { collect, lazily, namespaceFlag, outputFlag, releaseName, withExamples } from "./flags.ts"

function registryName(text: string): string {
  if (!/^[a-z0-9][a-z0-9.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*\/?$/.test(text))
    throw new InvalidArgumentError("It must be a registry and perhaps a path in it, such as registry.example.com/team.")
  return text
}

export const withProjectFlags = (command: Command): Command =>
  command
    .option("--profile <name>", "activate a Compose profile, or * for all", collect)
    .option("--env-file <file>", "a Compose project's variables, in place of its .env", collect)

export const withComposeFlags = (command: Command): Command =>
  withProjectFlags(command)
    .option("--registry <host[/path]>", "where to push the images that a Compose project builds", registryName)
    .addOption(
      new Option(
        "--binds <how>",
        "mount a Compose project's relative paths in place, or upload them (default: in place if the cluster is on this machine)",
      ).choices(["host", "upload"]),
    )

export function addImportCommands(program: Command): void {
  const examples = ["import compose compose.yaml > app.yaml", "import compose . --profile debug -o json"]
  const importer = withExamples(
    program.command("import").description("Print the cast file for another tool's files"),
    ...examples,
  )
  withProjectFlags(withExamples(importer.command("compose"), ...examples))
    .description("Print the cast file that a Compose project comes to; needs no server")
    .argument("[paths...]", "a Compose file and its overrides, - for standard input, or a directory", ["."])
    .addOption(namespaceFlag("put every resource in this namespace (default: the file names none)"))
    .option("--release <name>", "the project's name (default: its name key, or its directory's)", releaseName)
    .option("--set <name=text>", "one variable, which wins over the environment", collect)
    .addOption(outputFlag(["yaml", "json"]).default("yaml"))
    .action(lazily(() => import("./commands/import.ts"), "importCompose"))
}
