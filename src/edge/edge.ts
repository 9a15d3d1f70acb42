import { Catalog } from "./catalog.ts"
import { DnsServer } from "./dns/server.ts"
import type { Ingress } from "./ingress.ts"
import { type Inherit, Openings } from "./openings.ts"
import type { Counters, Line, Settings, Status } from "./protocol.ts"

const changesRouting = (line: Line): boolean =>
  "settings" in line || ("topic" in line && (line.topic === "ingress" || line.topic === "ranges"))

/** DNS and ingress, served from what `rune` last said. */
export class Edge {
  private settings: Settings = { nodeId: "", reach: "none", ingress: null }
  private readonly catalog = new Catalog((key) => this.ingress?.routing.backends.forget(key))
  readonly openings = new Openings()
  private readonly dns = new DnsServer(this.catalog)
  private ingress: Ingress | undefined

  /** No request sees a part of an update. With no lines, it only tries again the ports that it could not open. */
  async apply(lines: readonly Line[], inherit?: Inherit): Promise<Status> {
    for (const line of lines) if ("settings" in line) this.settings = { ...this.settings, ...line.settings }
    const { ingress, dns } = this.settings
    if (!ingress) {
      this.ingress?.close()
      this.ingress = undefined
    } else if (!this.ingress) {
      // Most nodes serve only DNS, and are spared its memory.
      const { Ingress } = await import("./ingress.ts")
      this.ingress = new Ingress(ingress, this.catalog, this.settings, this.openings)
    }
    for (const line of lines) if ("topic" in line) this.catalog.apply(line)
    if (ingress && lines.some(changesRouting)) this.ingress?.rebuild(ingress, this.settings)
    for (const line of lines) if ("credential" in line) this.ingress?.credentials.hold(line.name, line.credential)
    await this.openings.keep([...this.dns.configure(dns), ...(this.ingress?.listeners ?? [])], inherit)
    const status = this.ingress?.status ?? { faults: [], wanted: [] }
    return { ...status, faults: [...this.openings.faults, ...status.faults] }
  }

  /** It takes no more connections, and lets those that it has run out. */
  retire(): Promise<void> {
    this.ingress?.servers.retire()
    return this.openings.keep([])
  }

  sweep(): void {
    this.ingress?.routing.backends.sweep()
  }

  /** All that a new process needs to carry on, but for credentials. */
  get table(): Line[] {
    return [{ settings: this.settings }, ...this.catalog.lines()]
  }

  get credentials(): Line[] {
    return this.ingress?.credentials.lines ?? []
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
}
