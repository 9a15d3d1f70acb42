import { Pool } from "undici"
import { tcpPortOf } from "../../domain/ingress/expose-spec.ts"
import { type Destination, upstreamOf } from "../../domain/ingress/route-spec.ts"
import type { Endpoint } from "../../domain/network/topics.ts"
import { hostPort } from "../contract/address.ts"
import type { Catalog } from "./catalog.ts"
import type { Address, Settings } from "./protocol.ts"

export const CONNECT_TIMEOUT_MS = 3_000

/** How long one that could not be reached is passed over. */
const SHUN_MS = 5_000

/** Shorter than any common server keeps an idle connection, so that it never closes one as a request goes out. */
const KEEP_ALIVE_MS = 1_000

/** An instance's port or a fixed upstream. */
export class Backend {
  private shunnedUntil = 0
  private pool: Pool | undefined
  private wasUsed = false

  constructor(readonly address: Address) {}

  get isShunned(): boolean {
    if (this.shunnedUntil !== 0 && performance.now() > this.shunnedUntil) this.shunnedUntil = 0
    return this.shunnedUntil !== 0
  }

  shun(): void {
    this.shunnedUntil = performance.now() + SHUN_MS
  }

  connections(): Pool {
    this.wasUsed = true
    this.pool ??= new Pool(`http://${hostPort(this.address.host, this.address.port)}`, {
      connectTimeout: CONNECT_TIMEOUT_MS,
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: KEEP_ALIVE_MS,
      bodyTimeout: 0,
      maxHeaderSize: 64 * 1024,
    })
    return this.pool
  }

  /** Lets go of its connections, once their requests are done, if it has had none since the last call. */
  rest(): boolean {
    const isIdle = !this.wasUsed
    this.wasUsed = false
    if (!isIdle) return false
    this.pool?.close().catch(() => {})
    this.pool = undefined
    return true
  }
}

/** Takes a destination's backends in turn. */
export class Rotation {
  private turn = Math.floor(Math.random() * 1024)

  constructor(private readonly backends: readonly Backend[]) {}

  /** One that has not been tried, and is not shunned if that can be helped. */
  next(tried?: readonly Backend[]): Backend | undefined {
    const { backends } = this
    let shunned: Backend | undefined
    for (let left = backends.length; left > 0; left--) {
      this.turn = (this.turn + 1) % backends.length
      const backend = backends[this.turn] as Backend
      if (tried?.includes(backend)) continue
      if (!backend.isShunned) return backend
      shunned ??= backend
    }
    return shunned
  }
}

/** Where a rule sends traffic: a port of the service with this key, or the fixed upstream of that name. */
export interface Aim {
  readonly key: string
  readonly port?: string | number
}

export const aimOf = ({ service, namespace, port, upstream }: Destination, home: string): Aim =>
  upstream ? { key: upstream } : { key: `${namespace ?? home}/${service}`, port }

export type Vantage = Pick<Settings, "nodeId" | "reach">

/** Finds the backends of each destination, and remembers them until its endpoints change. */
export class Backends {
  private readonly known = new Map<string, Backend>()
  private readonly rotations = new Map<string, Map<Aim["port"], Rotation>>()

  constructor(
    private readonly catalog: Catalog,
    private vantage: Vantage,
  ) {}

  lookFrom(vantage: Vantage): void {
    this.vantage = vantage
    this.rotations.clear()
  }

  forget(serviceKey: string): void {
    this.rotations.delete(serviceKey)
  }

  rotationOf(aim: Aim): Rotation {
    return this.rotations.get(aim.key)?.get(aim.port) ?? this.build(aim)
  }

  sweep(): void {
    this.rotations.clear()
    for (const [name, backend] of this.known) if (backend.rest()) this.known.delete(name)
  }

  private build(aim: Aim): Rotation {
    const rotation = new Rotation(
      this.addressesOf(aim).map((address) => {
        const name = hostPort(address.host, address.port)
        const backend = this.known.get(name) ?? new Backend(address)
        this.known.set(name, backend)
        return backend
      }),
    )
    this.rotations.set(aim.key, (this.rotations.get(aim.key) ?? new Map()).set(aim.port, rotation))
    return rotation
  }

  private addressesOf({ key, port }: Aim): Address[] {
    if (port === undefined) return [upstreamOf(key) as Address]
    const { nodeId, reach } = this.vantage
    const declared = tcpPortOf(this.catalog.topics.services.get(key)?.ports, port)
    // While a rollout renumbers or renames the port, old instances still have the other of the two.
    const portOf = ({ ports }: Endpoint): Endpoint["ports"][number] | undefined =>
      tcpPortOf(ports, declared?.name ?? port) ?? tcpPortOf(ports, declared?.port ?? port)
    const isUsable = (endpoint: Endpoint): boolean =>
      (endpoint.nodeId === nodeId || reach === "all" || (reach === "overlay" && endpoint.onOverlay)) &&
      portOf(endpoint) !== undefined
    return this.catalog
      .readyEndpointsOf(key, isUsable)
      .map((endpoint) => ({ host: portOf(endpoint)?.host ?? "", port: portOf(endpoint)?.hostPort ?? 0 }))
  }
}
