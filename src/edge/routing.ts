import { HTTP_PORT, HTTPS_PORT, type Wire } from "../../domain/ingress/gateway-spec.ts"
import { acmeCredential, acmeHostOf, type Site } from "../../domain/ingress/sites.ts"
import { Account } from "./account.ts"
import type { Backends } from "./backends.ts"
import type { Catalog } from "./catalog.ts"
import type { Peer } from "./http/visit.ts"
import type { IngressSettings } from "./protocol.ts"
import { LOOPBACK_RANGES, type RangeTest, rangeTest } from "./ranges.ts"
import { type Place, placeOf, Router, type VirtualHost } from "./router.ts"

/** The routing table in the form that requests are served from. */
export class Routing {
  unrouted = 0
  isTrustedProxy: RangeTest = () => false
  /** Every port that should be open. */
  wires = new Map<number, Wire>()
  accounts = new Map<string, Account>()
  private routers = new Map<number, Router>()
  private isInsider: RangeTest = () => false
  private readonly places = new WeakMap<Site, Place>()

  constructor(
    public settings: IngressSettings,
    private readonly catalog: Catalog,
    readonly backends: Backends,
    readonly actualPortOf: (port: number) => number,
  ) {}

  rebuild(settings: IngressSettings): void {
    const { ingress, ranges } = this.catalog.topics
    const accounts = new Map<string, Account>()
    const byPort = new Map<number, Place[]>([
      [HTTP_PORT, []],
      [HTTPS_PORT, []],
    ])
    for (const key of [...ingress.keys()].sort())
      for (const site of ingress.get(key)?.sites ?? []) {
        const account = accounts.get(key) ?? this.accounts.get(key) ?? new Account(site.source)
        const place = this.places.get(site) ?? placeOf(site, account)
        accounts.set(key, account)
        this.places.set(site, place)
        if (!byPort.get(site.port)?.push(place)) byPort.set(site.port, [place])
      }
    const insiders = [...ingress.values()].flatMap((item) => item.insiders ?? [])
    const instanceRanges = [...ranges.values()].flatMap(({ instanceCidr }) => instanceCidr ?? [])
    this.settings = settings
    this.accounts = accounts
    this.routers = new Map(Array.from(byPort, ([port, places]) => [port, new Router(places)]))
    this.wires = new Map(
      Array.from(byPort, ([port, [first]]) => [port, first?.site.wire ?? (port === HTTP_PORT ? "http" : "tls")]),
    )
    this.isInsider = rangeTest([...LOOPBACK_RANGES, ...insiders, ...instanceRanges])
    this.isTrustedProxy = rangeTest(settings.trustedProxies)
  }

  hostFor(port: number, name: string): VirtualHost | undefined {
    return this.routers.get(port)?.hostFor(name)
  }

  /** By the address of the connection, which no header can change. */
  admits({ site, isAllowed }: Place, { ip, isTrustedProxy }: Peer): boolean {
    // A proxy on a node is inside, but its clients are not.
    return (isAllowed?.(ip) ?? true) && (!site.internal || (!isTrustedProxy && this.isInsider(ip)))
  }

  /** ACME has yet to give the first certificate. */
  isAwaited(credential: string): boolean {
    return acmeHostOf(credential) !== undefined && !this.catalog.topics.ingress.get(credential)?.version
  }

  challengeAnswer(host: string, token: string): string | undefined {
    const thumbprint = this.catalog.topics.ingress.get(acmeCredential(host))?.thumbprint
    return thumbprint && /^[\w-]{1,256}$/.test(token) ? `${token}.${thumbprint}` : undefined
  }
}
