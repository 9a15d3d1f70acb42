import { isIP } from "node:net"
import { resolve } from "node:path"
import { Argument, type Command, InvalidArgumentError, Option } from "commander"
import { parseBytes } from "../../domain/core/quantity.ts"
import { ENDPOINT_RULE, parseEndpoint } from "../contract/address.ts"
import type { Endpoint } from "../node/options.ts"
import { duration, lazily, outputFlag, remote, withExamples } from "./flags.ts"

const loadRun = (): Promise<typeof import("./commands/node.ts")> => import("./commands/node.ts")
const loadRepair = (): Promise<typeof import("./commands/repair.ts")> => import("./commands/repair.ts")

function endpoint(text: string): Endpoint {
  const parsed = parseEndpoint(text)
  if (!parsed) throw new InvalidArgumentError(`It ${ENDPOINT_RULE}.`)
  return parsed
}

function address(text: string): string {
  if (!isIP(text) || text === "0.0.0.0" || text === "::")
    throw new InvalidArgumentError("It must be one IP address of this host.")
  return text
}

function directory(text: string): string {
  if (text === "") throw new InvalidArgumentError("It must not be empty.")
  return resolve(text)
}

const repeated =
  <Value>(parse: (text: string) => Value) =>
  (text: string, earlier: readonly Value[] = []): Value[] => [...earlier, parse(text)]

const dataDirFlag = (): Option => new Option("--data-dir <dir>", "where the node keeps its data").argParser(directory)
const runefileFlag = (): Option => new Option("--config <runefile>", "settings in YAML or TOML; a flag wins over them")
const advertiseFlag = (): Option =>
  new Option("--advertise <ip>", "the address that other nodes reach it at (default: its sole private one)").argParser(
    address,
  )
const apiFlag = (description: string): Option =>
  new Option("--api <host:port>", description).argParser(repeated(endpoint))
const cidrFlag = (): Option =>
  new Option("--service-cidr <cidr>", "the range of service VIPs, set when founding (default: 10.96.0.0/16)")

const instanceCidrFlag = (): Option =>
  new Option("--instance-cidr <cidr>", "the range of instance addresses, set when founding (default: 10.112.0.0/12)")
const networkFlag = (): Option =>
  new Option("--network <mode>", "how instances are reached (default: kernel as root on Linux, off loopback)").choices([
    "kernel",
    "local",
  ])

const keyFileFlag = (): Option =>
  new Option(
    "--cluster-key-file <file>",
    "the cluster key, to keep it out of the data directory (default: $RUNE_MASTER_KEY)",
  )
const passphraseFlag = (): Option =>
  new Option("--cluster-passphrase-file <file>", "a passphrase to derive the cluster key from").conflicts(
    "clusterKeyFile",
  )

const MIN_HISTORY_BYTES = 64 * 1024

function historySize(text: string): number {
  const bytes = parseBytes(text) ?? 0
  if (bytes < MIN_HISTORY_BYTES) throw new InvalidArgumentError("It must be a size of 64Ki or more, such as 10Gi.")
  return bytes
}

const historyAgeFlag = (): Option =>
  new Option("--history-max-age <duration>", "how long history is kept (default: 400d)").argParser(duration)
const historySizeFlag = (): Option =>
  new Option("--history-max-size <size>", "how much history is kept (default: 10Gi)").argParser(historySize)

const local = (parent: Command, usage: string, description: string, ...examples: string[]): Command =>
  withExamples(parent.command(usage).description(description), ...examples)

const clusterNode = (command: Command): Command =>
  command
    .addOption(dataDirFlag())
    .addOption(runefileFlag())
    .option("--name <name>", "the node's name (default: the host's)")
    .addOption(advertiseFlag())
    .option("--join-token-file <file>", "a file with the output of `rune cluster token`")
    .addOption(networkFlag())
    .option("--allow-public-overlay", "run the unencrypted overlay on a public address")
    .option("--label <key=value>", "a label of the node; repeatable", repeated(String))

export function addNodeCommands(program: Command, cluster: Command, admin: Command): void {
  local(program, "dev [files...]", "Run a one-node cluster on this machine, and cast the files", "dev", "dev app.yaml")
    .addOption(dataDirFlag())
    .addOption(runefileFlag())
    .addOption(apiFlag("where the API listens (default: 127.0.0.1:7861)"))
    .addOption(cidrFlag())
    .addOption(instanceCidrFlag())
    .addOption(keyFileFlag())
    .addOption(passphraseFlag())
    .addOption(historyAgeFlag())
    .addOption(historySizeFlag())
    .option(
      "--http <host:port>",
      "where ingress listens (default: 127.0.0.1:8080, once something is exposed)",
      endpoint,
    )
    .action(lazily(loadRun, "dev"))

  const serverExamples = [
    "server --data-dir /var/lib/runelog",
    "server --data-dir /var/lib/runelog --join-token-file join.token",
  ]
  const server = clusterNode(
    local(program, "server", "Found, join or resume a cluster as a voter and a worker", ...serverExamples),
  )
    .addOption(apiFlag("a further listener for the API; repeatable"))
    .option("--api-name <name>", "a further name in the API's certificate; repeatable", repeated(String))
    .addOption(cidrFlag())
    .addOption(instanceCidrFlag())
    .addOption(keyFileFlag())
    .addOption(passphraseFlag())
    .addOption(historyAgeFlag())
    .addOption(historySizeFlag())
    .option("--certificate-lifetime <duration>", "of the certificates that it issues (default: 90d)", duration)
    .action(lazily(loadRun, "server"))

  const agentExample = "agent --data-dir /var/lib/runelog --join-token-file join.token"
  const agent = clusterNode(local(program, "agent", "Join or resume a cluster as a worker", agentExample)).action(
    lazily(loadRun, "agent"),
  )

  local(
    program,
    "install-service",
    "Write a systemd unit that runs a node, and leaves its workloads running when it restarts",
    "install-service server --advertise 10.0.0.1",
    "install-service --print agent --join-token-file join.token",
  )
    .addArgument(new Argument("<role>").choices(["server", "agent"]))
    .argument("[flags...]", "the flags of that command (default: --data-dir /var/lib/runelog)")
    .option("--unit <file>", "where to write it", "/etc/systemd/system/runelog.service")
    .option("--force", "replace a unit that differs")
    .addOption(new Option("--print", "print it, and write nothing").conflicts(["unit", "force"]))
    .passThroughOptions()
    .action(async (role: string, flags: string[], options) => {
      const { installService } = await import("./commands/install-service.ts")
      await installService(role === "server" ? server : agent, flags, options)
    })

  remote(
    program,
    "doctor",
    "Check this host, the cluster and the ports between its nodes",
    "doctor",
    "doctor --data-dir /var/lib/runelog",
  )
    .addOption(dataDirFlag())
    .addOption(outputFlag())
    .action(lazily(loadRepair, "doctor"))

  local(
    cluster,
    "restore <file>",
    "Build a new first server from a backup",
    "cluster restore monday.backup --data-dir /var/lib/runelog --key-file cluster.key",
  )
    .addOption(dataDirFlag().makeOptionMandatory())
    .option("--key-file <file>", "the output of `rune cluster key export` (default: $RUNE_MASTER_KEY)")
    .addOption(new Option("--passphrase-file <file>", "the passphrase that the key comes from").conflicts("keyFile"))
    .option("--name <name>", "the server's name; an old server's name takes over its workloads")
    .addOption(advertiseFlag())
    .action(lazily(loadRepair, "restore"))

  local(
    cluster,
    "recover",
    "Make one stopped survivor the only server, and shut the others out",
    "cluster recover --data-dir /var/lib/runelog --advertise 10.0.0.9",
  )
    .addOption(dataDirFlag().makeOptionMandatory())
    .addOption(advertiseFlag())
    .action(lazily(loadRepair, "recover"))

  local(
    cluster,
    "rejoin",
    "Give up a stopped server's damaged log, to fetch it again from the others",
    "cluster rejoin --data-dir /var/lib/runelog",
  )
    .addOption(dataDirFlag().makeOptionMandatory())
    .action(lazily(loadRepair, "rejoin"))

  local(
    admin,
    "recover-token",
    "Print a new admin credential, as the owner of a running server's data",
    "admin recover-token --data-dir /var/lib/runelog",
  )
    .addOption(dataDirFlag().makeOptionMandatory())
    .action(lazily(loadRepair, "recoverToken"))
}
