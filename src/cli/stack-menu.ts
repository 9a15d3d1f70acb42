import { type Command, Option } from "commander"
import {
  detachFlag,
  lazily,
  namespaceFlag,
  outputFlag,
  remote,
  timeoutFlag,
  wholeNumber,
  withExamples,
} from "./flags.ts"

const load = (): Promise<typeof import("./commands/stack.ts")> => import("./commands/stack.ts")

export function addStackCommands(program: Command): void {
  const stack = program.command("stack").description("Plan, approve, inspect and roll back OpenTofu stacks")
  withExamples(stack, "stack status dns", "stack approve dns", "get stacks")
  const verb = (name: string, description: string, ...flags: string[]): Command =>
    remote(stack, `${name} <name>`, description, [`stack ${name} dns`, ...flags].join(" "))
      .addOption(namespaceFlag())
      .addOption(outputFlag())
  const waiting = (command: Command): Command => command.addOption(timeoutFlag()).addOption(detachFlag())
  const runFlag = (): Option => new Option("--run <number>", "only if the plan is that run's").argParser(wholeNumber)

  verb("status", "Show how a stack stands, its held plan and its resources")
    .option("--reveal", "add what providers said of the last failure, which may hold secrets")
    .action(lazily(load, "status"))
  verb("history", "List a stack's last runs").action(lazily(load, "history"))
  waiting(verb("plan", "Plan a stack now, and hold the plan for approval"))
    .option("--repin", "choose the providers anew, and pin their present hashes")
    .action(lazily(load, "plan"))
  waiting(verb("approve", "Apply the plan that a stack holds")).addOption(runFlag()).action(lazily(load, "approve"))
  verb("discard", "Drop the plan that a stack holds").addOption(runFlag()).action(lazily(load, "discard"))
  verb("drift", "Show what differs from what was applied, and change nothing")
    .option("--exit-code", "exit with 1 if anything differs")
    .addOption(timeoutFlag())
    .action(lazily(load, "drift"))
  waiting(verb("rollback", "Return to an earlier configuration, through a new plan", "--to 3"))
    .option("--to <run>", "the run that applied it (default: the last that differs)", wholeNumber)
    .option("--with-state", "also put that checkpoint's state in place of a damaged one")
    .action(lazily(load, "rollback"))
  waiting(verb("resolve", "Settle an apply of unknown outcome, and plan what is left to do"))
    .option("--force", "give up the state that its node has not handed in")
    .action(lazily(load, "resolve"))
  waiting(verb("destroy", "Destroy what a stack has created, and keep the stack", "--yes"))
    .option("-y, --yes", "approve the plan without asking")
    .action(lazily(load, "destroy"))
  remote(stack, "forget <name>", "Delete a stack and its state, and leave its resources", "stack forget dns --yes")
    .addOption(namespaceFlag())
    .option("-y, --yes", "do not ask")
    .action(lazily(load, "forget"))

  const exporting = program.command("export").description("Render a release to run without Runelog")
  withExamples(exporting, "export opentofu shop")
  remote(
    exporting,
    "opentofu <release>",
    "Render a release as an OpenTofu root for one Docker host",
    "export opentofu shop --out shop-root",
    "export opentofu shop --form native --omit health",
  )
    .addOption(namespaceFlag())
    .addOption(
      new Option("--form <form>", "a wrapper around Compose, or the Docker provider's resources")
        .choices(["compose", "native"])
        .default("compose"),
    )
    .option("--out <dir>", "where to write it (default: RELEASE-opentofu)")
    .option(
      "--omit <names>",
      "settings and kinds to leave out, with commas between",
      (text, earlier: string[] = []) => [...earlier, ...text.split(",")],
    )
    .action(lazily(() => import("./commands/export.ts"), "exportOpentofu"))
}
