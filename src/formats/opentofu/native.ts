import { block, Code, fileOf, secretVariable, template } from "./blocks.ts"
import { type Container, forerunnersOf, variablesIn } from "./containers.ts"
import { MEBIBYTE } from "./refusals.ts"

const CPU_PERIOD_MICROS = 100_000

/** A label of a block cannot begin with a digit. */
const labelOf = (name: string): string => name.replace(/^\d/, "_$&")

const mebibytes = (bytes?: number): number | undefined => bytes && bytes / MEBIBYTE

/** As Docker reports it, since the provider would take another spelling for a change. */
const spelled = (capability: string): string => capability.toUpperCase().replace(/^(?!CAP_|ALL$)/, "CAP_")

const isLocal = ({ spec }: Container): boolean => spec.imagePull === "never"

const imageOf = (container: Container): string =>
  isLocal(container)
    ? block(`data "docker_image" "${labelOf(container.spec.name)}"`, { name: container.spec.image })
    : block(`resource "docker_image" "${labelOf(container.spec.name)}"`, {
        name: container.spec.image,
        keep_locally: true,
      })

function resourceOf(project: string, container: Container, all: readonly Container[]): string {
  const { name, spec, limits, healthcheck } = container
  const { privileged, capAdd: add, capDrop: drop } = spec.securityContext ?? {}
  const image = labelOf(spec.name)
  const after = forerunnersOf(container, all).map(([one]) => new Code(`docker_container.${labelOf(one.name)}`))
  const isAwaited = all.some((other) =>
    forerunnersOf(other, all).some(([one, mustBeHealthy]) => one === container && mustBeHealthy),
  )
  const attributes = {
    name: `${project}-${name}`,
    image: new Code(isLocal(container) ? `data.docker_image.${image}.id` : `docker_image.${image}.image_id`),
    hostname: name.slice(0, 63),
    entrypoint: container.entrypoint,
    command: spec.args,
    user: spec.user,
    working_dir: spec.workingDir,
    env: container.env.map(([variable, pieces]) => template([`${variable}=`, ...pieces])),
    tmpfs: container.tmpfs.length > 0 ? Object.fromEntries(container.tmpfs) : undefined,
    read_only: spec.readOnlyRoot,
    shm_size: mebibytes(limits.shm),
    // The provider reads `cpus` back rounded, and would replace the container at each apply.
    cpu_period: limits.cpus && CPU_PERIOD_MICROS,
    cpu_quota: limits.cpus && Math.round(limits.cpus * CPU_PERIOD_MICROS),
    cpu_shares: limits.cpuShares,
    memory: mebibytes(limits.memory),
    memory_swap: mebibytes(limits.memory),
    memory_reservation: mebibytes(limits.memoryReservation),
    privileged,
    restart: container.restart,
    must_run: container.restart === "unless-stopped" ? undefined : false,
    stop_signal: spec.stopSignal,
    stop_timeout: container.stopSeconds,
    destroy_grace_seconds: container.stopSeconds,
    wait: isAwaited || undefined,
    depends_on: after.length > 0 ? after : undefined,
  }
  return block(
    `resource "docker_container" "${labelOf(name)}"`,
    attributes,
    block("networks_advanced", { name: new Code("docker_network.default.name"), aliases: container.aliases }),
    ...container.ports.map((port) => block("ports", port)),
    ...container.mounts.map((mount) => block("mounts", mount)),
    ...container.files.map(([file, pieces]) => block("upload", { file, content: template(pieces) })),
    ...container.ulimits.map((limit) => block("ulimit", limit)),
    ...Object.entries(spec.labels ?? {}).map(([label, value]) => block("labels", { label, value })),
    ...(add || drop ? [block("capabilities", { add: add?.map(spelled), drop: drop?.map(spelled) })] : []),
    ...(healthcheck ? [block("healthcheck", healthcheck)] : []),
  )
}

/** Volumes are no resources: Docker makes each when it is first mounted, so no destroy can take one. */
export function nativeRoot(project: string, containers: readonly Container[]): Record<string, string> {
  const main = fileOf(
    block(
      "terraform",
      {},
      block("required_providers", { docker: { source: "kreuzwerker/docker", version: "~> 4.2" } }),
    ),
    ...variablesIn(containers).map(secretVariable),
    block('resource "docker_network" "default"', { name: project }),
    ...new Set(containers.map(imageOf)),
    ...containers.map((container) => resourceOf(project, container, containers)),
  )
  return { "main.tf": main }
}
