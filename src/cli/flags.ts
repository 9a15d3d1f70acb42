import { type Command, InvalidArgumentError, Option } from "commander"
import { parseDuration } from "../../domain/core/duration.ts"
import type { Format } from "./output.ts"

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number, zero or more.")
  return Number(text)
}

export const collect = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value]

export function duration(text: string): number {
  const milliseconds = parseDuration(text)
  if (!milliseconds) throw new InvalidArgumentError("It must be a duration, such as 90s, 5m, 1h30m or 7d.")
  return milliseconds
}

/** An empty one is usually an unset variable, and must not fall back to another namespace. */
export function namespaceName(text: string): string {
  if (!/^[a-z0-9]+(-[a-z0-9]+)*$/.test(text))
    throw new InvalidArgumentError("A namespace's name has lower-case letters, digits and single hyphens.")
  return text
}

export function releaseName(text: string): string {
  if (!/^(?=.{1,63}$)[a-z0-9]+(-[a-z0-9]+)*$/.test(text))
    throw new InvalidArgumentError("A release's name has up to 63 lower-case letters, digits and single hyphens.")
  return text
}

export const namespaceFlag = (description = "the namespace (default: the context's)"): Option =>
  new Option("-n, --namespace <name>", description).argParser(namespaceName)

export const outputFlag = (formats: readonly Format[] = ["table", "json", "yaml"]): Option =>
  new Option("-o, --output <format>", "how to print the result").choices(formats).default("table")

export const staleFlag = (): Option => new Option("--stale", "answer from one server's own state, without quorum")

export const timeoutFlag = (otherwise = "15m"): Option =>
  new Option("--timeout <duration>", `how long to wait (default: ${otherwise})`).argParser(duration)

export const detachFlag = (): Option => new Option("-d, --detach", "return once the change is accepted")

export const dryRunFlag = (): Option => new Option("--dry-run", "show what would change, and change nothing")

export const withConnectionFlags = (command: Command): Command =>
  command
    .optionsGroup("Connection:")
    .option("--config <file>", "the client config (default: $RUNE_CLI_CONFIG, then ~/.rune/config.yaml)")
    .option("--context <name>", "a context of the config, in place of its current one")
    .option("--api-server <url>", "the server to call, in place of the config's")
    .optionsGroup("Options:")

export const withExamples = (command: Command, ...examples: readonly string[]): Command =>
  command.addHelpText("after", `\nExamples:\n${examples.map((example) => `  rune ${example}`).join("\n")}`)

/** A command that calls a cluster. */
export const remote = (parent: Command, usage: string, description: string, ...examples: string[]): Command =>
  withExamples(withConnectionFlags(parent.command(usage).description(description)), ...examples)

/** Loads a command's code only when it runs. It is called with the arguments, then the options. */
export const lazily =
  <Name extends string>(
    load: () => Promise<Record<NoInfer<Name>, (...values: never[]) => Promise<void>>>,
    name: Name,
  ) =>
  async (...values: unknown[]): Promise<void> => {
    const command = values.at(-1) as Command
    const run = (await load())[name] as (...values: unknown[]) => Promise<void>
    await run(...command.processedArgs, command.optsWithGlobals())
  }
