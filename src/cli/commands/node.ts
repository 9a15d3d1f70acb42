import { join, resolve } from "node:path"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { quote } from "shlex"
import { decoder, explain } from "../../../domain/core/decode.ts"
import { Labels, Name } from "../../../domain/core/fields.ts"
import { InstanceCidr, ServiceCidr } from "../../../domain/network/address-spec.ts"
import { connect } from "../../client/index.ts"
import { ADMIN_CONFIG_FILE, devDataDir } from "../../contract/locations.ts"
import { describeFault } from "../../formats/fault.ts"
import type { Compiled } from "../../formats/format.ts"
import { parseRunefile, type Runefile } from "../../formats/runefile/read.ts"
import { sourceAt } from "../../formats/sources.ts"
import { adminTokenIn } from "../../node/admin-config.ts"
import { keySourceOf } from "../../node/key-source.ts"
import { runNode } from "../../node/node.ts"
import type { Endpoint, NodeOptions } from "../../node/options.ts"
import { withRunefile } from "../../node/runefile.ts"
import { runOnHost, stopSignal } from "../../node/runtime.ts"
import { castAndWait, compiled, refuseFaults } from "../cast.ts"
import { asFailure, EXIT, Failure, misuse } from "../failure.ts"
import { note } from "../output.ts"
import { castRelease } from "../release.ts"

interface Flags {
  readonly config?: string
  readonly dataDir?: string
  readonly name?: string
  readonly advertise?: string
  readonly api?: readonly Endpoint[]
  readonly http?: Endpoint
  readonly apiName?: readonly string[]
  readonly label?: readonly string[]
  readonly joinTokenFile?: string
  readonly clusterKeyFile?: string
  readonly clusterPassphraseFile?: string
  readonly serviceCidr?: string
  readonly instanceCidr?: string
  readonly certificateLifetime?: number
}

const decodeFlags = decoder(
  Schema.Struct({
    "--name": Schema.optional(Name),
    "--label": Labels,
    "--service-cidr": Schema.optional(ServiceCidr),
    "--instance-cidr": Schema.optional(InstanceCidr),
  }),
)

export function checkedFlags({ name, label = [], serviceCidr, instanceCidr }: Flags): Labels {
  const pairs = label.map((pair) => pair.split(/=(.*)/s, 2))
  if (pairs.some((pair) => pair.length < 2)) throw misuse("--label must be key=value")
  const flags = decodeFlags({
    "--name": name,
    "--label": Object.fromEntries(pairs),
    "--service-cidr": serviceCidr,
    "--instance-cidr": instanceCidr,
  })
  return Result.getOrThrowWith(flags, (problems) => misuse(problems.map(explain).join("\n")))["--label"]
}

async function readRunefile(mode: NodeOptions["mode"], path: string | undefined): Promise<Runefile> {
  if (path === undefined) return { written: {}, registries: [], secrets: [], apiKeys: [] }
  const source = await sourceAt(path)
  if (!("text" in source)) throw new Failure(describeFault(source), EXIT.invalid)
  const runefile = parseRunefile(source, mode === "agent" ? "agent" : "server")
  for (const warning of runefile.warnings) note(`Warning: ${describeFault(warning)}`)
  refuseFaults(runefile.faults)
  return runefile
}

async function run(
  mode: NodeOptions["mode"],
  flags: Flags,
  runefile: Runefile,
  onReady: (dataDir: string) => void = () => {},
): Promise<never> {
  const { api = [], apiName: apiNames = [], certificateLifetime: certificateLifetimeMs } = flags
  const { data_dir: written, log } = runefile.written
  const dataDir = flags.dataDir ?? (written ? resolve(written) : mode === "dev" ? devDataDir() : undefined)
  if (dataDir === undefined) throw misuse("Say where the node keeps its data: --data-dir, or data_dir in a runefile.")
  const clusterKey = keySourceOf(flags.clusterKeyFile, flags.clusterPassphraseFile)
  const labels = checkedFlags(flags)
  const options = { clusterKey, ...flags, mode, dataDir, api, apiNames, certificateLifetimeMs, labels }
  await runOnHost(
    Effect.raceFirst(
      runNode(withRunefile(options, runefile), () => onReady(dataDir)),
      stopSignal,
    ),
    log,
  )
  // Ends the process at once, whatever connection is still being dialled.
  throw new Failure("", EXIT.ok)
}

async function welcome(dataDir: string, { resources, release }: Compiled): Promise<void> {
  const config = join(dataDir, ADMIN_CONFIG_FILE)
  // The environment may name another cluster's token.
  const client = await connect({ config, token: await Effect.runPromise(adminTokenIn(dataDir)) })
  if (release) await castRelease(client, release, resources, {})
  else if (resources.length > 0) await castAndWait(client, resources)
  const service = resources.find(({ kind }) => kind === "service")?.spec.name
  const commands = service
    ? ["get services", `logs ${service}`, `restart ${service}`, "log list"]
    : ["cast FILE", "status"]
  const setUp = [
    // Started by npm in a checkout, where nothing has put `rune` on the PATH.
    ...(process.env.npm_lifecycle_event ? [`alias rune=${quote(quote(process.argv[1] ?? ""))}`] : []),
    ...(dataDir === devDataDir() ? [] : [`export RUNE_CLI_CONFIG=${quote(config)}`]),
  ]
  const lines = [...setUp, ...commands.map((command) => `rune ${command}`)]
  note(
    `\nIn another terminal, try:\n${lines.map((line) => `  ${line}\n`).join("")}Ctrl-C stops the node and its workloads.`,
  )
}

export async function dev(files: readonly string[], flags: Flags): Promise<void> {
  const runefile = await readRunefile("dev", flags.config)
  const found = await compiled(files, { defaultNamespace: runefile.written.namespace, mode: "apply" })
  await run(
    "dev",
    flags,
    runefile,
    (dataDir) => void welcome(dataDir, found).catch((error) => note(asFailure(error).message)),
  )
}

export const server = async (flags: Flags): Promise<void> =>
  run("server", flags, await readRunefile("server", flags.config))
export const agent = async (flags: Flags): Promise<void> =>
  run("agent", flags, await readRunefile("agent", flags.config))
