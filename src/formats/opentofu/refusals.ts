import { mountsOf, type Reference, sourceKeyOf } from "../../../domain/config/reference-spec.ts"
import { parseBytes } from "../../../domain/core/quantity.ts"
import { limitsOf, requestsOf } from "../../../domain/instance/resources-spec.ts"
import { targetPortOf } from "../../../domain/instance/template.ts"
import { dependencyOf } from "../../../domain/service/dependency-spec.ts"
import type { ServiceSpec } from "../../../domain/service/model.ts"
import type { VolumeSpec } from "../../../domain/volume/model.ts"
import { variableFor } from "./containers.ts"

export type Form = "compose" | "native"

/** A field, and why it cannot be translated. */
export type Untranslatable = readonly [field: string, why: string]

/** Any other field is refused, so a new one is never dropped unawares. */
const TRANSLATED: ReadonlySet<string> = new Set<keyof ServiceSpec>([
  ...(["name", "namespace", "labels", "scale", "runtime", "mode", "image", "imagePull", "command", "args"] as const),
  ...(["user", "workingDir", "env", "envFrom", "secretMounts", "configmapMounts", "volumes", "tmpfs"] as const),
  ...(["readOnlyRoot", "shmSize", "ulimits", "securityContext", "ports", "dnsAliases", "resources", "health"] as const),
  ...(["restartPolicy", "stopSignal", "stopGracePeriodSeconds", "dependencies"] as const),
])

const NO_EQUAL = "has no equal on a plain Docker host"
export const MEBIBYTE = 1024 * 1024

const given = (fields: object | undefined, names: readonly string[]): string[] =>
  Object.entries(fields ?? {}).flatMap(([name, value]) => (names.includes(name) && value !== undefined ? name : []))

export function unfitStorage(storage: Omit<VolumeSpec, "name" | "namespace"> | undefined): string[] {
  const { storageClassName = "local", parameters = {}, snapshotSchedule } = storage ?? {}
  return [
    ...(storageClassName === "local" ? [] : ["storageClassName"]),
    ...(Object.keys(parameters).length > 0 ? ["parameters"] : []),
    ...(snapshotSchedule ? ["snapshotSchedule"] : []),
  ]
}

export function untranslatableIn(spec: ServiceSpec, form: Form, exported: readonly string[]): Untranslatable[] {
  const { ports = [], health = {}, namespace, resources, shmSize = "0" } = spec
  const found: Untranslatable[] = []
  const refuse = (isSo: unknown, field: string, why: string): void => void (isSo && found.push([field, why]))
  for (const [field, value] of Object.entries(spec))
    refuse(value !== undefined && !TRANSLATED.has(field), field, NO_EQUAL)
  refuse(!spec.image, "image", "is needed: only a container can be exported")
  refuse(health.liveness, "health.liveness", "needs a restart of what is unhealthy, which Docker does not do")
  refuse(
    health.readiness && health.readiness.type !== "exec",
    "health.readiness",
    "must be a command for Docker to run it",
  )
  refuse((health.readiness?.successThreshold ?? 1) > 1, "health.readiness.successThreshold", NO_EQUAL)
  refuse(spec.securityContext?.seccompProfile, "securityContext.seccompProfile", NO_EQUAL)
  refuse(
    spec.readOnlyRoot && mountsOf(spec, namespace).length > 0,
    "readOnlyRoot",
    "leaves no way to copy its mounted files in",
  )
  for (const port of ports) {
    refuse(
      targetPortOf(port) !== port.port,
      "ports",
      `maps ${port.port} to ${port.targetPort}, which takes a service address`,
    )
    refuse(port.hostPort === "auto", "ports", "has a hostPort that the cluster allots")
    refuse(port.hostPort && spec.scale > 1, "ports", "has a hostPort, which only one instance on a host can take")
  }
  for (const mount of spec.volumes ?? [])
    for (const field of [
      ...given(mount, ["subPath", "createHostPath", "fsUser", "fsGroup", "fsMode"]),
      ...unfitStorage(mount.claimTemplate),
    ])
      refuse(true, "volumes", `has ${field}, which ${NO_EQUAL}`)
  for (const { kind, name, readyWhen, ...where } of (spec.dependencies ?? []).map((one) =>
    dependencyOf(one, namespace),
  )) {
    const isInside = kind === "service" && where.namespace === namespace && exported.includes(name)
    refuse(
      (kind === "service" || kind === "job") && !isInside,
      "dependencies",
      `has ${kind} "${name}", which is not exported`,
    )
    refuse(
      readyWhen === "completed" || where.timeoutSeconds,
      "dependencies",
      `waits for "${name}" in a way that ${NO_EQUAL}`,
    )
  }
  if (form === "native") {
    const isWhole = (bytes = 0): boolean => bytes % MEBIBYTE === 0
    refuse(spec.imagePull === "always", "imagePull", "cannot be always with the Docker provider")
    refuse(!isWhole(parseBytes(shmSize)), "shmSize", "must be whole mebibytes for the Docker provider")
    refuse(
      ![limitsOf(resources), requestsOf(resources)].every(({ memory }) => isWhole(memory)),
      "resources.memory",
      "must be whole mebibytes for the Docker provider",
    )
  }
  return found
}

/** Keys of secrets that differ only in their punctuation would be one variable. */
export function clashingVariables(keys: readonly Reference[], home: string): string[] {
  const seen = new Map<string, string>()
  return keys.flatMap((reference) => {
    const [variable, title] = [variableFor(reference, home), `${sourceKeyOf(reference)}/${reference.key}`]
    const other = seen.get(variable) ?? title
    seen.set(variable, other)
    return other === title ? [] : `${other} and ${title} would both be the variable ${variable}`
  })
}
