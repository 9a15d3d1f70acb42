import { HTTP_PORT, HTTPS_PORT } from "../../domain/ingress/gateway-spec.ts"
import { Backends } from "./backends.ts"
import { Catalog } from "./catalog.ts"
import { DnsServer } from "./dns/server.ts"
import { Ingress } from "./ingress.ts"
import { Openings } from "./openings.ts"
import type { Counters, Line, Settings, Status } from "./protocol.ts"

/** DNS and ingress, served from what `rune` last said. */
export class Edge {
  private settings: Settings = { nodeId: "", reach: "none", ingress: null }
  private readonly backends: Backends = new Backends(
    () => this.catalog,
    () => this.settings,
  )
  private readonly catalog = new Catalog((key) => this.backends.forget(key))
  private readonly openings = new Openings()
  private readonly dns = new DnsServer(this.catalog)
  private ingress: Ingress | undefined
  /** The credentials in the table, and their versions. */
  private named: (readonly [string, string])[] = []

  /** No request sees a part of an update. With no lines, it only tries again the ports that it could not open. */
  async apply(lines: readonly Line[]): Promise<Status> {
    for (const line of lines) {
      if ("topic" in line) this.catalog.apply(line)
      else if ("settings" in line) this.settings = { ...this.settings, ...line.settings }
    }
    if (lines.some((line) => "settings" in line || ("topic" in line && ["ingress", "ranges"].includes(line.topic))))
      this.reroute()
    for (const line of lines) if ("credential" in line) this.ingress?.credentials.hold(line.name, line.credential)
    const { ingress, dns } = this.settings
    await this.openings.keep([...this.dns.configure(dns), ...((ingress && this.ingress?.listeners) ?? [])])
    return this.status
  }

  sweep(): void {
    this.backends.sweep()
  }

  /** All that a new process needs to carry on, but for credentials. */
  get table(): Line[] {
    return [{ settings: this.settings }, ...this.catalog.lines()]
  }

  get counters(): Counters {
    const { connections, routing } = this.ingress ?? {}
    return {
      openConnections: connections?.size ?? 0,
      sources: Array.from(routing?.accounts.values() ?? [], ({ counts }) => counts),
      unrouted: routing?.unrouted ?? 0,
      dns: this.dns.counts,
    }
  }

  private reroute(): void {
    const { ingress: settings } = this.settings
    const items = settings ? [...this.catalog.topics.ingress] : []
    this.named = items.flatMap(([name, { version }]) => (version ? [[name, version] as const] : []))
    if (!settings) {
      for (const socket of this.ingress?.connections ?? []) socket.destroy()
      return
    }
    this.ingress ??= new Ingress(settings, this.catalog, this.backends, this.openings)
    this.ingress.rebuild(settings)
    this.ingress.credentials.keepOnly((name) => this.catalog.topics.ingress.has(name))
  }

  private get status(): Status {
    const ingress = this.settings.ingress ? this.ingress : undefined
    return {
      httpPort: ingress?.listeningPortOf(HTTP_PORT),
      httpsPort: ingress?.listeningPortOf(HTTPS_PORT),
      faults: [...this.openings.faults, ...(ingress?.credentials.complaints ?? [])],
      wanted: this.named
        .filter(([name, version]) => ingress?.credentials.versionOf(name) !== version)
        .map(([name]) => name),
    }
  }
}
