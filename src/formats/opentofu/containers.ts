import * as Result from "effect/Result"
import { split } from "shlex"
import type { Data } from "../../../domain/config/model.ts"
import { fragmentsOf, mountsOf, type Reference, sourceKeyOf, sourceOf } from "../../../domain/config/reference-spec.ts"
import { parseBytes } from "../../../domain/core/quantity.ts"
import { describe } from "../../../domain/core/refusal.ts"
import { limitsOf, requestsOf } from "../../../domain/instance/resources-spec.ts"
import { DEFAULT_STOP_GRACE_SECONDS, targetPortOf, tmpfsOf } from "../../../domain/instance/template.ts"
import { portVariablesOf, serviceVariable } from "../../../domain/instance/variables.ts"
import { dependencyOf } from "../../../domain/service/dependency-spec.ts"
import type { ServiceSpec } from "../../../domain/service/model.ts"
import { volumeOf } from "../../../domain/volume/mount-spec.ts"

/** Text, and the root's variables that stand for secrets. */
export type Pieces = readonly (string | { readonly variable: string })[]

/** By `sourceKeyOf`. A secret's values are empty. */
export type Sources = ReadonlyMap<string, Data>

const RESTARTS = { Always: "unless-stopped", OnFailure: "on-failure", Never: "no" } as const

/** One instance of a service, in Docker's terms. Both forms are written from it. */
export interface Container {
  readonly name: string
  readonly spec: ServiceSpec
  readonly entrypoint?: readonly string[]
  readonly env: readonly (readonly [name: string, value: Pieces])[]
  readonly files: readonly (readonly [path: string, content: Pieces])[]
  readonly aliases: readonly string[]
  readonly ports: readonly { ip: string; external: number; internal: number; protocol: string }[]
  readonly mounts: readonly { type: "volume" | "bind"; source: string; target: string; read_only: boolean }[]
  readonly tmpfs: readonly (readonly [path: string, options: string])[]
  readonly ulimits: readonly { name: string; soft: number; hard: number }[]
  readonly limits: Readonly<Record<"cpus" | "cpuShares" | "memory" | "memoryReservation" | "shm", number | undefined>>
  readonly healthcheck?: { test: string[]; interval: string; timeout: string; start_period: string; retries: number }
  readonly restart: (typeof RESTARTS)[keyof typeof RESTARTS]
  readonly stopSeconds: number
  /** The services whose containers come first, and whether those must be healthy. */
  readonly after: readonly { service: string; isReady: boolean }[]
}

/** Distinct for distinct keys, and a name that both a shell and HCL take. */
export const variableFor = ({ name, namespace, key = "" }: Reference, home: string): string =>
  ["secret", ...(namespace === home ? [] : [namespace]), name, key]
    .map((part) => part.replace(/[^A-Za-z0-9]/g, "_"))
    .join("_")

export const variablesIn = (containers: readonly Container[]): string[] => [
  ...new Set(
    containers
      .flatMap(({ env, files }) => [...env, ...files])
      .flatMap(([, pieces]) => pieces.flatMap((piece) => (typeof piece === "string" ? [] : piece.variable))),
  ),
]

/** As Docker reports it: `1m0s`. */
function durationOf(seconds: number): string {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60)]
  return `${hours ? `${hours}h` : ""}${minutes ? `${minutes % 60}m` : ""}${seconds % 60}s`
}

function inputsOf(spec: ServiceSpec, sources: Sources): Pick<Container, "env" | "files"> {
  const { namespace } = spec
  const dataOf = (source: Reference): Data => sources.get(sourceKeyOf(source)) ?? {}
  const pieceOf = (reference: Reference): Pieces[number] => {
    const { key = "" } = reference
    if (!Object.hasOwn(dataOf(reference), key)) throw new Error(`The ${describe(reference)} has no key "${key}".`)
    return reference.kind === "secret"
      ? { variable: variableFor(reference, namespace) }
      : (dataOf(reference)[key] ?? "")
  }
  const imported = (spec.envFrom ?? []).flatMap((given) => {
    const { prefix = "", ...source } = sourceOf(given, namespace)
    return Object.keys(dataOf(source)).map((key) => [prefix + key, [pieceOf({ ...source, key })]] as const)
  })
  const written = Object.entries(spec.env ?? {}).map(([name, text]) => {
    const pieces = fragmentsOf(text, namespace).map((one = "") => (typeof one === "string" ? one : pieceOf(one)))
    return [name, pieces] as const
  })
  const files = mountsOf(spec, namespace).flatMap(({ mountPath, source, items }) =>
    (items?.length ? items : Object.keys(dataOf(source)).map((key) => ({ key, path: key }))).map(
      ({ key, path }) => [`${mountPath.replace(/\/$/, "")}/${path}`, [pieceOf({ ...source, key })]] as const,
    ),
  )
  return { env: [...imported, ...written], files }
}

function containerOf(project: string, spec: ServiceSpec, ordinal: number, sources: Sources): Container {
  const { name, namespace, command, ports = [], resources, health: { readiness } = {} } = spec
  const [limits, requests] = [limitsOf(resources), requestsOf(resources)]
  const { env, files } = inputsOf(spec, sources)
  const builtIn = Object.entries({
    RUNE_SERVICE_NAME: name,
    RUNE_SERVICE_NAMESPACE: namespace,
    RUNE_INSTANCE_ORDINAL: String(ordinal),
    [`${serviceVariable(name)}_HOST`]: `${name}.${namespace}.rune`,
    ...portVariablesOf(name, ports),
  })
  const names = [name, ...(spec.dnsAliases ?? []), `${name}-${ordinal}.${name}`]
  return {
    name: `${name}-${ordinal}`,
    spec,
    entrypoint:
      command === undefined
        ? undefined
        : Result.getOrElse(
            Result.try(() => split(command)),
            () => [command],
          ),
    env: [...new Map<string, Pieces>([...env, ...builtIn.map(([key, value]) => [key, [value]] as const)])],
    files,
    aliases: names.flatMap((one) => [one, `${one}.${namespace}`, `${one}.${namespace}.rune`]),
    ports: ports.flatMap((port) =>
      typeof port.hostPort === "number"
        ? {
            ip: port.hostIP ?? "127.0.0.1",
            external: port.hostPort,
            internal: targetPortOf(port),
            protocol: port.protocol,
          }
        : [],
    ),
    mounts: (spec.volumes ?? []).map((mount) => ({
      type: mount.hostPath ? "bind" : "volume",
      source:
        mount.hostPath ?? `${project}-${volumeOf({ namespace, owner: spec, ordinal, template: spec }, mount)?.name}`,
      target: mount.mountPath,
      read_only: mount.readOnly ?? false,
    })),
    tmpfs: (spec.tmpfs ?? [])
      .map(tmpfsOf)
      .map(({ path, size }) => [path, `mode=1777${size ? `,size=${parseBytes(size)}` : ""}`]),
    ulimits: Object.entries(spec.ulimits ?? {}).map(([name, limit]) =>
      typeof limit === "number" ? { name, soft: limit, hard: limit } : { name, ...limit },
    ),
    limits: {
      cpus: limits.cpu / 1000 || undefined,
      cpuShares: requests.cpu ? Math.max(2, Math.round(requests.cpu * 1.024)) : undefined,
      memory: limits.memory || undefined,
      memoryReservation: requests.memory || undefined,
      shm: spec.shmSize === undefined ? undefined : parseBytes(spec.shmSize),
    },
    healthcheck: readiness && {
      test: ["CMD", ...(readiness.command ?? [])],
      interval: durationOf(readiness.intervalSeconds),
      timeout: durationOf(readiness.timeoutSeconds),
      start_period: durationOf(readiness.initialDelaySeconds),
      retries: readiness.failureThreshold,
    },
    restart: RESTARTS[spec.restartPolicy ?? "Always"],
    stopSeconds: spec.stopGracePeriodSeconds ?? DEFAULT_STOP_GRACE_SECONDS,
    after: (spec.dependencies ?? [])
      .map((one) => dependencyOf(one, namespace))
      .filter(({ kind }) => kind === "service")
      .map(({ name: service, readyWhen }) => ({
        service,
        isReady: readyWhen !== "started" && readyWhen !== "running",
      })),
  }
}

export const containersOf = (project: string, services: readonly ServiceSpec[], sources: Sources): Container[] =>
  services.flatMap((spec) =>
    Array.from({ length: spec.scale }, (_, ordinal) => containerOf(project, spec, ordinal, sources)),
  )

/** The containers that one waits for, each with whether it must be healthy first. */
export const forerunnersOf = ({ after }: Container, all: readonly Container[]): [Container, mustBeHealthy: boolean][] =>
  after.flatMap(({ service, isReady }) =>
    all
      .filter(({ spec }) => spec.name === service)
      .map((one): [Container, boolean] => [one, isReady && one.healthcheck !== undefined]),
  )
