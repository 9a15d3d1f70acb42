import type { Answer } from "dns-packet"
import { keyOf } from "../../../domain/core/envelope.ts"
import type { Endpoint, ServiceEntry } from "../../../domain/network/topics.ts"
import type { Catalog } from "../catalog.ts"

const ZONE = "rune"

/** Endpoints come and go, and an instance drains for two seconds. A VIP lasts as long as its service. */
const ENDPOINT_TTL = 1
const VIP_TTL = 5

export const SOA: Answer = {
  type: "SOA",
  name: ZONE,
  ttl: ENDPOINT_TTL,
  data: { mname: ZONE, rname: ZONE, serial: 1, refresh: 3600, retry: 600, expire: 86_400, minimum: ENDPOINT_TTL },
}

/** The records of a name that exists, of every type. */
export interface Records {
  readonly answers: readonly Answer[]
  readonly additionals?: readonly Answer[]
}

export const isInZone = (name: string): boolean => name === ZONE || name.endsWith(`.${ZONE}`)

const addressRecord = (name: string, data: string, ttl: number): Answer => ({
  type: data.includes(":") ? "AAAA" : "A",
  name,
  ttl,
  data,
})

const recordsOf = (name: string, endpoints: readonly Endpoint[]): Answer[] =>
  [...new Set(endpoints.map(({ address }) => address))].map((address) => addressRecord(name, address, ENDPOINT_TTL))

const fullNameOf = ({ name, namespace }: ServiceEntry): string => `${name}.${namespace}.${ZONE}`

/** Answers for `.rune` from the node's topics. */
export class Zone {
  constructor(private readonly catalog: Catalog) {}

  /** `name` is in lower case, and `asked` as the client spelled it. Nothing means that there is no such name. */
  find(name: string, asked: string, client: string): Records | undefined {
    if (name === ZONE) return { answers: [SOA] }
    if (isInZone(name)) {
      const inner = name.slice(0, -ZONE.length - 1)
      return this.catalog.hasNamespace(inner) ? { answers: [] } : this.findInner(inner, asked)
    }
    // Only the asker's own namespace, so that one called `com` cannot capture anybody else's traffic.
    const namespace = this.catalog.namespaceAt(client)
    if (namespace === undefined) return undefined
    return (
      this.findInner(`${name}.${namespace}`, asked) ??
      (name.endsWith(`.${namespace}`) ? this.findInner(name, asked) : undefined)
    )
  }

  private findInner(name: string, asked: string): Records | undefined {
    const services = this.catalog.servicesNamed(name)
    if (services.length === 0) return this.findPort(name, asked) ?? this.findOrdinal(name, asked)
    return { answers: services.flatMap((service) => this.addressesOf(service, asked)) }
  }

  private addressesOf(service: ServiceEntry, name: string): Answer[] {
    return service.vip
      ? [addressRecord(name, service.vip, VIP_TTL)]
      : recordsOf(name, this.catalog.readyEndpointsOf(keyOf(service)))
  }

  /** `web-0.prod` or `web-0.web.prod`. */
  private findOrdinal(name: string, asked: string): Records | undefined {
    const [, service, ordinal, namespace] = /^([^.]+)-(\d+)(?:\.\1)?\.([^.]+)$/.exec(name) ?? []
    const endpoints = this.catalog.readyEndpointsOf(`${namespace}/${service}`, (one) => `${one.ordinal}` === ordinal)
    return endpoints.length > 0 ? { answers: recordsOf(asked, endpoints) } : undefined
  }

  /** `_http._tcp.web.prod`: the service itself or, if it is headless, each instance. */
  private findPort(name: string, asked: string): Records | undefined {
    const [, portName, protocol, rest = ""] = /^_([^.]+)\._(tcp|udp)\.(.+)$/.exec(name) ?? []
    const isAsked = (port: { readonly name: string; readonly protocol: string }): boolean =>
      port.name === portName && port.protocol === protocol
    const services = this.catalog.servicesNamed(rest).filter(({ ports }) => ports.some(isAsked))
    if (services.length === 0) return undefined
    const targets = services.flatMap((service) => {
      const target = fullNameOf(service)
      if (service.vip)
        return { target, port: service.ports.find(isAsked)?.port ?? 0, glue: this.addressesOf(service, target) }
      return this.catalog.readyEndpointsOf(keyOf(service)).flatMap((endpoint) => {
        const own = `${service.name}-${endpoint.ordinal}.${target}`
        return endpoint.ports
          .filter(isAsked)
          .map(({ hostPort }) => ({ target: own, port: hostPort, glue: recordsOf(own, [endpoint]) }))
      })
    })
    return {
      answers: targets.map(({ target, port }) => ({
        type: "SRV",
        name: asked,
        ttl: ENDPOINT_TTL,
        data: { target, port, weight: 1 },
      })),
      additionals: targets.flatMap(({ glue }) => glue),
    }
  }
}
