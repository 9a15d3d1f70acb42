import { constants } from "node:os"
import type Docker from "dockerode"
import type { Instance, Whereabouts } from "../../../domain/instance/model.ts"
import { type ServicePort, targetPortOf } from "../../../domain/instance/template.ts"
import { OUTPUT_FILE_BYTES } from "../folders.ts"
import { type Argv, environmentOf, LOOPBACK } from "../launch.ts"
import type { Exit, Workload } from "../runtime.ts"
import { LABEL, labelsOf, type Proprietor, rolloutOf } from "./labels.ts"

const MAX_HOSTNAME_CHARS = 63
const SIGNALLED = 128

export interface Launch {
  readonly instance: Instance
  readonly proprietor: Proprietor
  readonly network: string
  readonly entrypoint: Argv | undefined
  readonly localImage: boolean
  readonly localRestarts: number
}

/** Always the same for an instance, so the engine refuses a second container for it. */
export const containerNameOf = ({ namespace, owner, ordinal, id }: Instance): string =>
  `rune-${namespace}-${owner.name}-${ordinal}-${id}`

const portKeyOf = (port: ServicePort): string => `${targetPortOf(port)}/${port.protocol}`

function bindingsOf(ports: readonly ServicePort[]): Docker.PortMap {
  const bindings: Docker.PortMap = {}
  for (const port of ports) {
    const HostPort = String(port.hostPort ?? "")
    const others = (bindings[portKeyOf(port)] ?? []).filter((other) => other.HostPort !== HostPort)
    bindings[portKeyOf(port)] = [...others, { HostIp: LOOPBACK, HostPort }]
  }
  return bindings
}

export function configOf(launch: Launch): Docker.ContainerCreateOptions {
  const { instance, network, entrypoint } = launch
  const { image, args, ports = [] } = instance.template
  const service = `${instance.owner.name}.${instance.namespace}`
  return {
    Image: image,
    Hostname: instance.name.slice(0, MAX_HOSTNAME_CHARS),
    Entrypoint: entrypoint && [...entrypoint],
    Cmd: args && [...args],
    Env: Object.entries(environmentOf(instance, `${service}.rune`)).map(([name, value]) => `${name}=${value}`),
    ExposedPorts: Object.fromEntries(ports.map((port) => [portKeyOf(port), {}])),
    Labels: {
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
      NetworkMode: network,
      PortBindings: bindingsOf(ports),
      DnsSearch: [`${instance.namespace}.rune`],
      // Under Docker's own ndots:0, musl never uses the search domain.
      DnsOptions: ["ndots:1"],
      LogConfig: { Type: "json-file", Config: { "max-size": String(OUTPUT_FILE_BYTES), "max-file": "2" } },
      RestartPolicy: { Name: "no" },
    },
    NetworkingConfig: { EndpointsConfig: { [network]: { Aliases: [`${service}.rune`, service] } } },
  }
}

function whereaboutsOf({ Id, Config, NetworkSettings }: Docker.ContainerInspectInfo, network: string): Whereabouts {
  const ports: readonly ServicePort[] = JSON.parse(Config.Labels[LABEL.ports] ?? "[]")
  const localRestarts = Number(Config.Labels[LABEL.localRestarts])
  const ephemeralFor = (key: string): number | undefined =>
    NetworkSettings.Ports?.[key]
      ?.map(({ HostPort }) => Number(HostPort))
      .find((bound) => !ports.some((port) => portKeyOf(port) === key && port.hostPort === bound))
  return {
    containerId: Id,
    ip: NetworkSettings.Networks[network]?.IPAddress ?? "",
    endpoints: ports.flatMap((declared) => {
      const port = declared.hostPort ?? ephemeralFor(portKeyOf(declared))
      return port ? [{ name: declared.name, host: LOOPBACK, port }] : []
    }),
    ...(Config.Labels[LABEL.localImage] === "true" && { localImage: true }),
    ...(localRestarts > 0 && { localRestarts }),
  }
}

function exitOf({ ExitCode: code, OOMKilled: outOfMemory }: Docker.ContainerInspectInfo["State"]): Exit {
  if (code < 0 || code > 255) return {}
  const signal = Object.entries(constants.signals).find(([, number]) => SIGNALLED + number === code)?.[0]
  return { code, outOfMemory, ...(signal && { signal }) }
}

export function workloadOf(container: Docker.ContainerInspectInfo, network: string): Workload {
  const { State } = container
  if (State.Running) return { state: "running", whereabouts: whereaboutsOf(container, network) }
  return State.Status === "created" ? { state: "unstarted" } : { state: "ended", exit: exitOf(State) }
}
