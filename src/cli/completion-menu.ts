import { Argument, type Command } from "commander"
import { lazily, withExamples } from "./flags.ts"

const load = (): Promise<typeof import("./commands/completion.ts")> => import("./commands/completion.ts")

export function addCompletionCommands(program: Command): void {
  withExamples(
    program.command("completion").description("Print the script with which a shell completes rune's commands"),
    "completion bash > ~/.local/share/bash-completion/completions/rune",
    "completion zsh > /usr/local/share/zsh/site-functions/_rune",
    "completion fish > ~/.config/fish/completions/rune.fish",
  )
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(lazily(load, "printScript"))

  withExamples(
    program.command("__complete <words...>", { hidden: true }).description("List what the last word may become"),
    "__complete -- cluster up",
  ).action(async (words: string[]) => (await load()).complete(program, words))
}
