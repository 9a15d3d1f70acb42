import type Docker from "dockerode"
import { parseBytes } from "../../../domain/core/quantity.ts"
import { type ContainerOptions, isFileLogging } from "../../../domain/instance/container-spec.ts"

/** What a template's `container` says of the host's side, and nothing for what it leaves out. */
export function hostConfigOf(options: ContainerOptions): Docker.HostConfig {
  const { memorySwap } = options
  const config = {
    Init: options.init,
    GroupAdd: options.groups,
    PidsLimit: options.pidsLimit,
    CpusetCpus: options.cpuset,
    CpuShares: options.cpuShares,
    MemorySwap: typeof memorySwap === "string" ? parseBytes(memorySwap) : memorySwap,
    MemorySwappiness: options.swappiness ?? (memorySwap === undefined ? undefined : null),
    OomScoreAdj: options.oomScoreAdjust,
    OomKillDisable: options.oomKillDisable,
    PidMode: options.pid,
    IpcMode: options.ipc,
    UTSMode: options.uts,
    UsernsMode: options.userns,
    CgroupnsMode: options.cgroupns,
    CgroupParent: options.cgroupParent,
    Sysctls: options.sysctls,
    Runtime: options.ociRuntime,
    DeviceCgroupRules: options.deviceRules,
    Devices: options.devices?.map(({ hostPath, containerPath = hostPath, permissions = "rwm" }) => ({
      PathOnHost: hostPath,
      PathInContainer: containerPath,
      CgroupPermissions: permissions,
    })),
    DeviceRequests: options.deviceRequests?.map(({ driver, count, ids, capabilities = [], options: Options }) => ({
      Driver: driver,
      Count: count,
      DeviceIDs: ids,
      Capabilities: [capabilities],
      Options,
    })),
  }
  return Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined))
}

/** Files of output stay within the node's limits, unless the template gives others. */
export function logConfigOf(
  { logging }: ContainerOptions,
  bytes: number,
  files: number,
): Docker.HostConfig["LogConfig"] {
  const limits = isFileLogging(logging) ? { "max-size": String(bytes), "max-file": String(files) } : {}
  return { Type: logging?.driver ?? "json-file", Config: { ...limits, ...logging?.options } }
}
