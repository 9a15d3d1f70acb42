import * as Schema from "effect/Schema"
import type { Data } from "../config/model.ts"
import { ConfigmapMount, Env, EnvSource, SecretMount } from "../config/reference-spec.ts"
import {
  AbsolutePath,
  AccountId,
  Choice,
  Mode,
  Name,
  NonEmptyText,
  Port,
  Seconds,
  Text,
  Whole,
  withDefault,
} from "../core/fields.ts"
import { Ipv4 } from "../network/address-spec.ts"
import { DnsAliases } from "../network/discovery-spec.ts"
import { NetworkPolicy } from "../network/policy-spec.ts"
import { Segments } from "../network/segment-spec.ts"
import { PackageMounts, type PackagePin } from "../package/mount-spec.ts"
import { RegistryAuth } from "../registry/auth-spec.ts"
import { VolumeMount } from "../volume/mount-spec.ts"
import { Affinity } from "./affinity-spec.ts"
import { ContainerOptions } from "./container-spec.ts"
import { ImageReference, InitStep } from "./init-spec.ts"
import { Health } from "./probe-spec.ts"
import { Resources, Size } from "./resources-spec.ts"
import { ContainerUser, ProcessSecurityContext, SecurityContext } from "./security-spec.ts"
import { Tasks } from "./task-spec.ts"

const optional = Schema.optionalKey

export const MAX_INIT_STEPS = 64
export const MAX_VOLUMES = 64

export const RuntimeName = Choice("container", "process")
export type RuntimeName = typeof RuntimeName.Type

export const ServicePort = Schema.Struct({
  name: Name,
  port: Port,
  targetPort: optional(Port),
  protocol: withDefault(Choice("tcp", "udp"), "tcp"),
  hostPort: optional(Schema.Union([Port, Schema.Literal("auto")])),
  hostIP: optional(Ipv4),
})
export type ServicePort = typeof ServicePort.Type

const ProcessSpec = Schema.Struct({
  command: NonEmptyText,
  args: optional(Schema.Array(Text)),
  workingDir: optional(AbsolutePath),
  securityContext: optional(ProcessSecurityContext),
})

/** -1 is unlimited. */
const LimitValue = Whole(-1, Number.MAX_SAFE_INTEGER)
const Ulimit = optional(Schema.Union([LimitValue, Schema.Struct({ soft: LimitValue, hard: LimitValue })]))

const Ulimits = Schema.Struct({
  core: Ulimit,
  cpu: Ulimit,
  data: Ulimit,
  fsize: Ulimit,
  locks: Ulimit,
  memlock: Ulimit,
  msgqueue: Ulimit,
  nice: Ulimit,
  nofile: Ulimit,
  nproc: Ulimit,
  rss: Ulimit,
  rtprio: Ulimit,
  rttime: Ulimit,
  sigpending: Ulimit,
  stack: Ulimit,
})

const TmpfsMount = Schema.Struct({
  path: AbsolutePath,
  size: optional(Size),
  /** Programs in it can be run. */
  exec: optional(Schema.Boolean),
  fsUser: optional(AccountId),
  fsGroup: optional(AccountId),
  fsMode: optional(Mode),
})
const Tmpfs = Schema.Union([AbsolutePath, TmpfsMount])

export const tmpfsOf = (tmpfs: typeof Tmpfs.Type): typeof TmpfsMount.Type =>
  typeof tmpfs === "string" ? { path: tmpfs } : tmpfs

/** All that a node needs to run an instance. A change to any of it replaces the instances. */
export const Template = Schema.Struct({
  runtime: optional(RuntimeName),
  mode: optional(Choice("replicated", "global")),
  image: optional(ImageReference),
  imagePull: optional(Choice("always", "missing", "never")),
  imagePullAnonymous: optional(Schema.Boolean),
  imageRegistry: optional(Name),
  registry: optional(Schema.Struct({ name: optional(Name), auth: optional(RegistryAuth) })),
  command: optional(NonEmptyText),
  args: optional(Schema.Array(Text)),
  process: optional(ProcessSpec),
  container: optional(ContainerOptions),
  user: optional(ContainerUser),
  workingDir: optional(AbsolutePath),
  env: optional(Env),
  envFrom: optional(Schema.Array(EnvSource)),
  secretMounts: optional(Schema.Array(SecretMount)),
  configmapMounts: optional(Schema.Array(ConfigmapMount)),
  volumes: optional(
    Schema.Array(VolumeMount).check(
      Schema.isMaxLength(MAX_VOLUMES, { message: `must have at most ${MAX_VOLUMES} mounts` }),
    ),
  ),
  /** Keeps the volumes that the image declares, for later instances with the same owner, ordinal and `keepAs`. */
  imageVolumes: optional(Schema.Struct({ keepAs: Name })),
  packages: optional(PackageMounts),
  tmpfs: optional(Schema.Array(Tmpfs)),
  readOnlyRoot: optional(Schema.Boolean),
  shmSize: optional(Size),
  ulimits: optional(Ulimits),
  securityContext: optional(SecurityContext),
  ports: optional(Schema.Array(ServicePort)),
  dnsAliases: optional(DnsAliases),
  networkPolicy: optional(NetworkPolicy),
  networks: optional(Segments),
  resources: optional(Resources),
  affinity: optional(Affinity),
  health: optional(Health),
  initSteps: optional(
    Schema.Array(InitStep).check(
      Schema.isMaxLength(MAX_INIT_STEPS, { message: `must have at most ${MAX_INIT_STEPS} steps` }),
    ),
  ),
  tasks: optional(Tasks),
  restartPolicy: optional(Choice("Always", "OnFailure", "Never")),
  /** How many restarts in a row may follow failures. */
  restartLimit: optional(Whole(1, 1_000)),
  /** How long an instance may take from its start to being ready before its rollout counts as failed. */
  readyTimeoutSeconds: optional(Seconds(1)),
  /** How long a withdrawn instance keeps running before it is signalled. */
  drainSeconds: optional(Seconds()),
  stopSignal: optional(Choice("SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGKILL")),
  stopGracePeriodSeconds: optional(Seconds()),
  /** Never replace an instance until it is known to have stopped. */
  atMostOne: optional(Schema.Boolean),
})

export type TemplateSpec = typeof Template.Type

export type Language = "node" | "python" | "shell"

/** The code that a function's instances run. */
export interface Program {
  readonly language: Language
  readonly code: string
  readonly handler?: string
}

/** A template with what it takes from secrets and configmaps, as they were when its rollout began. */
export interface Template extends TemplateSpec {
  /** By `sourceKeyOf`, and only the keys that are used. A secret's values are sealed. */
  readonly inputs?: Readonly<Record<string, Data>>
  /** What each of `packages` meant then. */
  readonly pins?: readonly PackagePin[]
  /** In an instance's: the paths of those `volumes` that `imageVolumes` has added. */
  readonly imagePaths?: readonly string[]
  readonly program?: Program
  /** Each is `NAME:ADDRESS`, for the container's /etc/hosts. */
  readonly pinnedHosts?: readonly string[]
}

export const DEFAULT_READY_TIMEOUT_SECONDS = 120
export const DEFAULT_STOP_GRACE_SECONDS = 10

export const drainSecondsOf = ({ drainSeconds, ports = [] }: TemplateSpec): number =>
  drainSeconds ?? (ports.length > 0 ? 2 : 0)

/** A node must never say that it has stopped, or start it again, on a guess. */
export const mayBeSole = ({ atMostOne, volumes = [] }: TemplateSpec): boolean =>
  atMostOne === true || volumes.some(({ archive }) => !archive)

export const runtimeOf = (template: TemplateSpec): RuntimeName =>
  template.runtime ?? (template.process ? "process" : "container")

export const targetPortOf = (port: ServicePort): number => port.targetPort ?? port.port

/** The node's own ports that an instance takes by number, as `8080/tcp`. A process listens on the node itself. */
export function hostPortsOf(template: TemplateSpec): string[] {
  const taken = (template.ports ?? []).flatMap((port) => {
    const number = runtimeOf(template) === "process" ? targetPortOf(port) : port.hostPort
    return typeof number === "number" ? [`${number}/${port.protocol}`] : []
  })
  return taken.length > 1 ? [...new Set(taken)] : taken
}

export const takesHostPorts = (template: TemplateSpec): boolean =>
  template.ports?.some(({ hostPort }) => hostPort !== undefined || runtimeOf(template) === "process") ?? false
