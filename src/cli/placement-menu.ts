import type { Command } from "commander"
import { detachFlag, dryRunFlag, lazily, outputFlag, remote, timeoutFlag, wholeNumber } from "./flags.ts"

const load = (): Promise<typeof import("./commands/placement.ts")> => import("./commands/placement.ts")

export function addPlacementCommands(program: Command, node: Command): void {
  remote(node, "cordon <name>", "Place no new instances on a node", "node cordon gamma").action(lazily(load, "cordon"))

  remote(node, "uncordon <name>", "End a cordon or a drain", "node uncordon gamma").action(lazily(load, "uncordon"))

  remote(node, "drain <name>", "Move a node's instances away, and wait until it is empty", "node drain gamma")
    .option("--move-volumes", "move its local volumes too, which stops each of their instances for the copy")
    .addOption(detachFlag())
    .addOption(timeoutFlag())
    .action(lazily(load, "drain"))

  remote(node, "label <name>", "Set or remove a node's labels", "node label gamma disk=nvme zone-")
    .argument("<labels...>", "KEY=VALUE sets one, and KEY- removes one")
    .action(lazily(load, "label"))

  remote(program, "rebalance", "Move instances from the fullest nodes to the emptiest", "rebalance --dry-run")
    .option("--max-moves <count>", "how many instances may move (default: 10)", wholeNumber)
    .addOption(dryRunFlag())
    .addOption(detachFlag())
    .addOption(timeoutFlag())
    .addOption(outputFlag())
    .action(lazily(load, "rebalance"))
}
