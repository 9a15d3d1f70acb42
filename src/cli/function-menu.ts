import { type Command, Option } from "commander"
import { duration, lazily, namespaceFlag, outputFlag, remote, withExamples } from "./flags.ts"
import { showing, withListFlags } from "./secret-menu.ts"

const load = (): Promise<typeof import("./commands/functions.ts")> => import("./commands/functions.ts")

export function addFunctionCommands(program: Command): void {
  const group = program.command("function").alias("fn").description("Invoke functions, and read their results")
  withExamples(group, `function invoke greet --payload '{"name": "Ada"}'`)
  const add = (usage: string, description: string, ...examples: string[]): Command =>
    remote(group, usage, description, ...examples.map((example) => `function ${example}`)).addOption(namespaceFlag())

  add(
    "invoke <name>",
    "Run a function, and print its output",
    `invoke greet -p '{"name": "Ada"}'`,
    "invoke resize --payload-file - --async",
  )
    .addOption(
      new Option("-p, --payload <json>", "the payload, which other users of this host can see").conflicts(
        "payloadFile",
      ),
    )
    .option("--payload-file <file>", "read the payload from a file, or with - from standard input")
    .option("--timeout <duration>", "a shorter timeout than the function's own", duration)
    .option("--async", "print the run's name at once, rather than waiting for its end")
    .addOption(outputFlag())
    .action(lazily(load, "invoke"))
  add("result <run>", "Print a run's output and log", "result greet-42 --wait")
    .option("--wait", "wait for it to end")
    .addOption(outputFlag())
    .action(lazily(load, "result"))
  add("runs <name>", "List the runs of a function that are kept", "runs greet")
    .addOption(outputFlag())
    .action(lazily(load, "runs"))
  withListFlags(add("list", "List functions", "list -A"))
    .option("-A, --all-namespaces", "in every namespace")
    .action(showing("functions"))
}
