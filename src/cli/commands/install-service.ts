import { readFile } from "node:fs/promises"
import { basename, delimiter, isAbsolute, resolve } from "node:path"
import type { Command } from "commander"
import { writeAtomically } from "../../contract/atomic-write.ts"
import { messageOf } from "../../contract/thrown.ts"
import { EXIT, Failure, misuse } from "../failure.ts"
import { note, print } from "../output.ts"
import { checkedFlags } from "./node.ts"

const DEFAULT_DATA_DIR = "/var/lib/runelog"
const ENVIRONMENT_FILE = "/etc/default/runelog"

interface Options {
  readonly unit: string
  readonly force?: boolean
  readonly print?: boolean
}

/** systemd reads `%` in any value, and C's escapes between quotes. */
const literal = (text: string): string => text.replaceAll("%", "%%")
const quoted = (text: string): string => literal(/^[\w@%+=:,./-]+$/.test(text) ? text : JSON.stringify(text))

/** The node's flags, checked as the node would, with each path made absolute. */
function argumentsOf(node: Command, flags: readonly string[]): string[] {
  const { operands, unknown } = node.parseOptions([...flags])
  const [stray] = [...operands, ...unknown]
  if (stray !== undefined)
    throw misuse(`\`rune ${node.name()}\` does not take ${stray}. Flags of install-service go before "${node.name()}".`)
  const options = node.opts()
  checkedFlags(options)
  const takesPath = (word = ""): boolean =>
    node.options.some(({ long, flags }) => long === word && /(dir|file)>$/.test(flags))
  const words = flags.flatMap((word) => (word.startsWith("--") ? word.split(/=(.*)/s, 2) : word))
  const resolved = words.map((word, at) => (takesPath(words[at - 1]) ? resolve(word) : word))
  return [node.name(), ...(options.dataDir || options.config ? [] : ["--data-dir", DEFAULT_DATA_DIR]), ...resolved]
}

function unitFor(node: Command, flags: readonly string[]): string {
  const command = [process.execPath, process.argv[1] ?? "", ...argumentsOf(node, flags)]
  // A runefile's own paths start from the working directory.
  const folder = node.opts().config ? process.cwd() : "/"
  if (/\p{Cc}|[\s\\]$/u.test(folder)) throw misuse("systemd cannot name this working directory. Run this from another.")
  const { PATH = "", DOCKER_HOST } = process.env
  const environment = [
    `PATH=${PATH.split(delimiter).filter(isAbsolute).join(delimiter)}`,
    ...(DOCKER_HOST ? [`DOCKER_HOST=${DOCKER_HOST}`] : []),
  ]
  return `[Unit]
Description=Runelog ${node.name()}
Wants=network-online.target
After=network-online.target docker.service
StartLimitIntervalSec=0

[Service]
ExecStart=${command.map((word) => quoted(word).replaceAll("$", "$$$$")).join(" ")}
WorkingDirectory=${literal(folder)}
Environment=${environment.map(quoted).join(" ")}
EnvironmentFile=-${ENVIRONMENT_FILE}
Restart=always
RestartSec=2
# Workloads and the edge process are in this unit too. They outlive rune, and their troubles are not its own.
KillMode=process
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`
}

export async function installService(node: Command, flags: readonly string[], options: Options): Promise<void> {
  const { unit: path, force } = options
  const unit = unitFor(node, flags)
  if (process.env.RUNE_MASTER_KEY)
    note(`RUNE_MASTER_KEY is left out of the unit. Put it in ${ENVIRONMENT_FILE}, with mode 0600.`)
  if (options.print) return void process.stdout.write(unit)
  if (!path.endsWith(".service")) throw misuse("The name of a unit ends in .service.")
  if (!force && (await readFile(path, "utf8").catch(() => unit)) !== unit)
    throw new Failure(`${path} holds another unit. --force replaces it.`, EXIT.conflict)
  await writeAtomically(path, unit, 0o644).catch((error) => {
    throw new Failure(`Cannot write ${path}: ${messageOf(error)}. Run this as root, or use --print.`)
  })
  print(`The unit is in ${path}.`)
  note(`Start it with: systemctl daemon-reload && systemctl enable --now ${basename(path)}`)
}
