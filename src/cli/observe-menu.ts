import type { Command } from "commander"
import { lazily, remote, withExamples } from "./flags.ts"

export function addObserveCommands(program: Command): void {
  remote(program, "ui", "Print a link that signs a browser in to the dashboard", "ui", "ui --context prod").action(
    lazily(() => import("./commands/ui.ts"), "ui"),
  )
  const channel = program.command("channel").description("Work with the channels that alerts are sent to")
  remote(withExamples(channel, "channel test ops"), "test", "Send a sample notice to a channel", "channel test ops")
    .argument("<name>", "the channel")
    .action(lazily(() => import("./commands/channel.ts"), "test"))
}
