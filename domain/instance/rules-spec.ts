import { clashesAmong } from "../config/reference-spec.ts"
import { type Fault, repeatFinder } from "../core/fields.ts"
import { portRangeOf } from "../network/policy-spec.ts"
import { mountPathOf } from "../package/mount-spec.ts"
import { isWithin } from "../volume/mount-spec.ts"
import { runtimeOf, type TemplateSpec, targetPortOf, tmpfsOf } from "./template.ts"

const CONTAINER_ONLY = {
  image: "",
  imagePull: "",
  imagePullAnonymous: "",
  imageRegistry: "",
  imageVolumes: "",
  registry: "",
  command: "; a process takes process.command",
  args: "; a process takes process.args",
  user: "; a process takes process.securityContext.user",
  workingDir: "; a process takes process.workingDir",
  readOnlyRoot: "; a process takes process.securityContext.readOnlyFS",
  securityContext: "; a process takes process.securityContext",
  container: "",
  networks: "; a process shares its node's network",
  tmpfs: "",
  shmSize: "",
  networkPolicy: "; a process shares its node's network",
} as const

const SYSTEM_PATHS = [
  "/proc",
  "/sys",
  "/dev",
  "/run/docker.sock",
  "/var/run/docker.sock",
  "/run/containerd",
  "/var/run/containerd",
]

function checkRuntime(template: TemplateSpec, fault: Fault): void {
  if (runtimeOf(template) === "container") {
    if (template.image === undefined) fault("is required, unless the service has a process", "image")
    if (template.process) fault("cannot be used when runtime is container", "process")
    return
  }
  for (const [at, { user }] of template.tasks?.entries() ?? [])
    if (user) fault("is for containers; a process's task runs as the process does", "tasks", at, "user")
  for (const [check, { type }] of Object.entries(template.health ?? {}))
    if (type === "image") fault("cannot be image for a process", "health", check, "type")
  for (const [at, { propagation }] of template.volumes?.entries() ?? [])
    if (propagation) fault("is for containers", "volumes", at, "propagation")
  if (!template.process) fault("is required when runtime is process", "process")
  for (const [key, instead] of Object.entries(CONTAINER_ONLY))
    if (key in template) fault(`is for containers${instead}`, key)
}

function checkPorts(template: TemplateSpec, fault: Fault): void {
  const repeats = repeatFinder()
  for (const [at, port] of template.ports?.entries() ?? []) {
    if (repeats(`name ${port.name}`)) fault("is used by an earlier port", "ports", at, "name")
    // Two names for one port are fine. Two targets for it are not.
    const isAlias = repeats(`route ${port.port}/${port.protocol} ${targetPortOf(port)}`)
    if (repeats(`port ${port.port}/${port.protocol}`) && !isAlias)
      fault("is used by an earlier port", "ports", at, "port")
    if (port.hostIP && runtimeOf(template) === "process")
      fault("is for containers; a process binds its own address", "ports", at, "hostIP")
    else if (port.hostIP && !port.hostPort) fault("needs a hostPort, which may be auto", "ports", at, "hostIP")
    if (port.hostPort === undefined) continue
    if (port.hostPort !== "auto" && repeats(`host ${port.hostPort}/${port.protocol}`))
      fault("is used by an earlier port", "ports", at, "hostPort")
    if (runtimeOf(template) === "process" && port.hostPort !== targetPortOf(port))
      fault("must be the port that the process listens on, or be left out", "ports", at, "hostPort")
  }
}

function checkPolicy({ networkPolicy, ports = [] }: TemplateSpec, fault: Fault): void {
  for (const direction of ["ingress", "egress"] as const)
    for (const [at, rule] of networkPolicy?.[direction]?.entries() ?? []) {
      // A cidr has no named ports, so a name beside one is the service's own.
      const namesOwnPorts = "from" in rule || rule.to.some(({ cidr }) => cidr)
      for (const [position, text] of rule.ports?.entries() ?? [])
        if (namesOwnPorts && !portRangeOf(text) && !ports.some(({ name }) => name === text))
          fault("is not the name of one of the service's ports", "networkPolicy", direction, at, "ports", position)
    }
}

function checkNetworks(template: TemplateSpec, fault: Fault): void {
  const { networks, networkPolicy, container } = template
  if (networks && networkPolicy) fault("cannot be used with networks", "networkPolicy")
  const repeats = repeatFinder()
  for (const [at, { name }] of networks?.entries() ?? [])
    if (repeats(name)) fault("is used by an earlier network", "networks", at, "name")
  for (const key of container?.network ? ["ports", "networks", "networkPolicy", "dnsAliases"] : [])
    if (key in template) fault(`cannot be used when container.network is ${container?.network}`, key)
}

function checkMounts(template: TemplateSpec, fault: Fault): void {
  if (!template.tmpfs && !template.packages && !template.secretMounts && !template.configmapMounts && !template.volumes)
    return
  const repeats = repeatFinder()
  const places = (template.tmpfs ?? []).map((tmpfs, at) => ({ path: tmpfsOf(tmpfs).path, field: ["tmpfs", at] }))
  const holderCount = places.length + (template.volumes?.length ?? 0)
  for (const list of ["volumes", "secretMounts", "configmapMounts"] as const)
    for (const [at, { name, mountPath }] of template[list]?.entries() ?? []) {
      if (repeats(`${list} ${name}`)) fault("is used by an earlier mount", list, at, "name")
      places.push({ path: mountPath, field: [list, at, "mountPath"] })
    }
  for (const [at, mount] of template.packages?.entries() ?? [])
    places.push({ path: mountPathOf(mount), field: ["packages", at, mount.mountPath ? "mountPath" : "name"] })
  const paths = places.map(
    ({ path }) =>
      `/${path
        .split("/")
        .filter((segment) => segment !== "" && segment !== ".")
        .join("/")}`,
  )
  // Folders of files are read-only, so nothing can be mounted inside them. A tmpfs or a volume can hold mounts.
  const nested = new Set(clashesAmong(paths.slice(holderCount)).map((at) => at + holderCount))
  for (const [at, path] of paths.entries()) {
    const field = places[at]?.field ?? []
    const isHostPath = field[0] === "volumes" && template.volumes?.[Number(field[1])]?.hostPath !== undefined
    const isSystem = !isHostPath && SYSTEM_PATHS.some((system) => `${path}/`.startsWith(`${system}/`))
    if (path === "/" || path.split("/").includes("..")) fault("must be below / and have no .. in it", ...field)
    else if (isSystem) fault("is a system path, which cannot be mounted over", ...field)
    else if (repeats(path) || nested.has(at)) fault("clashes with another mount's path", ...field)
  }
}

function checkInitSteps(template: TemplateSpec, fault: Fault): void {
  const repeats = repeatFinder()
  const isProcess = runtimeOf(template) === "process"
  for (const [at, step] of template.initSteps?.entries() ?? []) {
    const faultIn: Fault = (issue, ...path) => fault(issue, "initSteps", at, ...path)
    if (repeats(step.name)) faultIn("is used by an earlier step", "name")
    if (!isProcess && step.image === undefined) faultIn("is required", "image")
    for (const key of ["image", "securityContext"]) if (isProcess && key in step) faultIn("is for containers", key)
    for (const list of ["volumes", "secretMounts", "configmapMounts"] as const)
      for (const [position, name] of step[list]?.entries() ?? [])
        if (!template[list]?.some((mount) => mount.name === name))
          faultIn(`is not one of the service's ${list}`, list, position)
    const { volume, path = "/" } = step.runIf ?? {}
    const mount = template.volumes?.find(({ name }) => name === volume && (step.volumes?.includes(name) ?? true))
    if (volume && !mount) faultIn("is not one of the service's volumes", "runIf", "volume")
    if (mount && !isWithin(mount.mountPath, path)) faultIn("must be inside that volume's mountPath", "runIf", "path")
  }
}

function checkVolumes({ volumes = [], mode }: TemplateSpec, fault: Fault): void {
  for (const [at, { claimTemplate }] of volumes.entries())
    if (claimTemplate && mode === "global") fault("cannot be used when mode is global", "volumes", at, "claimTemplate")
}

function checkChoices(
  {
    imageRegistry,
    registry,
    imagePullAnonymous,
    mode,
    atMostOne,
    restartPolicy,
    restartLimit,
    ulimits = {},
  }: TemplateSpec,
  fault: Fault,
): void {
  if ([imageRegistry, registry?.name, registry?.auth, imagePullAnonymous].filter(Boolean).length > 1)
    fault(
      "must be the only one of imageRegistry, registry.name, registry.auth and imagePullAnonymous",
      registry ? "registry" : "imageRegistry",
    )
  if (restartLimit && restartPolicy !== "OnFailure") fault("is only for the restartPolicy OnFailure", "restartLimit")
  if (mode === "global" && atMostOne) fault("cannot be used when mode is global", "atMostOne")
  for (const [name, limit] of Object.entries(ulimits))
    if (typeof limit === "object" && limit.hard !== -1 && (limit.soft > limit.hard || limit.soft === -1))
      fault("must not be above the hard limit", "ulimits", name, "soft")
}

export function checkTemplate(template: TemplateSpec, fault: Fault): void {
  for (const check of [
    checkRuntime,
    checkPorts,
    checkPolicy,
    checkNetworks,
    checkMounts,
    checkVolumes,
    checkInitSteps,
    checkChoices,
  ])
    check(template, fault)
}
