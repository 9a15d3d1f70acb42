import { existsSync } from "node:fs"
import { isAbsolute, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { ConfigureTokens, runefileTokensOf } from "../../domain/access/tokens.ts"
import { Configure } from "../../domain/cluster/decide.ts"
import { ConfigureSecret } from "../../domain/config/decide.ts"
import { parseDuration } from "../../domain/core/duration.ts"
import { parseBytes } from "../../domain/core/quantity.ts"
import type { Tagged } from "../../domain/decider.ts"
import { ConfigureRegistry } from "../../domain/registry/decide.ts"
import { hashSecret } from "../api/access.ts"
import { submit } from "../api/admit.ts"
import type { Backend } from "../api/route.ts"
import { parseEndpoint } from "../contract/address.ts"
import type { Runefile } from "../formats/runefile/read.ts"
import { rolesIn, type Written } from "../formats/runefile/schema.ts"
import type { NodeError } from "../ports/node-error.ts"
import { fail } from "./failure.ts"
import type { ClusterKeySource, NodeOptions } from "./options.ts"

const RETRY_MS = 500

function keySourceIn({ secret }: Written, dataDir: string): ClusterKeySource | undefined {
  const { source, file, passphrase } = secret?.encryption?.kek ?? {}
  if (passphrase?.enabled) return { passphraseEnv: passphrase.env || "RUNE_KEK_PASSPHRASE" }
  if (source === "env") return { env: "RUNE_MASTER_KEY" }
  if (source === "generated" || (!source && !file)) return undefined
  const path = resolve(dataDir, file || "kek.b64")
  // Rune makes a missing one. A key that is generated here is kept in the data directory too.
  return isAbsolute(file ?? "") || existsSync(path) ? { file: path } : undefined
}

function ingressIn({ ingress = {} }: Written): NodeOptions["ingress"] {
  const settings: NodeOptions["ingress"] = {
    http: parseEndpoint(ingress.http_addr ?? ""),
    https: parseEndpoint(ingress.https_addr ?? ""),
    trustedProxies: ingress.trusted_proxies,
    maxBodyBytes: parseBytes(ingress.max_body_size ?? ""),
    headerTimeoutMs: parseDuration(ingress.header_timeout ?? ""),
    idleTimeoutMs: parseDuration(ingress.idle_timeout ?? ""),
  }
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined))
}

/** The flags' options, with the runefile's wherever they are silent. */
export function withRunefile(
  flags: NodeOptions,
  { written, observability, settings, registries, secrets, apiKeys }: Runefile,
): NodeOptions {
  const { server: { http_address = "", tls = {} } = {}, docker = {} } = written
  const endpoint = parseEndpoint(http_address)
  const roles = rolesIn(written.node?.role ?? "")
  const role = ["edge", "worker"].find((one) => roles.includes(one))
  const { enabled = true, cert_file: certFile, key_file: keyFile, hosts = [] } = tls
  return {
    ...flags,
    api: flags.api.length > 0 || !endpoint ? flags.api : [endpoint],
    apiNames: flags.apiNames.length > 0 ? flags.apiNames : hosts,
    labels: { ...(role && { "rune.io/role": role }), ...flags.labels },
    serviceCidr: flags.serviceCidr ?? written.networking?.cluster_cidr,
    instanceCidr: flags.instanceCidr ?? written.networking?.instance_cidr,
    network: flags.network ?? (written.networking?.dev_mode ? "local" : undefined),
    allowPublicOverlay: flags.allowPublicOverlay ?? written.networking?.allow_public_overlay,
    clusterKey: flags.clusterKey ?? keySourceIn(written, flags.dataDir),
    ownCertificate: enabled && certFile && keyFile ? { certFile, keyFile } : undefined,
    defaultNamespace: written.namespace,
    ingress: written.ingress && ingressIn(written),
    dnsForwarders: written.dns?.forwarders,
    observability,
    ui: written.ui,
    runnerSettings: {
      localVolumeRoot: written.storage?.drivers?.local?.localVolumeRoot,
      providerMirror: written.stacks?.provider_mirror,
      keptOutputBytes: written.failed_instance_retention?.snapshot_log_bytes,
      containerLogBytes: parseBytes(docker.log_max_size ?? ""),
      containerLogFiles: docker.log_max_file,
      negotiationTimeoutMs: docker.negotiation_timeout_seconds && docker.negotiation_timeout_seconds * 1000,
    },
    settings,
    registries,
    secrets,
    apiKeys,
  }
}

/** Puts a server's cluster-wide settings into the log, however long the cluster takes to have a leader. */
export function applyRunefile(backend: Backend, options: NodeOptions): Effect.Effect<void, NodeError> {
  const { settings, registries = [], secrets = [], apiKeys = [] } = options
  const node = backend.identity().name
  const concernsTokens = apiKeys.length > 0 || runefileTokensOf(backend.engine.state(), node).length > 0
  const put = (command: Tagged): Effect.Effect<unknown, NodeError> =>
    Effect.catch(submit(backend, { actor: "system:runefile", command }), ({ status, detail }) =>
      status === 429 || status === 503
        ? Effect.delay(put(command), RETRY_MS)
        : fail(`The runefile cannot be applied. ${detail}`),
    )
  const commands = [
    ...(settings ? [Configure.make({ settings })] : []),
    ...(concernsTokens ? [ConfigureTokens.make({ node, secretHashes: apiKeys.map(hashSecret) })] : []),
    ...secrets.map(ConfigureSecret.make),
    ...registries.map((spec) => ConfigureRegistry.make({ spec })),
  ]
  return Effect.forEach(commands, put, { discard: true })
}
