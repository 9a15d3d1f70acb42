import { readFile } from "node:fs/promises"
import type Docker from "dockerode"
import { parseBytes } from "../../../domain/core/quantity.ts"
import type { SecurityContext } from "../../../domain/instance/security-spec.ts"
import { type Template, tmpfsOf } from "../../../domain/instance/template.ts"
import { policyOf } from "../../../domain/network/segment-spec.ts"
import { launchFailed } from "../faults.ts"
import { allowanceOf, CPU_PERIOD_MICROS, capabilityOf, ulimitsOf } from "../limits.ts"
import type { Lacks } from "../runtime.ts"
import { hostConfigOf } from "./options.ts"

/** The engine refuses less. */
const MIN_RESERVATION_BYTES = 6 * 1024 * 1024

export interface EngineInfo {
  readonly ServerVersion?: string
  readonly DockerRootDir?: string
  readonly MemoryLimit?: boolean
  readonly CpuCfsQuota?: boolean
}

/** Such an engine would only warn, and run the container without its limits. */
export const lacksOf = ({ MemoryLimit, CpuCfsQuota }: EngineInfo): Lacks =>
  MemoryLimit && CpuCfsQuota
    ? {}
    : { containerLimits: "Docker cannot limit memory and CPU: give it the memory and cpu cgroup controllers" }

/** The engine takes a profile's text, and knows nothing of files. The text is never quoted: it could be any file's. */
async function seccompOf({ seccompProfile }: SecurityContext): Promise<string[]> {
  const { type, localhostProfile: path } = seccompProfile ?? {}
  if (type === "unconfined") return ["seccomp=unconfined"]
  if (path === undefined) return []
  const profile = await readFile(path, { encoding: "utf8", signal: AbortSignal.timeout(5_000) })
    .then((text) => JSON.parse(text))
    .catch(() => undefined)
  if (typeof profile?.defaultAction !== "string")
    throw launchFailed(`The node has no seccomp profile at ${path}: it must be readable JSON, with a defaultAction.`)
  return [`seccomp=${JSON.stringify(profile)}`]
}

/**
 * A volume that goes with its container. Docker's own tmpfs mounts will not do: over a folder that the image has,
 * runc before 1.1.8 gives them its mode and not its owner, which leaves them to root alone.
 */
function memoryVolumeOf({
  path,
  size,
  exec,
  fsUser,
  fsGroup,
  fsMode = "1777",
}: ReturnType<typeof tmpfsOf>): Docker.MountSettings {
  const settings = Object.entries({ mode: fsMode, size: size && parseBytes(size), uid: fsUser, gid: fsGroup })
    .filter(([, value]) => value !== undefined)
    .map((pair) => pair.join("="))
  const o = ["nosuid", "nodev", ...(exec ? [] : ["noexec"]), ...settings].join(",")
  const DriverConfig = { Name: "local", Options: { type: "tmpfs", device: "tmpfs", o } }
  return { Type: "volume", Source: "", Target: path, VolumeOptions: { NoCopy: true, Labels: {}, DriverConfig } }
}

/** What a container may use and do. */
export async function confinementOf(template: Template): Promise<Docker.HostConfig> {
  const { resources, securityContext = {}, tmpfs = [], shmSize, container } = template
  const { cpuQuotaMicros, cpuShares, memoryLimit, memoryRequest } = allowanceOf(resources)
  // With raw sockets, it could send in the name of a neighbour that may go further.
  const unforgeable = policyOf(template)?.egress ? ["NET_RAW"] : []
  const dropped = [...(securityContext.capDrop ?? []), ...unforgeable].map(capabilityOf)
  return {
    ...(cpuQuotaMicros && { CpuQuota: cpuQuotaMicros, CpuPeriod: CPU_PERIOD_MICROS }),
    ...(memoryLimit && { Memory: memoryLimit, MemorySwap: memoryLimit, MemorySwappiness: 0 }),
    CpuShares: cpuShares,
    MemoryReservation: memoryRequest && Math.max(memoryRequest, MIN_RESERVATION_BYTES),
    ReadonlyRootfs: template.readOnlyRoot,
    ShmSize: shmSize === undefined ? undefined : parseBytes(shmSize),
    Mounts: tmpfs.map(tmpfsOf).map(memoryVolumeOf),
    Ulimits: ulimitsOf(template).map(({ name, soft, hard }) => ({ Name: name, Soft: soft, Hard: hard })),
    Privileged: securityContext.privileged,
    // Docker would let an addition win.
    CapAdd: securityContext.capAdd?.map(capabilityOf).filter((name) => !dropped.includes(name)),
    CapDrop: dropped,
    SecurityOpt: [...(await seccompOf(securityContext)), ...(container?.securityOptions ?? [])],
    ...(container && hostConfigOf(container)),
  }
}
