import {
  byShape,
  bytes,
  converted,
  type Entries,
  flag,
  listOf,
  mapOf,
  moot,
  number,
  oneOf,
  oneOrListOf,
  type Read,
  type Reader,
  refuse,
  seconds,
  struct,
  swarmOnly,
  text,
  texts,
  unsupported,
  whole,
} from "./readers.ts"
import { command, devices, extraHosts, grants, mounts, named, path, ports, settings, tmpfs } from "./syntax.ts"

const ALLOTTED = "the cluster allots addresses, so reach a service by its name"

/** A mapping, or as text only its main key. */
const abridged = <Value>(reader: Reader<Value>, expand: Reader<Value>): Reader<Value> =>
  byShape({ scalar: expand, mapping: reader })

const isRemote = (context: string): boolean => /^[\w-]+:\/\/|^git@|^github\.com\//.test(context)

const context = converted(text, (written, spot) => (isRemote(written) ? written : path(spot)))

const limit = whole(
  byShape<number | object>({
    scalar: number,
    mapping: converted(struct({ soft: number, hard: number }), (both) => ({ ...both })),
  }),
)

const longBuild = struct({
  context,
  dockerfile: text,
  dockerfile_inline: text,
  args: settings,
  target: text,
  labels: settings,
  tags: texts,
  network: text,
  extra_hosts: extraHosts,
  shm_size: bytes,
  no_cache: flag,
  no_cache_filter: oneOrListOf(text),
  pull: flag,
  cache_from: texts,
  cache_to: texts,
  platforms: texts,
  additional_contexts: settings,
  ssh: settings,
  secrets: grants("/"),
  entitlements: texts,
  provenance: unsupported(),
  sbom: unsupported(),
  ulimits: unsupported(),
  privileged: unsupported(),
  isolation: unsupported(),
})

const deviceRequest = struct({ driver: text, count: text, device_ids: texts, capabilities: texts, options: settings })

const deploy = struct({
  mode: oneOf("replicated", "global", "replicated-job"),
  replicas: number,
  labels: settings,
  endpoint_mode: oneOf("vip", "dnsrr"),
  resources: struct({
    limits: struct({ cpus: number, memory: bytes, pids: number }),
    reservations: struct({
      cpus: number,
      memory: bytes,
      devices: listOf(deviceRequest),
      generic_resources: unsupported(),
    }),
  }),
  restart_policy: struct({
    condition: oneOf("none", "on-failure", "any"),
    max_attempts: number,
    delay: swarmOnly,
    window: swarmOnly,
  }),
  update_config: struct({
    order: oneOf("start-first", "stop-first"),
    parallelism: swarmOnly,
    delay: swarmOnly,
    failure_action: swarmOnly,
    monitor: swarmOnly,
    max_failure_ratio: swarmOnly,
  }),
  rollback_config: swarmOnly,
  placement: struct({
    constraints: texts,
    preferences: listOf(struct({ spread: text })),
    max_replicas_per_node: number,
  }),
})

const healthcheck = struct({
  test: whole(byShape<readonly string[]>({ scalar: converted(text, (line) => ["CMD-SHELL", line]), list: texts })),
  interval: seconds,
  timeout: seconds,
  retries: number,
  start_period: seconds,
  start_interval: moot,
  disable: flag,
})

const dependency = struct({
  condition: oneOf("service_started", "service_healthy", "service_completed_successfully"),
  required: flag,
  restart: flag,
})

const attachment = struct({
  aliases: texts,
  priority: moot,
  gw_priority: moot,
  ipv4_address: unsupported(ALLOTTED),
  ipv6_address: unsupported(ALLOTTED),
  link_local_ips: unsupported(ALLOTTED),
  mac_address: unsupported(),
  interface_name: unsupported(),
  driver_opts: unsupported(),
})

const longEnvFile = struct({ path, required: flag, format: oneOf("raw", "dotenv") })
const envFile = abridged<Read<typeof longEnvFile>>(
  longEnvFile,
  converted(path, (file) => ({ path: file })),
)

const hooks = listOf(
  struct({ command, user: text, working_dir: text, privileged: unsupported(), environment: unsupported() }),
)

const longExtends = struct({ service: text, file: path })

const service = struct({
  image: text,
  build: abridged<Read<typeof longBuild>>(
    longBuild,
    converted(context, (one) => ({ context: one })),
  ),
  pull_policy: text,
  pull_refresh_after: moot,
  platform: text,
  extends: whole(
    abridged<Read<typeof longExtends>>(
      longExtends,
      converted(text, (name) => ({ service: name })),
    ),
  ),
  profiles: texts,
  depends_on: named<Read<typeof dependency>>(dependency, () => ({ condition: "service_started", required: true })),

  entrypoint: command,
  command,
  working_dir: text,
  user: text,
  group_add: texts,
  environment: settings,
  env_file: oneOrListOf(envFile),
  init: flag,
  tty: flag,
  stdin_open: flag,
  labels: settings,
  label_file: oneOrListOf(path),
  logging: struct({ driver: text, options: mapOf(text) }),

  restart: text,
  scale: number,
  deploy,
  healthcheck,
  stop_signal: text,
  stop_grace_period: seconds,
  post_start: hooks,
  pre_stop: hooks,

  ports,
  expose: texts,
  networks: named<Read<typeof attachment>>(attachment, () => ({})),
  network_mode: text,
  links: texts,
  container_name: text,
  hostname: text,
  domainname: text,
  extra_hosts: extraHosts,
  dns: oneOrListOf(text),
  dns_search: oneOrListOf(text),
  dns_opt: texts,

  volumes: mounts,
  volumes_from: texts,
  tmpfs: oneOrListOf(tmpfs),
  secrets: grants("/run/secrets"),
  configs: grants("/"),
  read_only: flag,
  shm_size: bytes,

  cpus: number,
  cpu_quota: number,
  cpu_period: number,
  cpu_shares: number,
  cpuset: text,
  mem_limit: bytes,
  mem_reservation: bytes,
  memswap_limit: bytes,
  mem_swappiness: number,
  oom_kill_disable: flag,
  oom_score_adj: number,
  pids_limit: number,
  ulimits: mapOf(limit),

  privileged: flag,
  cap_add: texts,
  cap_drop: texts,
  security_opt: texts,
  sysctls: settings,
  devices,
  device_cgroup_rules: texts,
  gpus: byShape<readonly Read<typeof deviceRequest>[]>({
    scalar: converted(oneOf("all"), (count) => [{ count }]),
    list: listOf(deviceRequest),
  }),
  runtime: text,
  pid: text,
  ipc: text,
  uts: text,
  userns_mode: text,
  cgroup: text,
  cgroup_parent: text,

  attach: moot,
  develop: moot,
  annotations: unsupported(),
  blkio_config: unsupported(),
  cpu_count: unsupported("it is for Windows; use cpus"),
  cpu_percent: unsupported("it is for Windows; use cpus"),
  cpu_rt_period: unsupported(),
  cpu_rt_runtime: unsupported(),
  credential_spec: unsupported("it is for Windows"),
  isolation: unsupported("it is for Windows"),
  external_links: unsupported("any service of the cluster is reached as NAME.NAMESPACE"),
  mac_address: unsupported(),
  models: unsupported(),
  pre_start: unsupported("make it a service that this one depends on, with service_completed_successfully"),
  provider: unsupported(),
  storage_opt: unsupported(),
  use_api_socket: unsupported("mount /var/run/docker.sock"),
})

/** Older files give an external thing's name under this key. */
const external = byShape<boolean | { readonly name?: string }>({ scalar: flag, mapping: struct({ name: text }) })

const shared = { name: text, external, labels: settings }

const network = struct({
  ...shared,
  internal: flag,
  driver: converted(text, (driver, spot) =>
    ["", "bridge", "overlay"].includes(driver) ? undefined : unsupported("only bridge and overlay are")(spot),
  ),
  attachable: moot,
  enable_ipv4: converted(flag, (isOn, spot) => (isOn ? undefined : refuse(spot, "cannot be false"))),
  enable_ipv6: unsupported("the cluster's network is IPv4"),
  ipam: struct({ driver: moot, config: unsupported(ALLOTTED), options: unsupported() }),
  driver_opts: unsupported(),
})

const volume = struct({ ...shared, driver: text, driver_opts: mapOf(text) })

const content = struct({
  ...shared,
  file: path,
  environment: text,
  content: text,
  driver: unsupported(),
  driver_opts: unsupported(),
  template_driver: unsupported(),
})

const longInclude = struct({ path: oneOrListOf(path), env_file: oneOrListOf(path), project_directory: path })

export const document = struct({
  version: moot,
  name: text,
  include: listOf(
    abridged<Read<typeof longInclude>>(
      longInclude,
      converted(path, (file) => ({ path: [file] })),
    ),
  ),
  services: mapOf(service),
  networks: mapOf(network),
  volumes: mapOf(volume),
  secrets: mapOf(content),
  configs: mapOf(content),
  models: moot,
})

export type Document = Read<typeof document>
export type Service = Read<typeof service>
export type Services = Entries<Service>
export type Build = Read<typeof longBuild>
export type Content = Read<typeof content>
export type Dependency = Read<typeof dependency>
export type DeviceRequest = Read<typeof deviceRequest>
export type Shared = Pick<Content, keyof typeof shared>
