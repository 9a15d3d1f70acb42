import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import type { Settings } from "../../../domain/cluster/model.ts"
import { decoder, fieldName, type Path, type Problem } from "../../../domain/core/decode.ts"
import type { RegistrySpec } from "../../../domain/registry/model.ts"
import { isLoopback, parseEndpoint } from "../../contract/address.ts"
import type { ObservabilitySettings } from "../../contract/observability.ts"
import { type Fault, placeFinder, type Report } from "../fault.ts"
import type { Source } from "../sources.ts"
import { Transcript } from "../transcript.ts"
import { parseTrees, type Tree } from "../tree.ts"
import { apiKeysIn, type Blame, type BootstrapSecret, registriesIn, secretsIn, settingsIn } from "./cluster-wide.ts"
import { observabilityIn } from "./observability.ts"
import { RunefileSchema, STRAY_KEYS, type Written } from "./schema.ts"
import { parseToml } from "./toml.ts"

export interface Runefile {
  readonly written: Written
  readonly observability?: ObservabilitySettings
  readonly settings?: Settings
  readonly registries: readonly RegistrySpec[]
  readonly secrets: readonly BootstrapSecret[]
  readonly apiKeys: readonly string[]
}

/** The runefile means nothing unless there are no faults. */
export interface RunefileReading extends Runefile {
  readonly faults: readonly Fault[]
  readonly warnings: readonly Fault[]
}

const MAX_RUNEFILE_CHARS = 64 * 1024

const SERVER_KEYS = [
  ...["namespace", "server.http_address", "server.tls", "networking.cluster_cidr", "docker.registries", "resources"],
  ...["auth", "secret", "config", "failed_instance_retention.per_service_cap", "failed_instance_retention.ttl"],
  "networking.instance_cidr",
  "acme",
  ...["defaultStorageClass", "preserveOnDelete", "allowCreateMissing", "drivers.local-host"].map(
    (key) => `storage.${key}`,
  ),
]

const decode = decoder(RunefileSchema as unknown as Schema.ConstraintDecoder<Written>)

const valueAt = (root: unknown, path: Path): unknown =>
  path.reduce<unknown>((value, step) => (value as Record<string, unknown> | undefined)?.[step], root)

/** A rule between keys runs only once each is right, so faulty keys are taken out and the rest is checked again. */
function decodeSoundPart(value: object, blame: Blame): Written {
  const removed: string[] = []
  const isEcho = ({ path }: Problem): boolean => removed.includes(fieldName(path))
  let decoded = decode(value)
  while (Result.isFailure(decoded)) {
    for (const problem of decoded.failure) if (!isEcho(problem)) blame(problem)
    // A key that is missing takes its section with it, and an item its list, so that no position shifts.
    const doomed = decoded.failure.map(({ path }) => {
      const present = path.slice(
        0,
        path.findLastIndex((_, at) => valueAt(value, path.slice(0, at + 1)) !== undefined) + 1,
      )
      return typeof present.at(-1) === "number" ? present.slice(0, -1) : present
    })
    for (const path of doomed) {
      removed.push(fieldName(path))
      Reflect.deleteProperty(valueAt(value, path.slice(0, -1)) ?? {}, path.at(-1) ?? "")
    }
    decoded = decode(value)
  }
  return decoded.success
}

function strayKeysIn(written: Written): [Path, string][] {
  const { server = {}, secret, docker } = written
  const stray = Object.entries(STRAY_KEYS)
    .map(([key, why]): [Path, string] => [key.split("."), why])
    .filter(([path]) => valueAt(written, path))
  for (const [at, { auth }] of (docker?.registries ?? []).entries()) {
    const pathOf = (key: string): Path => ["docker", "registries", at, "auth", key]
    if (auth?.insecure) stray.push([pathOf("insecure"), "the Docker engine decides which registries need no TLS"])
    if (auth?.bootstrap && !auth.fromSecret) stray.push([pathOf("bootstrap"), "there is no fromSecret to create"])
  }
  if (server.tls?.enabled === false && !isLoopback(parseEndpoint(server.http_address ?? "")?.host ?? ""))
    stray.push([["server", "tls", "enabled"], "the API is always TLS on an address that is not loopback"])
  if (secret?.encryption?.enabled === false)
    stray.push([["secret", "encryption", "enabled"], "secrets are always encrypted"])
  return stray
}

function rootOf({ file, text }: Source, report: Report): Tree | undefined {
  if (text.length > MAX_RUNEFILE_CHARS) return void report(0, "this is over the limit of 64 KiB per runefile")
  const [root, second] = /\.toml$/i.test(file) ? parseToml(text, report) : parseTrees(text, report)
  if (second) report(second.offset, "a runefile has only one document")
  if (!root || root.shape === "mapping") return root
  return void report(root.offset, 'a runefile is a mapping with keys such as "data_dir" and "server"')
}

/** Reads YAML, or TOML if the file's name says so. An agent's may have only what concerns its own node. */
export function parseRunefile(source: Source, role: "server" | "agent" = "server"): RunefileReading {
  const placeAt = placeFinder(source)
  const found: { offset: number; message: string }[] = []
  const report: Report = (offset, message) => void found.push({ offset, message })
  const faults = (): Fault[] =>
    found.sort((a, b) => a.offset - b.offset).map(({ offset, message }) => ({ ...placeAt(offset), message }))
  const root = rootOf(source, report)
  if (!root) return { written: {}, registries: [], secrets: [], apiKeys: [], faults: faults(), warnings: [] }

  const transcript = new Transcript(root, SchemaAST.toEncoded(RunefileSchema.ast), report)
  const blame: Blame = (problem) => transcript.blame(problem)
  const written = decodeSoundPart(transcript.value as object, blame)
  for (const path of role === "agent" ? SERVER_KEYS.map((key) => key.split(".")) : [])
    if (valueAt(written, path) !== undefined) blame({ path, message: "is only for a server", atKey: true })
  const [settings, registries] = [settingsIn(written, blame), registriesIn(written, blame)]
  const warnings = strayKeysIn(written).map(([path, why]) => ({
    ...placeAt(transcript.offsetOf(path)),
    message: `${fieldName(path)} has no effect: ${why}`,
  }))
  const [secrets, apiKeys] = [secretsIn(written, blame), apiKeysIn(written, blame)]
  const observability = observabilityIn(written, blame)
  return { written, observability, settings, registries, secrets, apiKeys, faults: faults(), warnings }
}
