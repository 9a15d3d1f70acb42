import { keyOf } from "../../../domain/core/envelope.ts"
import type { Endpoint, ServiceEntry } from "../../../domain/network/topics.ts"
import { BY_ADDRESS, BY_PORT, type Lookup, Pool } from "./pool.ts"
import type { NftTable } from "./table.ts"

type Tier = Map<string, Endpoint>

interface Service {
  entry?: ServiceEntry
  readonly local: Tier
  readonly remote: Tier
  readonly silent: Tier
}

/** The endpoints that take a service's traffic from this node. */
function servingTiersOf({ entry, local, remote, silent }: Service): Tier[] {
  if (!entry?.vip) return []
  if (entry.locality === "local-only" || (entry.locality === "prefer-local" && local.size > 0)) return [local]
  return local.size + remote.size > 0 ? [local, remote] : [silent]
}

type Way = readonly [lookup: Lookup, front: string, target: string]

/** Every port of a container is its own, declared or not. A process has only those that it declares. */
const waysTo = ({ runtime, address, ports }: Endpoint, vip: string): Way[] => [
  ...ports.map(
    ({ protocol, port, hostPort }): Way => [BY_PORT, `${vip} . ${protocol} . ${port}`, `${address} . ${hostPort}`],
  ),
  ...(runtime === "container" ? [[BY_ADDRESS, vip, address] as const] : []),
]

const serviceKeyOf = ({ namespace, owner }: Endpoint): string => keyOf({ namespace, name: owner.name })

const takesTraffic = (endpoint: Endpoint | undefined): endpoint is Endpoint =>
  endpoint?.owner.kind === "service" && endpoint.ready && endpoint.onOverlay

/** Keeps the pools of every VIP in a table. */
export class Balancer {
  /** A target has left a pool since this was last cleared. */
  hasWithdrawn = false
  private readonly services = new Map<string, Service>()
  private readonly pools = new Map<string, Pool>()

  constructor(
    private readonly table: NftTable,
    private readonly nodeId: string,
  ) {}

  setService(key: string, entry: ServiceEntry | undefined): void {
    const service = this.serviceAt(key)
    if (service.entry?.vip !== entry?.vip || service.entry?.locality !== entry?.locality) {
      for (const tier of servingTiersOf(service)) this.route("remove", service, tier.values())
      service.entry = entry
      for (const tier of servingTiersOf(service)) this.route("add", service, tier.values())
    }
    this.tidy(key, service)
  }

  replaceEndpoint(before: Endpoint | undefined, after: Endpoint | undefined): void {
    if (takesTraffic(before)) this.move("remove", before)
    if (takesTraffic(after)) this.move("add", after)
  }

  /** Whether a UDP flow to a VIP could be sent there today. */
  leadsTo(vip: string, port: string, address: string, targetPort: string): boolean {
    const declared = this.pools.get(`${vip} . udp . ${port}`)
    return declared ? declared.has(`${address} . ${targetPort}`) : (this.pools.get(vip)?.has(address) ?? false)
  }

  private move(way: "add" | "remove", endpoint: Endpoint): void {
    const key = serviceKeyOf(endpoint)
    const service = this.serviceAt(key)
    const home = service[endpoint.nodeId === this.nodeId ? "local" : endpoint.silent ? "silent" : "remote"]
    const before = servingTiersOf(service)
    if (way === "add") home.set(endpoint.id, endpoint)
    else home.delete(endpoint.id)
    const after = servingTiersOf(service)
    for (const tier of before) if (!after.includes(tier)) this.route("remove", service, tier.values())
    for (const tier of after) if (!before.includes(tier)) this.route("add", service, tier.values())
    if ((way === "add" ? after : before).includes(home)) this.route(way, service, [endpoint])
    this.tidy(key, service)
  }

  private route(way: "add" | "remove", { entry }: Service, endpoints: Iterable<Endpoint>): void {
    for (const endpoint of endpoints)
      for (const [lookup, front, target] of waysTo(endpoint, entry?.vip ?? "")) {
        const pool = this.pools.get(front) ?? new Pool(this.table, lookup, front)
        pool[way](target)
        this.hasWithdrawn ||= way === "remove"
        if (pool.size > 0) this.pools.set(front, pool)
        else this.pools.delete(front)
      }
  }

  private serviceAt(key: string): Service {
    return this.services.get(key) ?? { local: new Map(), remote: new Map(), silent: new Map() }
  }

  private tidy(key: string, service: Service): void {
    const { entry, local, remote, silent } = service
    if (entry || local.size + remote.size + silent.size > 0) this.services.set(key, service)
    else this.services.delete(key)
  }
}
