import { isIP } from "node:net"
import * as Schema from "effect/Schema"
import { parseDuration } from "../../../domain/core/duration.ts"
import {
  between,
  Choice,
  Duration,
  MapOf,
  Name,
  Natural,
  NonEmptyText,
  rule,
  Text,
  Whole,
} from "../../../domain/core/fields.ts"
import { MAX_OBJECT_BYTES, MAX_REQUEST_BYTES } from "../../../domain/core/limits.ts"
import { parseBytes } from "../../../domain/core/quantity.ts"
import { Ranges } from "../../../domain/ingress/fields-spec.ts"
import { ImageReference } from "../../../domain/instance/init-spec.ts"
import { InstanceCidr, ServiceCidr } from "../../../domain/network/address-spec.ts"
import { HostPath } from "../../../domain/volume/mount-spec.ts"
import { ENDPOINT_RULE, isLoopback, parseEndpoint } from "../../contract/address.ts"

type Optional<Fields extends Schema.Struct.Fields> = { readonly [Key in keyof Fields]: Schema.optionalKey<Fields[Key]> }

/** Every key of a runefile may be left out. */
const Section = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Optional<Fields>> =>
  Schema.Struct(
    Object.fromEntries(
      Object.entries(fields).map(([key, field]) => [key, Schema.optionalKey(field)]),
    ) as Optional<Fields>,
  )

/** Takes only the value that says what Runelog does anyway. */
const always = (truth: boolean, otherwise: string): Schema.Boolean =>
  Schema.Boolean.check(rule((value: boolean) => value === truth, otherwise))
const Lifetime = Duration.check(rule((text: string) => (parseDuration(text) ?? 0) >= 1_000, "must be at least 1s"))
const mode = (octal: string): Schema.String =>
  Text.check(
    rule(
      (text: string) => [octal, `0${octal}`, `0o${octal}`, `${Number.parseInt(octal, 8)}`].includes(text),
      `can only be 0${octal}`,
    ),
  )

/** Keys of Rune's shipped examples that mean nothing here, and why. */
export const STRAY_KEYS: Readonly<Record<string, string>> = {
  "server.grpc_address": "there is no gRPC API",
  plugins: "there are no plugins",
  client: "the CLI never reads a runefile",
  "networking.metrics_addr": "the metrics listener is set by telemetry.metrics_addr",
  "docker.api_version": "the version is always negotiated",
  "docker.fallback_api_version": "the version is always negotiated",
}
const Stray = Schema.Unknown

const Listener = Text.check(rule((text: string) => text === "" || parseEndpoint(text) !== undefined, ENDPOINT_RULE))

const Server = Section({
  grpc_address: Stray,
  http_address: Listener,
  require_tls: Schema.Boolean,
  tls: Section({
    enabled: Schema.Boolean,
    cert_file: Text,
    key_file: Text,
    hosts: Schema.Array(NonEmptyText),
  }).check(
    between(({ enabled, cert_file, key_file }, fault) => {
      if (enabled !== false && !cert_file !== !key_file) fault("is required too", cert_file ? "key_file" : "cert_file")
    }),
  ),
}).check(
  between(({ http_address = "", tls = {} }, fault) => {
    const isPlain = isLoopback(parseEndpoint(http_address)?.host ?? "")
    if (tls.enabled && isPlain) fault("cannot be true: the API is plain HTTP on a loopback address", "tls", "enabled")
  }),
)

const Registry = Schema.Struct({
  name: Text,
  registry: Text,
  auth: Schema.optionalKey(
    Section({
      type: Text,
      username: Text,
      password: Text,
      token: Text,
      region: Text,
      helper: Text,
      fromSecret: Schema.Union([Text, Section({ name: Text, namespace: Text })]),
      insecure: Stray,
      bootstrap: Schema.Boolean,
      manage: Choice("create", "update", "ignore"),
      immutable: Schema.Boolean,
      data: Schema.Record(Schema.String, Text),
    }).check(
      between((auth, fault) => {
        if (auth.bootstrap && auth.fromSecret) return
        for (const key of ["manage", "immutable", "data"] as const)
          if (auth[key]) fault("needs bootstrap and fromSecret", key)
      }),
    ),
  ),
})

const MIN_LOG_BYTES = 1_000

const Docker = Section({
  api_version: Stray,
  fallback_api_version: Stray,
  negotiation_timeout_seconds: Whole(1, 600),
  log_max_size: Text.check(
    rule((text: string) => (parseBytes(text) ?? 0) >= MIN_LOG_BYTES, "must be a size of at least 1k, such as 10m"),
  ),
  log_max_file: Whole(1, 1_000),
  registries: Schema.Array(Registry),
  disable_ambient_registry_auth: always(true, "cannot be false: only the cluster's registry credentials are used"),
  secret_dir_mode: mode("755"),
  secret_file_mode: mode("444"),
  config_dir_mode: mode("755"),
  config_file_mode: mode("444"),
})

const Auth = Section({
  provider: Choice("token"),
  api_keys: Text,
  token: Text,
  allow_remote_admin: Schema.Boolean,
  session_access_ttl: Lifetime,
  session_refresh_ttl: Lifetime,
  session_grace_window: Duration,
})

const Defaults = Section({ default_request: Text, default_limit: Text })

const MAX_KEY_LENGTH = 256

const Limits = Section({ max_object_bytes: Whole(1, MAX_OBJECT_BYTES), max_key_name_length: Whole(1, MAX_KEY_LENGTH) })

const Kek = Section({
  source: Choice("file", "env", "generated"),
  file: Text,
  passphrase: Section({ enabled: Schema.Boolean, env: Text }),
})

const Patience = Lifetime.check(rule((text: string) => (parseDuration(text) ?? 0) <= 86_400_000, "must be at most 24h"))

const Ingress = Section({
  http_addr: Listener,
  https_addr: Listener,
  trusted_proxies: Ranges,
  max_body_size: Text.check(rule((text: string) => (parseBytes(text) ?? 0) > 0, "must be a size, such as 100Mi")),
  header_timeout: Patience,
  idle_timeout: Patience,
})

const Acme = Section({
  directory: Text.check(
    rule(
      (text: string) => text === "" || (text.startsWith("https://") && URL.canParse(text)),
      "must be an https:// URL",
    ),
  ),
  email: Text.check(rule((text: string) => /^([^\s@]+@[^\s@]+)?$/.test(text), "must be an email address")),
})

const Forwarder = Text.check(
  rule(
    (text: string) => isIP(text) !== 0 || parseEndpoint(text) !== undefined,
    "must be an IP address, with or without a port",
  ),
)

const ROLES = ["", "edge", "worker"]

export const rolesIn = (text: string): string[] => text.split(",").map((role) => role.trim().toLowerCase())

const MIN_STORE_BYTES = 16 * 1024 * 1024
const Days = Whole(0, 3_650)
const SqlName = Text.check(rule((text: string) => /^\w*$/.test(text), "must have only letters, digits and underscores"))

export const RunefileSchema = Section({
  data_dir: Text,
  namespace: Name,
  server: Server,
  client: Section({ timeout: Stray, retries: Stray }),
  auth: Auth,
  log: Section({ level: Choice("debug", "info", "warn", "warning", "error"), format: Choice("text", "json") }),
  docker: Docker,
  resources: Section({ cpu: Defaults, memory: Defaults }),
  secret: Section({
    encryption: Section({ enabled: Schema.Boolean, kek: Kek }),
    limits: Limits,
  }),
  config: Section({ limits: Limits }),
  functions: Section({
    images: MapOf(
      /^(node\d*|python(3(\.\d+)?)?|shell)$/,
      "is not node, python or shell, or a version such as node20",
      ImageReference,
    ),
  }),
  plugins: Section({ dir: Stray, enabled: Stray }),
  networking: Section({
    cluster_cidr: ServiceCidr,
    instance_cidr: InstanceCidr,
    allow_public_overlay: Schema.Boolean,
    dev_mode: Schema.Boolean,
    metrics_addr: Stray,
  }),
  node: Section({
    role: Text.check(
      rule((text: string) => rolesIn(text).every((role) => ROLES.includes(role)), "must be edge, worker or both"),
    ),
  }),
  failed_instance_retention: Section({
    per_service_cap: Natural,
    ttl: Schema.Union([Schema.Literal(0), Duration]),
    snapshot_log_bytes: Whole(0, MAX_REQUEST_BYTES),
  }),
  telemetry: Section({
    metrics_addr: Text.check(rule((text: string) => text === "" || parseEndpoint(text) !== undefined, ENDPOINT_RULE)),
  }),
  ingress: Ingress,
  acme: Acme,
  dns: Section({ forwarders: Schema.Array(Forwarder) }),
  stacks: Section({ provider_mirror: Text }),
  storage: Section({
    defaultStorageClass: Schema.Union([Schema.Literal(""), Name]),
    preserveOnDelete: Schema.Boolean,
    allowCreateMissing: Schema.Boolean,
    drivers: Section({
      local: Section({ localVolumeRoot: Text }),
      "local-host": Section({ hostPathAllowlist: Schema.Array(HostPath), allowCreateMissing: Schema.Boolean }),
    }),
  }),
  ui: Section({
    enabled: Schema.Boolean,
    path: Text.check(
      rule((path: string) => /^(\/[\w-]{1,64}){1,4}$/.test(path), "must be a path, such as /ui"),
      rule((path: string) => !/^\/(v1|healthz|readyz|metrics)(\/|$)/.test(path), "belongs to the API"),
    ),
    handoff_enabled: Schema.Boolean,
    handoff_ttl: Lifetime.check(rule((text: string) => (parseDuration(text) ?? 0) <= 3_600_000, "must be at most 1h")),
    require_tls: Schema.Boolean,
  }),
  observability: Section({
    enabled: Schema.Boolean,
    backend: Choice("embedded", "loki", "clickhouse"),
    retention_days: Days,
    max_size: Text.check(
      rule(
        (text: string) => (parseBytes(text) ?? 0) >= MIN_STORE_BYTES,
        "must be a size of at least 16Mi, such as 2Gi",
      ),
    ),
    loki: Section({
      url: Text,
      tenant_id: Text.check(rule((text: string) => /^[!-~]*$/.test(text), "must be ASCII without spaces")),
    }),
    clickhouse: Section({
      dsn: Text,
      database: SqlName,
      table: SqlName,
      auto_migrate: Schema.Boolean,
      storage_policy: Text,
      s3_volume: Text,
      hot_days: Days,
    }),
  }),
})
export type Written = typeof RunefileSchema.Type
