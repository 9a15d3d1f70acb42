import * as Schema from "effect/Schema"
import { AbsolutePath, between, Choice, MapOf, rule, Text, Whole } from "../core/fields.ts"
import { Size } from "./resources-spec.ts"
import { Account } from "./security-spec.ts"

const optional = Schema.optionalKey
const Flag = optional(Schema.Boolean)

const matching = (pattern: RegExp, message: string): Schema.String =>
  Schema.String.check(Schema.isPattern(pattern, { message }))

const List = <Item extends Schema.Constraint>(item: Item, most = 256): Schema.optionalKey<Schema.$Array<Item>> =>
  optional(Schema.Array(item).check(Schema.isMaxLength(most, { message: `must have at most ${most} entries` })))

const HostName = matching(/^\w[\w.-]{0,252}$/, "must be a host name")
const Word = matching(/^\w[\w./:@-]{0,254}$/, "must be one word")

/** In `extraHosts`, the container's own address. */
export const SELF = "self"

const Device = Schema.Struct({
  hostPath: AbsolutePath,
  containerPath: optional(AbsolutePath),
  permissions: optional(matching(/^[rwm]{1,3}$/, "must be some of r, w and m")),
})

const DeviceRequest = Schema.Struct({
  driver: optional(Word),
  /** -1 is all of them. */
  count: optional(Whole(-1, 1_024)),
  ids: List(Text),
  capabilities: List(Word),
  options: optional(MapOf(/^[\w./-]+$/, "is not an option's name", Text)),
})

const Logging = Schema.Struct({
  driver: optional(Word),
  options: optional(MapOf(/^[\w.-]+$/, "is not an option's name", Text)),
})

/** Settings that go to the container engine as they are. */
export const ContainerOptions = Schema.Struct({
  hostname: optional(HostName),
  domainname: optional(HostName),
  extraHosts: List(
    matching(
      /^[\w*][\w.-]{0,252}:([\da-fA-F.:]{2,45}|host-gateway|self)$/,
      "must be NAME:ADDRESS, NAME:host-gateway or NAME:self",
    ),
  ),
  /** Docker asks three servers, and in kernel mode the first is the node. */
  dnsServers: List(matching(/^[\da-fA-F.:]{2,45}$/, "must be an IP address"), 2),
  dnsSearch: List(HostName, 5),
  dnsOptions: List(Word),
  init: Flag,
  tty: Flag,
  stdinOpen: Flag,
  platform: optional(matching(/^\w+(\/\w+){0,2}$/, "must be a platform, such as linux/arm64")),
  groups: List(Account),
  labels: optional(MapOf(/^(?!runelog\.)[^\0]{1,512}$/, "is not a label that a container can be given", Text)),
  logging: optional(Logging),
  securityOptions: List(
    matching(
      /^(no-new-privileges(=(true|false))?|(apparmor|label)=[!-~]+)$/,
      "must be no-new-privileges, apparmor=PROFILE or label=OPTION",
    ),
  ),
  pidsLimit: optional(Whole(-1, 2 ** 22)),
  cpuset: optional(matching(/^\d+([,-]\d+)*$/, "must list processors, such as 0-3 or 0,2")),
  cpuShares: optional(Whole(2, 262_144)),
  /** Memory and swap together. */
  memorySwap: optional(Schema.Union([Size, Schema.Literal(-1)])),
  swappiness: optional(Whole(0, 100)),
  oomScoreAdjust: optional(Whole(-1_000, 1_000)),
  oomKillDisable: Flag,
  network: optional(Choice("host", "none")),
  pid: optional(Choice("host")),
  ipc: optional(Choice("host", "private", "shareable", "none")),
  uts: optional(Choice("host")),
  userns: optional(Choice("host")),
  cgroupns: optional(Choice("host", "private")),
  cgroupParent: optional(Text.check(rule((text: string) => text !== "", "must not be empty"))),
  sysctls: optional(MapOf(/^[\w./-]+$/, "is not a kernel parameter's name", Text)),
  devices: List(Device),
  deviceRules: List(matching(/^[abc] (\d+|\*):(\d+|\*) [rwm]{1,3}$/, 'must be a rule, such as "c 189:* rwm"')),
  deviceRequests: List(DeviceRequest),
  ociRuntime: optional(Word),
}).check(
  between(({ uts, hostname }, fault) => {
    if (uts && hostname) fault("cannot be used when uts is host", "hostname")
  }),
)
export type ContainerOptions = typeof ContainerOptions.Type

/** These keep output in the engine's own files. Any other is the engine's client, in the node's network. */
export const isFileLogging = ({ driver = "json-file" }: typeof Logging.Type = {}): boolean =>
  driver === "json-file" || driver === "local"

export function opensHost(options: ContainerOptions): boolean {
  const { network, pid, ipc, uts, userns, cgroupns, logging, securityOptions = [], oomScoreAdjust = 0 } = options
  const { sysctls, devices, deviceRules, deviceRequests, ociRuntime, cgroupParent, oomKillDisable } = options
  return (
    [network, pid, ipc, uts, userns, cgroupns].includes("host") ||
    [sysctls, devices, deviceRules, deviceRequests, ociRuntime, cgroupParent, oomKillDisable].some(Boolean) ||
    oomScoreAdjust < 0 ||
    !(isFileLogging(logging) || logging?.driver === "none") ||
    securityOptions.some((option) => !option.startsWith("no-new-privileges"))
  )
}
