import type { Command } from "commander"
import { detachFlag, lazily, namespaceFlag, outputFlag, remote, timeoutFlag, withExamples } from "./flags.ts"
import { showing, withListFlags } from "./secret-menu.ts"

const load = (): Promise<typeof import("./commands/volumes.ts")> => import("./commands/volumes.ts")

const waiting = (command: Command): Command => command.addOption(detachFlag()).addOption(timeoutFlag())

type Add = (usage: string, description: string, example: string) => Command

/** A group with `list`, `get` and `delete`. It gives the way to add more. */
function addGroup(program: Command, kind: string, alias: string, description: string, sample: string): Add {
  const isNamespaced = kind !== "storageclass"
  const group = withExamples(program.command(kind).alias(alias).description(description), `${kind} list`)
  const add: Add = (usage, about, example) => {
    const command = remote(group, usage, about, `${kind} ${example}`)
    return isNamespaced ? command.addOption(namespaceFlag()) : command
  }
  const list = withListFlags(add("list", "List them", "list"))
    .alias("ls")
    .action(showing(kind))
  if (isNamespaced) list.option("-A, --all-namespaces", "in every namespace")
  withListFlags(add("get <name>", "Show one", `get ${sample} -o yaml`)).action(showing(kind))
  waiting(add("delete <name>", "Delete one", `delete ${sample} --yes`))
    .option("--force", "ask nothing")
    .option("-y, --yes", "ask nothing")
    .action(async (name: string, _, command: Command) =>
      (await import("./commands/delete.ts")).remove(kind, name, command.optsWithGlobals()),
    )
  return add
}

export function addVolumeCommands(program: Command): void {
  const volume = addGroup(program, "volume", "vol", "Manage volumes", "data-db-0")
  volume("usage", "Measure how much of each volume is used", "usage -o json")
    .option("-A, --all-namespaces", "in every namespace")
    .addOption(outputFlag())
    .action(lazily(load, "usage"))
  waiting(
    volume("move <name> [node]", "Move a volume to another node; its instance follows", "move data-db-0 --to beta"),
  )
    .option("--to <node>", "the node (default: the emptiest that suits)")
    .option("--cancel", "call off its move")
    .action(lazily(load, "move"))
  const about = "Make a volume from a snapshot, or put a snapshot's data in place of a volume's"
  waiting(volume("restore <name>", about, "restore data-db-0 --from-snapshot nightly"))
    .requiredOption("--from-snapshot <name>", "the snapshot")
    .option("--storage-class <name>", "the class of a new volume (default: that of the snapshot's)")
    .action(lazily(load, "restore"))
  volume("detach <name>", "Keep a claim template's volume from going with its service", "detach data-db-2").action(
    lazily(load, "detach"),
  )
  volume("retry-provision <name>", "Try again now to make a volume that has failed", "retry-provision media").action(
    lazily(load, "retry"),
  )

  const snapshot = addGroup(program, "snapshot", "snap", "Manage snapshots of volumes", "nightly")
  waiting(
    snapshot(
      "create <volume>",
      "Copy a volume to the servers, pausing its writers",
      "create data-db-0 --name before-upgrade",
    ),
  )
    .option("--name <name>", "the snapshot's name (default: the volume's, and the time)")
    .action(lazily(load, "createSnapshot"))
  waiting(snapshot("restore <name>", "Make a new volume from a snapshot", "restore nightly --as data-copy"))
    .requiredOption("--as <volume>", "the new volume's name")
    .option("--storage-class <name>", "its class (default: that of the snapshot's volume)")
    .action(lazily(load, "restoreAs"))

  const storageClass = addGroup(program, "storageclass", "sc", "Manage storage classes", "nfs")
  storageClass("create", "Create or update the classes in a file", "create -f nfs.yaml")
    .requiredOption("-f, --file <path>", "a cast file that holds only storage classes")
    .action(lazily(load, "createClasses"))
  storageClass("set-default <name>", "Make a class the one for volumes that name none", "set-default nfs").action(
    lazily(load, "setDefaultClass"),
  )
}
