import { type Command, Option } from "commander"
import { detachFlag, duration, lazily, outputFlag, remote, timeoutFlag, withExamples } from "./flags.ts"
import { addPlacementCommands } from "./placement-menu.ts"

const load = (): Promise<typeof import("./commands/cluster.ts")> => import("./commands/cluster.ts")

export function addClusterCommands(program: Command, cluster: Command): void {
  remote(cluster, "status", "Show the servers and their leader; needs no quorum", "cluster status -o json")
    .addOption(outputFlag())
    .action(lazily(load, "status"))

  remote(
    cluster,
    "token",
    "Print a token with which a node can join",
    "cluster token --role agent --ttl 1h > join.token",
  )
    .addOption(new Option("--role <role>", "what it may join as").choices(["server", "agent"]).makeOptionMandatory())
    .option("--ttl <duration>", "how long it is valid", duration)
    .action(lazily(load, "token"))

  remote(
    cluster,
    "revoke <name>",
    "Revoke a join token; `rune get jointokens` lists them",
    "cluster revoke 3f2a9c1d07be",
  ).action(lazily(load, "revoke"))

  const node = withExamples(program.command("node").description("Manage nodes"), "node drain gamma")
  addPlacementCommands(program, node)
  for (const parent of [cluster, node])
    remote(parent, "remove <name>", "Move a node's instances away, and remove it", `${parent.name()} remove gamma`)
      .option("--force", "vouch that its instances have stopped, and give them up at once")
      .addOption(detachFlag())
      .addOption(timeoutFlag())
      .action(lazily(load, "remove"))

  remote(cluster, "demote <name>", "Take a server's vote away", "cluster demote gamma")
    .addOption(timeoutFlag())
    .action(lazily(load, "demote"))

  remote(cluster, "promote <name>", "Let a demoted server vote again", "cluster promote gamma").action(
    lazily(load, "promote"),
  )

  remote(cluster, "transfer [name]", "Hand leadership to another voter", "cluster transfer beta").action(
    lazily(load, "transfer"),
  )

  remote(
    cluster,
    "confirm",
    "After a restore or recovery, vouch that the old servers are gone",
    "cluster confirm",
  ).action(lazily(load, "confirm"))

  const upgrade = cluster.command("upgrade").description("Finish a rolling upgrade")
  remote(
    withExamples(upgrade, "cluster upgrade finalize"),
    "finalize",
    "Move to the newest format once every node runs one version; there is no way back",
    "cluster upgrade finalize",
  ).action(lazily(load, "finalize"))

  remote(cluster, "backup <file>", "Save the cluster's state and history", "cluster backup runelog.backup").action(
    lazily(load, "backup"),
  )

  const key = withExamples(cluster.command("key").description("Manage the cluster key"), "cluster key export")
  remote(
    key,
    "export",
    "Print the cluster key, which a restore needs; this is logged",
    "cluster key export > cluster.key",
  ).action(lazily(load, "exportKey"))
  remote(key, "rotate", "Replace the cluster key; this is logged", "cluster key rotate")
    .addOption(new Option("--key-file <file>", "the new key (default: a generated one)").conflicts("passphraseFile"))
    .option("--passphrase-file <file>", "a passphrase to derive it from")
    .action(lazily(() => import("./commands/cluster-key.ts"), "rotate"))
}
