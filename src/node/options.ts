import type { Settings } from "../../domain/cluster/model.ts"
import type { Labels } from "../../domain/core/fields.ts"
import type { RegistrySpec } from "../../domain/registry/model.ts"
import type { UiSection } from "../contract/dashboard.ts"
import type { ObservabilitySettings } from "../contract/observability.ts"
import type { IngressSettings } from "../edge/protocol.ts"
import type { BootstrapSecret } from "../formats/runefile/cluster-wide.ts"
import type { RunnerSettings } from "../runners/settings.ts"

export interface Endpoint {
  readonly host: string
  readonly port: number
}

/** Where a server finds the cluster key, which it then keeps out of its data directory. */
export type ClusterKeySource =
  /** 32 bytes in base64, in a file or in an environment variable. */
  | { readonly file: string }
  | { readonly env: string }
  /** A passphrase to derive it from, likewise. */
  | { readonly passphraseFile: string }
  | { readonly passphraseEnv: string }

export interface NodeOptions {
  readonly mode: "dev" | "server" | "agent"
  readonly dataDir: string
  readonly name?: string
  readonly advertise?: string
  /** Under `dev` the first is the only listener. On a server they add to the advertised one. */
  readonly api: readonly Endpoint[]
  readonly apiNames: readonly string[]
  readonly labels: Labels
  readonly joinTokenFile?: string
  /** Left out, it is `RUNE_MASTER_KEY` if that is set. Otherwise the founder generates it and joiners receive it. */
  readonly clusterKey?: ClusterKeySource
  /** Left out, it is `kernel` for a server or agent that is root on Linux and not on a loopback address. */
  readonly network?: "kernel" | "local"
  readonly allowPublicOverlay?: boolean
  readonly serviceCidr?: string
  readonly instanceCidr?: string
  readonly certificateLifetimeMs?: number
  /** Served in place of the cluster's to a client that asks for one of its names. */
  readonly ownCertificate?: { readonly certFile: string; readonly keyFile: string }
  /** For `admin.yaml`. */
  readonly defaultNamespace?: string
  /** Where ingress listens under `dev`, from the start. */
  readonly http?: Endpoint
  readonly ingress?: Partial<IngressSettings>
  /** Left out, they are the host's own resolvers. */
  readonly dnsForwarders?: readonly string[]
  readonly observability?: ObservabilitySettings
  readonly ui?: UiSection
  readonly runnerSettings?: RunnerSettings
  /** These go into the log when the server starts. */
  readonly settings?: Settings
  readonly registries?: readonly RegistrySpec[]
  readonly secrets?: readonly BootstrapSecret[]
  readonly apiKeys?: readonly string[]
  readonly historyMaxAge?: number
  readonly historyMaxSize?: number
}
