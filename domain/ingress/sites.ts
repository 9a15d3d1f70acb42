import { isDeleting, keyOf, type Ref, type Target } from "../core/envelope.ts"
import type { Service } from "../service/model.ts"
import type { State } from "../state.ts"
import type { Expose } from "./expose-spec.ts"
import type { Guards } from "./fields-spec.ts"
import {
  type GatewayPort,
  type GatewaySpec,
  HTTP_PORT,
  HTTPS_PORT,
  tlsVersionOf,
  type Wire,
  wireOf,
} from "./gateway-spec.ts"
import {
  ACME_GROUP,
  gatewayGroup,
  gatewayRefOf,
  hostGroup,
  type Route,
  type SecretUse,
  secretGroup,
  secretsOfExpose,
  secretsOfGateway,
} from "./model.ts"
import type { Destination, HttpRule, RouteSpec } from "./route-spec.ts"

/** How a host's TLS is ended. Credentials are named by `secretGroup` or `acmeCredential`. */
export interface Termination {
  readonly certificate: string
  readonly authority?: string
  readonly minVersion?: "TLSv1.2" | "TLSv1.3"
  readonly maxVersion?: "TLSv1.2" | "TLSv1.3"
}

/** A row of the routing table: what one `expose` or route does with one host on one port. */
export interface Site extends Guards {
  readonly source: Target
  readonly port: number
  readonly wire: Wire
  /** In lower case. The empty one is any. */
  readonly host: string
  readonly priority: number
  readonly enabled: boolean
  readonly internal?: boolean
  /** A TLS site without one is passed through. */
  readonly tls?: Termination
  /** On plain HTTP: the requests belong on this TLS port. */
  readonly securedBy?: Termination & { readonly port: number }
  /** A site has one or the other. */
  readonly http?: readonly HttpRule[]
  readonly streams?: readonly { readonly destination: Destination; readonly enabled?: boolean }[]
}

export const acmeCredential = (host: string): string => `acme ${host}`

/** The host that a credential is ACME's certificate for, if it is one. */
export const acmeHostOf = (credential: string | undefined): string | undefined =>
  credential?.startsWith("acme ") ? credential.slice("acme ".length) : undefined

function terminationOf(uses: readonly SecretUse[], host: string): Termination {
  const [certificate, authority] = ["certificate", "authority"].map((as) => uses.find((use) => use.as === as))
  return {
    certificate: certificate ? secretGroup(certificate) : acmeCredential(host),
    ...(authority && { authority: secretGroup(authority) }),
  }
}

export function sitesOfExpose({ namespace, name }: Ref, expose: Expose): Site[] {
  const { allowCidrs, rateLimit, gzip, path = "/", port } = expose
  const host = expose.host?.toLowerCase() ?? ""
  const http = [{ pathPrefix: path, destination: { service: name, port } }]
  const source = { kind: "service", namespace, name }
  const plain: Site = {
    source,
    port: HTTP_PORT,
    wire: "http",
    host,
    priority: 0,
    enabled: true,
    allowCidrs,
    rateLimit,
    gzip,
    http,
  }
  if (!expose.tls) return [plain]
  const tls = terminationOf(secretsOfExpose(expose, namespace), host)
  return [
    { ...plain, port: HTTPS_PORT, wire: "tls", tls },
    { ...plain, securedBy: { ...tls, port: HTTPS_PORT } },
  ]
}

export const sitesOfService = (service: Service | undefined): Site[] =>
  service?.policy?.expose && !isDeleting(service) ? sitesOfExpose(service, service.policy.expose) : []

export const covers = (pattern: string | undefined, host: string): boolean =>
  [undefined, host.toLowerCase(), host.toLowerCase().replace(/^[^.]+/, "*")].includes(pattern?.toLowerCase())

export const carriesHttp = ({ protocol }: GatewayPort, { tls }: GatewaySpec): boolean =>
  protocol === "HTTP" || (protocol === "HTTPS" && tls?.mode !== "PASSTHROUGH")

function terminationOfGateway(gateway: GatewaySpec, host: string): Termination | undefined {
  const { mode = "PASSTHROUGH", minVersion, maxVersion } = gateway.tls ?? {}
  if (mode === "PASSTHROUGH") return undefined
  return {
    ...terminationOf(secretsOfGateway(gateway), host),
    ...(minVersion && { minVersion: tlsVersionOf(minVersion) }),
    ...(maxVersion && { maxVersion: tlsVersionOf(maxVersion) }),
  }
}

/** What the gateway has no host or port for is left out. */
export function sitesOfRoute(route: RouteSpec, gateway: GatewaySpec | undefined): Site[] {
  if (!gateway) return []
  const { namespace, name, allowCidrs, rateLimit, gzip, priority = 0 } = route
  const source = { kind: "route", namespace, name }
  const enabled = route.enabled !== false && gateway.enabled !== false
  const common = { source, priority, enabled, internal: gateway.internal, allowCidrs, rateLimit, gzip }
  const written = route.hosts?.length
    ? route.hosts.filter((host) => covers(gateway.hostname, host))
    : [gateway.hostname ?? ""]
  const hosts = [...new Set(written.map((host) => host.toLowerCase()))]
  const securePort = gateway.ports.find(({ protocol }) => protocol === "HTTPS")?.port
  return gateway.ports.flatMap((listener) => {
    const [{ port }, wire] = [listener, wireOf(listener)]
    const rules = carriesHttp(listener, gateway)
      ? { http: route.http }
      : { streams: route.tcp?.filter((rule) => rule.port === port) }
    if (!(rules.http ?? rules.streams)?.length) return []
    return (wire === "tcp" ? [""] : hosts).map((host): Site => {
      const tls = terminationOfGateway(gateway, host)
      // Plain HTTP must not be a way around client certificates.
      const securedBy = wire === "http" && tls?.authority && securePort ? { ...tls, port: securePort } : undefined
      return { ...common, port, wire, host, tls: wire === "tls" ? tls : undefined, securedBy, ...rules }
    })
  })
}

export const gatewayOf = (state: State, route: RouteSpec): GatewaySpec | undefined =>
  state.gateways.get(keyOf(gatewayRefOf(route)))?.spec

export const routesOn = (state: State, gateway: Ref): Route[] => state.routes.within("ingress", gatewayGroup(gateway))

export const sitesOfStoredRoute = (state: State, route: Route | undefined): Site[] =>
  route ? sitesOfRoute(route.spec, gatewayOf(state, route.spec)) : []

function sitesIn(state: State, group: string): Site[] {
  const attached = state.gateways.within("ingress", group).flatMap((gateway) => routesOn(state, gateway))
  const routes = new Set([...state.routes.within("ingress", group), ...attached])
  return [
    ...state.services.within("ingress", group).flatMap(sitesOfService),
    ...[...routes].flatMap((route) => sitesOfStoredRoute(state, route)),
  ]
}

export const sitesAt = (state: State, host: string): Site[] =>
  sitesIn(state, hostGroup(host)).filter((site) => site.host === host)

export const acmeHostsOf = (sites: readonly Site[]): string[] => [
  ...new Set(sites.flatMap(({ tls, enabled }) => (enabled && acmeHostOf(tls?.certificate)) || [])),
]

/** The hosts that need a certificate from ACME. */
export const acmeHostsIn = (state: State): string[] => acmeHostsOf(sitesIn(state, ACME_GROUP))

/** The services and gateways that read a secret for their TLS, and how. */
export function secretUsersOf(state: State, secret: Ref): (SecretUse & { readonly user: Target })[] {
  const group = secretGroup(secret)
  const by = (kind: string, { namespace, name }: Ref, uses: readonly SecretUse[]): ReturnType<typeof secretUsersOf> =>
    uses.filter((use) => secretGroup(use) === group).map((use) => ({ ...use, user: { kind, namespace, name } }))
  return [
    ...state.services
      .within("ingress", group)
      .filter((one) => !isDeleting(one))
      .flatMap((one) => by("service", one, secretsOfExpose(one.policy?.expose as Expose, one.namespace))),
    ...state.gateways.within("ingress", group).flatMap((one) => by("gateway", one, secretsOfGateway(one.spec))),
  ]
}

export const pathOf = ({ path, pathPrefix = "/" }: HttpRule): string => path ?? pathPrefix

/** A prefix matches whole segments, so a last slash means nothing. The root is the empty text. */
export const stemOf = (path: string): string => path.replace(/\/$/, "")
