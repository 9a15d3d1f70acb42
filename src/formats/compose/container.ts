import { resolve } from "node:path"
import { quote } from "shlex"
import { fragmentsOf, KEY_PATTERN } from "../../../domain/config/reference-spec.ts"
import { originOf } from "./findings.ts"
import type { DeviceRequest, Service } from "./grammar.ts"
import { slug } from "./names.ts"
import { filled } from "./project.ts"
import { type Sheet, sizeOf } from "./sheet.ts"

/** The keys whose values need no change, and their fields. */
const FIELDS: Partial<Record<keyof Service, string>> = {
  working_dir: "workingDir",
  read_only: "readOnlyRoot",
  ulimits: "ulimits",
  stop_grace_period: "stopGracePeriodSeconds",
  privileged: "securityContext.privileged",
  cap_add: "securityContext.capAdd",
  cap_drop: "securityContext.capDrop",
  hostname: "container.hostname",
  domainname: "container.domainname",
  dns_opt: "container.dnsOptions",
  init: "container.init",
  tty: "container.tty",
  stdin_open: "container.stdinOpen",
  platform: "container.platform",
  group_add: "container.groups",
  logging: "container.logging",
  cpuset: "container.cpuset",
  mem_swappiness: "container.swappiness",
  oom_score_adj: "container.oomScoreAdjust",
  oom_kill_disable: "container.oomKillDisable",
  device_cgroup_rules: "container.deviceRules",
  runtime: "container.ociRuntime",
  pid: "container.pid",
  ipc: "container.ipc",
  uts: "container.uts",
  userns_mode: "container.userns",
  cgroup: "container.cgroupns",
  cgroup_parent: "container.cgroupParent",
}

const PULLS: readonly (readonly [RegExp, string])[] = [
  [/^(missing|if_not_present|build|)$/, "missing"],
  [/^never$/, "never"],
  [/^(always|daily|weekly|refresh|every_\w+)$/, "always"],
]

const SECRET_NAME = /PASS|PWD|SECRET|TOKEN|CREDENTIAL|PRIVATE|SALT|KEY(?![a-z])/i
const URL_WITH_PASSWORD = /:\/\/[^\s/@:]*:[^\s/@]+@/

/** A command's first word is split again by its node. */
export const invocationOf = ([executable = "", ...args]: readonly string[]): { command: string; args: string[] } => ({
  command: /\s/.test(executable) ? quote(executable) : executable,
  args,
})

function putImage(sheet: Sheet): void {
  const { image, pull_policy = "" } = sheet.service
  const built = sheet.ledger.terms.images.get(sheet.member.key)
  const pull = PULLS.find(([pattern]) => pattern.test(pull_policy))?.[1]
  if (!pull) sheet.refuse("pull_policy", "must be always, missing, never, build, daily, weekly or every_DURATION")
  if (!built && !image) sheet.refuse(sheet.draft.origin, "needs an image or a build")
  sheet.put("image", built?.image ?? (image || "none"), "image")
  sheet.put("imagePull", built ? built.imagePull : pull, "pull_policy")
}

function putCommand(sheet: Sheet): void {
  const { entrypoint, command = [] } = sheet.service
  const words = [...(entrypoint ?? []), ...command]
  if (entrypoint && words.length === 0) sheet.refuse("entrypoint", "can be empty only beside a command")
  const invocation = entrypoint ? invocationOf(words) : { command: undefined, args: words }
  sheet.put("command", invocation.command, "entrypoint")
  sheet.put("args", invocation.args, "command")
}

/** What looks like a password goes into a secret, since a template is in the log for all to read. */
function putEnvironment(sheet: Sheet): void {
  const { ledger, member } = sheet
  const name = slug(`${ledger.project.name}-${member.key}-env`)
  const source = sheet.service.environment ? "environment" : "env_file"
  const isSecret = ([key, value]: [string, string]): boolean =>
    (URL_WITH_PASSWORD.test(value) || (SECRET_NAME.test(key) && !/_FILE$/i.test(key) && value !== "")) &&
    KEY_PATTERN.test(key) &&
    fragmentsOf(value, "").length === 1
  const secrets = ledger.terms.isOnPaper ? [] : [...member.environment].filter(isSecret)
  const references = secrets.map(([key]) => [key, `{{ secret:${name}/${key} }}`])
  sheet.put("env", Object.fromEntries([...member.environment, ...references]), source)
  if (secrets.length === 0) return
  const data = secrets.map(([key, value]) => [key, Buffer.from(value).toString("base64")])
  ledger.open("secret", name, member, sheet.at(source)).put("dataBase64", Object.fromEntries(data))
}

function putLimits(sheet: Sheet): void {
  const {
    cpus,
    cpu_quota = 0,
    cpu_period,
    mem_limit,
    mem_reservation,
    memswap_limit,
    pids_limit,
    deploy,
  } = sheet.service
  const { limits = {}, reservations = {} } = deploy?.resources ?? {}
  const cores = (count = 0): string | undefined => (count > 0 ? `${Math.round(count * 1000)}m` : undefined)
  const from = (key: keyof Service): keyof Service => (sheet.service[key] === undefined ? "deploy" : key)
  sheet.put("resources.cpu.limit", cores(limits.cpus ?? cpus ?? cpu_quota / (cpu_period || 100_000)), from("cpus"))
  sheet.put("resources.cpu.request", cores(reservations.cpus), "deploy")
  sheet.put("resources.memory.limit", sizeOf(limits.memory ?? mem_limit), from("mem_limit"))
  sheet.put("resources.memory.request", sizeOf(reservations.memory ?? mem_reservation), from("mem_reservation"))
  sheet.put("container.memorySwap", memswap_limit === -1 ? -1 : sizeOf(memswap_limit), "memswap_limit")
  sheet.put("container.pidsLimit", limits.pids ?? pids_limit, from("pids_limit"))
  sheet.put("container.cpuShares", sheet.service.cpu_shares || undefined, "cpu_shares")
}

function putDevices(sheet: Sheet): void {
  const { devices = {}, gpus = [], deploy } = sheet.service
  for (const device of Object.values(devices)) {
    const { source: hostPath, target: containerPath, permissions } = device
    sheet.add("container.devices", { hostPath, containerPath, permissions }, originOf(device))
  }
  const request = ({
    driver,
    count = "all",
    device_ids: ids,
    capabilities = ["gpu"],
    options,
  }: DeviceRequest): object => ({
    driver,
    count: ids ? undefined : count === "all" ? -1 : Number(count),
    ids,
    capabilities,
    options: filled(options),
  })
  for (const one of gpus) sheet.add("container.deviceRequests", request(one), "gpus")
  for (const one of deploy?.resources?.reservations?.devices ?? [])
    sheet.add("container.deviceRequests", request(one), originOf(one))
}

function putSecurity(sheet: Sheet): void {
  for (const written of sheet.service.security_opt ?? []) {
    const [name, value] = written.split(/[:=](.*)/s)
    const option = value === undefined ? name : `${name}=${value}`
    if (name !== "seccomp") sheet.add("container.securityOptions", option, "security_opt")
    else {
      const localhostProfile = resolve(sheet.ledger.project.directory, value ?? "")
      const profile = value === "unconfined" ? { type: value } : { type: "localhost", localhostProfile }
      sheet.put("securityContext.seccompProfile", profile, "security_opt")
    }
  }
}

/** Unset variables leave `1000:` or `:`, in which Docker takes what is missing for root's. */
export const userOf = (written = ""): string => written.replace(/:$/, "").replace(/^:/, "0:")

/** What runs, as whom, and within which limits. */
export function putContainer(sheet: Sheet): void {
  const { service, member } = sheet
  putImage(sheet)
  putCommand(sheet)
  putEnvironment(sheet)
  sheet.put("user", userOf(service.user), "user")
  for (const [key, field] of Object.entries(FIELDS) as [keyof Service, string][]) sheet.put(field, service[key], key)
  sheet.put("stopSignal", service.stop_signal?.replace(/^(?!sig|$)/i, "SIG"), "stop_signal")
  sheet.put("shmSize", sizeOf(service.shm_size), "shm_size")
  sheet.put("container.labels", member.labels, "labels")
  sheet.put("container.sysctls", filled(service.sysctls), "sysctls")
  putLimits(sheet)
  putDevices(sheet)
  putSecurity(sheet)
}
