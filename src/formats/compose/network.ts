import { SELF } from "../../../domain/instance/container-spec.ts"
import { originOf } from "./findings.ts"
import type { Service } from "./grammar.ts"
import { namer } from "./names.ts"
import { type Member, type Project, tellRemarks } from "./project.ts"
import type { Sheet } from "./sheet.ts"
import { rangeIn } from "./syntax.ts"

const EVERY_ADDRESS = "0.0.0.0"
/** `expose` only documents ports, so a long range of them is not worth listing. */
const MAX_EXPOSED_IN_RANGE = 16

const isDetached = ({ network_mode = "" }: Service): boolean => network_mode === "host" || network_mode === "none"

function networksOf(service: Service): string[] {
  const named = Object.keys(service.networks ?? {})
  return isDetached(service) ? [] : named.length > 0 ? named : ["default"]
}

/** What a project says of its network as a whole. */
export interface Wiring {
  /** Its networks keep somebody apart, or are shared with other projects. If not, it is as open as its namespace. */
  readonly isSegmented: boolean
  /** The names that `links` give each service. */
  readonly linked: ReadonlyMap<string, readonly string[]>
}

export function wiringOf({ members, document: { networks = {} }, findings }: Project): Wiring {
  const services = [...members.values()].map(({ service }) => service)
  const sets = [...new Map(services.map(networksOf).map((keys) => [keys.join(), keys])).values()].filter(
    (keys) => keys.length > 0,
  )
  const used = [...new Set(sets.flat())].map((key) => networks[key])
  tellRemarks(used, findings)
  const linked = new Map<string, string[]>()
  for (const [key = "", alias] of services.flatMap(({ links = [] }) => links.map((link) => link.split(":"))))
    if (alias) linked.set(key, [...(linked.get(key) ?? []), alias])
  const isSegmented =
    used.some((network) => network?.external || network?.name) ||
    sets.some((keys) => keys.every((key) => networks[key]?.internal)) ||
    sets.some((keys) => sets.some((others) => !keys.some((key) => others.includes(key))))
  return { isSegmented, linked }
}

function putPorts(sheet: Sheet): void {
  const { ports = {}, expose = [] } = sheet.service
  const [nameFor, declared] = [namer(63), new Set<string>()]
  const declare = (port: number, protocol: string, name?: string): object => {
    declared.add(`${port}/${protocol}`)
    return { name: nameFor(name || `${protocol}-${port}`), port, protocol }
  }
  for (const port of Object.values(ports)) {
    const { target, published, host_ip, protocol = "tcp", name } = port
    const [first = 0, ...further] = published ? (rangeIn(published) ?? [Number.NaN]) : []
    if (further.length > 0) sheet.warn(originOf(port), `is published on ${first}, the first of its range`)
    const publication = { hostPort: first === 0 ? "auto" : first || -1, hostIP: host_ip || EVERY_ADDRESS }
    sheet.add("ports", { ...declare(target, protocol.toLowerCase(), name), ...publication }, originOf(port))
  }
  for (const entry of expose) {
    const [range = "", protocol = "tcp"] = entry.toLowerCase().split("/")
    const numbers = rangeIn(range) ?? sheet.refuse("expose", "must list ports or ranges, such as 5432 or 53/udp") ?? []
    for (const port of numbers.length > MAX_EXPOSED_IN_RANGE ? [] : numbers)
      if (!declared.has(`${port}/${protocol}`)) sheet.add("ports", declare(port, protocol), "expose")
  }
}

function aliasesOf({ key, service }: Member, { linked }: Wiring): Set<string> {
  const { container_name, hostname, networks = {} } = service
  const onNetworks = Object.values(networks).flatMap(({ aliases = [] }) => aliases)
  const names = [key, container_name, hostname, ...onNetworks, ...(linked.get(key) ?? [])]
  return new Set(names.flatMap((name) => (name ? name.toLowerCase() : [])))
}

function putMembership(sheet: Sheet, { isSegmented }: Wiring): void {
  const { service, ledger } = sheet
  const { networks = {} } = ledger.project.document
  for (const key of networksOf(service)) {
    const network = networks[key] ?? {}
    if (!networks[key] && key !== "default")
      sheet.refuse(
        originOf(service.networks ?? {}, key),
        `names the network "${key}", which the project does not define`,
      )
    if (isSegmented)
      sheet.add("networks", { name: ledger.nameOf(key, network), internal: network.internal }, "networks")
  }
}

/** How it is reached, and how it finds others. */
export function putNetwork(sheet: Sheet, wiring: Wiring): void {
  const { service, member, draft } = sheet
  const { network_mode: mode = "", extra_hosts = [], dns = [], dns_search = [], ports = {} } = service
  const isPublished = Object.keys(ports).length > 0
  for (const entry of extra_hosts) sheet.add("container.extraHosts", entry, "extra_hosts")
  sheet.put("container.dnsServers", dns.filter(Boolean), "dns")
  sheet.put(
    "container.dnsSearch",
    dns_search.filter((domain) => domain && domain !== "."),
    "dns_search",
  )
  if (mode && Object.keys(service.networks ?? {}).length > 0)
    sheet.refuse("network_mode", "cannot be used with networks")
  if (isDetached(service)) {
    if (isPublished) sheet.warn("ports", `has no effect, as in Compose, since network_mode is ${mode}`)
    sheet.put("container.network", mode, "network_mode")
    return
  }
  if (!["", "bridge", "default"].includes(mode))
    sheet.refuse("network_mode", "is supported only as host, none or bridge: no two services share a network namespace")
  putMembership(sheet, wiring)
  if (sheet.isJob) {
    if (isPublished) sheet.refuse("ports", "is not supported for a service that runs to completion")
    return
  }
  putPorts(sheet)
  const names = aliasesOf(member, wiring)
  sheet.put(
    "dnsAliases",
    [...names].filter((name) => name !== draft.name),
    draft.origin,
  )
  // A program may bind or check its own name, before it is ready and so before the VIP leads to it.
  for (const name of names)
    if (!extra_hosts.some((entry) => entry.startsWith(`${name}:`)))
      sheet.add("container.extraHosts", `${name}:${SELF}`, draft.origin)
}
