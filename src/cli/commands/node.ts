import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { decoder, explain } from "../../../domain/core/decode.ts"
import { Labels, Name } from "../../../domain/core/fields.ts"
import { ServiceCidr } from "../../../domain/network/model.ts"
import { connect } from "../../client/index.ts"
import { ADMIN_CONFIG_FILE, devDataDir } from "../../contract/locations.ts"
import type { Resource } from "../../formats/cast-file.ts"
import { adminTokenIn } from "../../node/admin-config.ts"
import { keySourceOf } from "../../node/key-source.ts"
import { runNode } from "../../node/node.ts"
import type { Endpoint, NodeOptions } from "../../node/options.ts"
import { runOnHost, stopSignal } from "../../node/runtime.ts"
import { castAndWait, readResources } from "../cast.ts"
import { asFailure, EXIT, Failure, misuse } from "../failure.ts"
import { note } from "../output.ts"

interface Flags {
  readonly dataDir?: string
  readonly name?: string
  readonly advertise?: string
  readonly api?: readonly Endpoint[]
  readonly apiName?: readonly string[]
  readonly label?: readonly string[]
  readonly joinTokenFile?: string
  readonly clusterKeyFile?: string
  readonly clusterPassphraseFile?: string
  readonly serviceCidr?: string
  readonly certificateLifetime?: number
}

const decodeFlags = decoder(
  Schema.Struct({ "--name": Schema.optional(Name), "--label": Labels, "--service-cidr": Schema.optional(ServiceCidr) }),
)

export function checkedFlags({ name, label = [], serviceCidr }: Flags): Labels {
  const pairs = label.map((pair) => pair.split(/=(.*)/s, 2))
  if (pairs.some((pair) => pair.length < 2)) throw misuse("--label must be key=value")
  const flags = decodeFlags({ "--name": name, "--label": Object.fromEntries(pairs), "--service-cidr": serviceCidr })
  return Result.getOrThrowWith(flags, (problems) => misuse(problems.map(explain).join("\n")))["--label"]
}

async function run(
  mode: NodeOptions["mode"],
  flags: Flags,
  onReady: (dataDir: string) => void = () => {},
): Promise<never> {
  const { dataDir = devDataDir(), api = [], apiName: apiNames = [], certificateLifetime: certificateLifetimeMs } = flags
  const clusterKey = keySourceOf(flags.clusterKeyFile, flags.clusterPassphraseFile)
  const options = {
    clusterKey,
    ...flags,
    mode,
    dataDir,
    api,
    apiNames,
    certificateLifetimeMs,
    labels: checkedFlags(flags),
  }
  await runOnHost(
    Effect.raceFirst(
      runNode(options, () => onReady(dataDir)),
      stopSignal,
    ),
  )
  // Ends the process at once, whatever connection is still being dialled.
  throw new Failure("", EXIT.ok)
}

async function welcome(dataDir: string, resources: readonly Resource[]): Promise<void> {
  const config = join(dataDir, ADMIN_CONFIG_FILE)
  // The environment may name another cluster's token.
  const client = await connect({ config, token: await Effect.runPromise(adminTokenIn(dataDir)) })
  if (resources.length > 0) await castAndWait(client, resources)
  const service = resources.find(({ kind }) => kind === "service")?.spec.name
  const commands = service
    ? ["get services", `logs ${service}`, `restart ${service}`, "log list"]
    : ["cast FILE", "status"]
  const rune = process.env.npm_lifecycle_event ? "npx rune" : "rune"
  const setUp = dataDir === devDataDir() ? [] : [`export RUNE_CLI_CONFIG=${JSON.stringify(config)}`]
  const lines = [...setUp, ...commands.map((command) => `${rune} ${command}`)]
  note(
    `\nIn another terminal, try:\n${lines.map((line) => `  ${line}\n`).join("")}Ctrl-C stops the node and its workloads.`,
  )
}

export async function dev(files: readonly string[], flags: Flags): Promise<void> {
  const resources = files.length > 0 ? await readResources(files) : []
  await run(
    "dev",
    flags,
    (dataDir) => void welcome(dataDir, resources).catch((error) => note(asFailure(error).message)),
  )
}

export const server = (flags: Flags): Promise<void> => run("server", flags)
export const agent = (flags: Flags): Promise<void> => run("agent", flags)
