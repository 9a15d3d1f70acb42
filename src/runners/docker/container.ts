import type Docker from "dockerode"
import { SELF } from "../../../domain/instance/container-spec.ts"
import type { Instance, Whereabouts } from "../../../domain/instance/model.ts"
import { type ServicePort, targetPortOf } from "../../../domain/instance/template.ts"
import { exitWithStatus } from "../endings.ts"
import { launchFailed } from "../faults.ts"
import { OUTPUT_FILE_BYTES } from "../folders.ts"
import { type Argv, environmentOf, LOOPBACK, publicationOf } from "../launch.ts"
import type { Attachment } from "../overlay.ts"
import type { Bind, Exit, Launch, Workload } from "../runtime.ts"
import type { RunnerSettings } from "../settings.ts"
import { partsOf } from "../workload-id.ts"
import { referenceOf } from "./image-names.ts"
import { LABEL, labelsOf, type Proprietor, rolloutOf } from "./labels.ts"
import { logConfigOf } from "./options.ts"
import { OVERLAY_NETWORK } from "./overlay-network.ts"
import { dockerMountOf } from "./volumes.ts"

const MAX_HOSTNAME_CHARS = 63

export interface Blueprint extends Pick<Launch, "env" | "localRestarts"> {
  readonly instance: Instance
  readonly proprietor: Proprietor
  readonly network: string
  /** In kernel mode. */
  readonly attachment?: Attachment
  readonly entrypoint: Argv | undefined
  readonly localImage: boolean
  readonly binds: readonly Bind[]
  readonly confinement: Docker.HostConfig
  /** Published too, if they are not among its ports. */
  readonly probedPorts: readonly number[]
  readonly settings?: RunnerSettings
}

/** Always the same for an instance, so the engine refuses a second container for it. */
export const containerNameOf = ({ namespace, owner, ordinal, id }: Instance): string =>
  `rune-${namespace}-${owner.name}-${ordinal}-${id}`

const portKeyOf = (port: ServicePort): string => `${targetPortOf(port)}/${port.protocol}`

/** The declared ports, each with the number that it was allotted in place of `auto`. */
type ResolvedPort = Omit<ServicePort, "hostPort"> & { readonly hostPort?: number }

const resolvedPortsOf = (instance: Instance): ResolvedPort[] =>
  (instance.template.ports ?? []).map((port) => ({ ...port, hostPort: publicationOf(instance, port).port }))

function bindingsOf(ports: readonly ResolvedPort[]): Docker.PortMap {
  const bindings: Docker.PortMap = {}
  for (const port of ports) {
    const HostPort = String(port.hostPort ?? "")
    const others = (bindings[portKeyOf(port)] ?? []).filter((other) => other.HostPort !== HostPort)
    bindings[portKeyOf(port)] = [...others, { HostIp: port.hostIP ?? LOOPBACK, HostPort }]
  }
  return bindings
}

/** In local mode the engine's own DNS answers for services. */
export function aliasesOf({ id, owner, namespace, ordinal, template }: Instance): string[] {
  if (owner.kind !== "service" || partsOf(id).initStep !== undefined) return []
  const names = [owner.name, ...(template.dnsAliases ?? [])].map((name) => `${name}.${namespace}`)
  const own = `${owner.name}-${ordinal}.${owner.name}.${namespace}`
  // Only on its namespace's own networks can a bare name mean nobody else.
  const bare = template.networks ? [owner.name, ...(template.dnsAliases ?? [])] : []
  return [...[...names, own].flatMap((name) => [`${name}.rune`, name]), ...bare]
}

function endpointOf({ instance, attachment }: Blueprint): Docker.EndpointSettings {
  if (!attachment) return { Aliases: aliasesOf(instance) }
  if (!instance.address) throw launchFailed("It was placed before its node took up the kernel network mode.")
  return { IPAMConfig: { IPv4Address: instance.address } }
}

/** In local mode the engine chooses the address, and its DNS gives that for the container's names, ready or not. */
function extraHostsOf({ instance: { template, address }, attachment }: Blueprint): string[] {
  const hosts = (template.container?.extraHosts ?? []).flatMap((entry) => {
    if (!entry.endsWith(`:${SELF}`)) return entry
    return attachment && address ? entry.slice(0, -SELF.length) + address : []
  })
  return [...(template.pinnedHosts ?? []), ...hosts]
}

function resolverOf({ instance: { namespace, template }, attachment }: Blueprint): Docker.HostConfig {
  const { network, dnsServers = [], dnsSearch = [], dnsOptions = [] } = template.container ?? {}
  if (network) return { Dns: [...dnsServers], DnsSearch: [...dnsSearch], DnsOptions: [...dnsOptions] }
  return {
    Dns: [...(attachment ? [attachment.gateway] : []), ...dnsServers],
    DnsSearch: [`${namespace}.rune`, ...dnsSearch],
    // Under Docker's own ndots:0, musl never uses the search domain. But once it is set, Docker forwards no bare name,
    // which nginx asks for, and which a node in kernel mode answers itself.
    DnsOptions: attachment ? [...dnsOptions] : ["ndots:1", ...dnsOptions],
  }
}

export function configOf(launch: Blueprint): Docker.ContainerCreateOptions {
  const { instance, network, attachment, entrypoint } = launch
  const { containerLogBytes = OUTPUT_FILE_BYTES, containerLogFiles = 2 } = launch.settings ?? {}
  const { args, user, workingDir, stopSignal, container = {} } = instance.template
  const ports = resolvedPortsOf(instance)
  const probed = launch.probedPorts.map((port): ResolvedPort => ({ name: "", port, protocol: "tcp" }))
  const published = [...ports, ...probed.filter((one) => !ports.some((port) => portKeyOf(port) === portKeyOf(one)))]
  const hasNodesName = container.network === "host" || container.uts === "host"
  const service = `${instance.owner.name}.${instance.namespace}`
  return {
    Image: referenceOf(instance),
    User: user,
    WorkingDir: workingDir,
    StopSignal: stopSignal,
    Hostname: container.hostname ?? (hasNodesName ? undefined : instance.name.slice(0, MAX_HOSTNAME_CHARS)),
    Domainname: container.domainname,
    Tty: container.tty,
    OpenStdin: container.stdinOpen,
    Entrypoint: entrypoint && [...entrypoint],
    Cmd: args && [...args],
    Env: Object.entries(environmentOf(instance, `${service}.rune`, launch.env)).map(
      ([name, value]) => `${name}=${value}`,
    ),
    ExposedPorts: Object.fromEntries(published.map((port) => [portKeyOf(port), {}])),
    Labels: {
      ...container.labels,
      ...labelsOf(launch.proprietor),
      [LABEL.instance]: instance.id,
      [LABEL.namespace]: instance.namespace,
      [LABEL.service]: instance.owner.name,
      [LABEL.rollout]: rolloutOf(instance),
      [LABEL.ports]: JSON.stringify(ports),
      [LABEL.localImage]: String(launch.localImage),
      [LABEL.localRestarts]: String(launch.localRestarts),
    },
    HostConfig: {
      ...launch.confinement,
      NetworkMode: container.network ?? network,
      // On the overlay, a container is reached at its own address.
      PortBindings: bindingsOf(attachment ? ports.filter(({ hostPort }) => hostPort) : published),
      // Unlike `Binds`, these fail when the engine does not see the source, and make no empty folder of it.
      Mounts: launch.binds.map(dockerMountOf).concat(launch.confinement.Mounts ?? []),
      ExtraHosts: extraHostsOf(launch),
      ...resolverOf(launch),
      LogConfig: logConfigOf(container, containerLogBytes, containerLogFiles),
      RestartPolicy: { Name: "no" },
    },
    NetworkingConfig: container.network ? undefined : { EndpointsConfig: { [network]: endpointOf(launch) } },
  }
}

function whereaboutsOf({ Id, Config, HostConfig, NetworkSettings }: Docker.ContainerInspectInfo): Whereabouts {
  const { NetworkMode: network = "" } = HostConfig
  const ip = NetworkSettings.Networks[network]?.IPAddress ?? ""
  const ports: readonly ResolvedPort[] = JSON.parse(Config.Labels[LABEL.ports] ?? "[]")
  const localRestarts = Number(Config.Labels[LABEL.localRestarts])
  const ephemeralFor = (key: string): number | undefined =>
    NetworkSettings.Ports?.[key]
      ?.map(({ HostPort }) => Number(HostPort))
      .find((bound) => !ports.some((port) => portKeyOf(port) === key && port.hostPort === bound))
  return {
    containerId: Id,
    ip,
    endpoints: ports.flatMap((declared) => {
      const port = declared.hostPort ?? ephemeralFor(portKeyOf(declared))
      if (port) return [{ name: declared.name, host: declared.hostIP ?? LOOPBACK, port }]
      return network === OVERLAY_NETWORK ? [{ name: declared.name, host: ip, port: targetPortOf(declared) }] : []
    }),
    ...(Config.Labels[LABEL.localImage] === "true" && { localImage: true }),
    ...(localRestarts > 0 && { localRestarts }),
  }
}

const exitOf = ({ ExitCode: code, OOMKilled: outOfMemory }: Docker.ContainerInspectInfo["State"]): Exit =>
  code < 0 || code > 255 ? {} : { ...exitWithStatus(code), outOfMemory }

export function workloadOf(container: Docker.ContainerInspectInfo): Workload {
  const { State } = container
  if (State.Running) return { state: "running", whereabouts: whereaboutsOf(container) }
  return State.Status === "created" ? { state: "unstarted" } : { state: "ended", exit: exitOf(State) }
}
