import { createServer, type Socket } from "node:net"
import type { TLSSocket } from "node:tls"
import { getExtensionData, readTlsClientHello } from "read-tls-client-hello"
import { HTTP_PORT, HTTPS_PORT } from "../../domain/ingress/gateway-spec.ts"
import { Backends, type Vantage } from "./backends.ts"
import type { Catalog } from "./catalog.ts"
import { Credentials } from "./credentials.ts"
import { serve } from "./http/gate.ts"
import { createHttpServers, type HttpServers } from "./http/servers.ts"
import { markPeer, type Peer } from "./http/visit.ts"
import { listenOn, type Openings, type Wanted } from "./openings.ts"
import type { Address, IngressSettings, Status } from "./protocol.ts"
import { ipOf } from "./ranges.ts"
import type { VirtualHost } from "./router.ts"
import { Routing } from "./routing.ts"
import { carry } from "./stream.ts"

const MAX_CONNECTIONS = 20_000
const HTTP2_PREFACE = "PRI "

/** A connection that has yet to show what it is. */
interface Arrival {
  readonly peer: Peer
  readonly host: VirtualHost
  readonly patience: NodeJS.Timeout
}

const purposeOf = (port: number): string =>
  port === HTTP_PORT ? "HTTP ingress" : port === HTTPS_PORT ? "HTTPS ingress" : "A gateway"

/** Node gives no way from a TLS socket back to the one that it wraps. */
const addressesOf = (socket: Socket): string =>
  `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress} ${socket.localPort}`

/** Accepts connections, and hands each to what serves its port and server name. */
export class Ingress {
  readonly routing: Routing
  readonly credentials = new Credentials((socket) => this.secured(socket))
  readonly connections = new Set<Socket>()
  readonly servers: HttpServers
  private readonly shaking = new Map<string, Arrival>()

  constructor(
    settings: IngressSettings,
    private readonly catalog: Catalog,
    vantage: Vantage,
    private readonly openings: Openings,
  ) {
    const actualPortOf = (port: number): number => this.listeningPortOf(port) ?? port
    this.routing = new Routing(settings, catalog, new Backends(catalog, vantage), actualPortOf)
    this.servers = createHttpServers((request, response, isWebSocket) =>
      serve(this.routing, request, response, isWebSocket),
    )
  }

  close(): void {
    for (const socket of this.connections) socket.destroy()
    this.servers.http1.close()
  }

  get status(): Status {
    return {
      httpPort: this.listeningPortOf(HTTP_PORT),
      httpsPort: this.listeningPortOf(HTTPS_PORT),
      faults: this.credentials.complaints,
      wanted: this.credentials.lacking,
    }
  }

  rebuild(settings: IngressSettings, vantage: Vantage): void {
    const items = [...this.catalog.topics.ingress]
    this.credentials.expect(new Map(items.flatMap(([name, { version }]) => (version ? [[name, version]] : []))))
    this.routing.backends.lookFrom(vantage)
    this.routing.rebuild(settings)
    this.servers.http1.headersTimeout = settings.headerTimeoutMs
  }

  get listeners(): Wanted[] {
    return Array.from(this.routing.wires.keys(), (port) => {
      const address = this.addressOf(port)
      const accept = (socket: Socket): void => this.accept(socket, port)
      const open: Wanted["open"] = (inherited) =>
        listenOn(createServer({ allowHalfOpen: true, noDelay: true }, accept), address, inherited)
      return { purpose: purposeOf(port), address, open }
    })
  }

  private listeningPortOf(port: number): number | undefined {
    return this.openings.portOf(purposeOf(port), this.addressOf(port))
  }

  /** A gateway's own port is never opened wider than the HTTP listener. */
  private addressOf(port: number): Address {
    const { http, https } = this.routing.settings
    return port === HTTP_PORT ? http : port === HTTPS_PORT ? https : { host: http.host, port }
  }

  private accept(socket: Socket, port: number): void {
    const { routing, connections } = this
    const ip = ipOf(socket.remoteAddress ?? "")
    if (!ip || connections.size >= MAX_CONNECTIONS) {
      socket.destroy()
      return
    }
    const peer = { address: ip.toString(), ip, port, isTrustedProxy: routing.isTrustedProxy(ip) }
    const patience = setTimeout(() => socket.destroy(), routing.settings.headerTimeoutMs)
    connections.add(socket)
    socket.on("error", () => {})
    socket.on("close", () => {
      connections.delete(socket)
      clearTimeout(patience)
    })
    const wire = routing.wires.get(port)
    if (wire === "tls") void this.greet(socket, peer, patience)
    else if (wire === "tcp") this.pass(socket, peer, routing.hostFor(port, ""), patience)
    else this.sniff(socket, peer, patience)
  }

  /** A client may begin HTTP/2 without TLS. */
  private sniff(socket: Socket, peer: Peer, patience: NodeJS.Timeout): void {
    socket.once("readable", () => {
      const first: Buffer | null = socket.read()
      if (!first) return void socket.destroy()
      clearTimeout(patience)
      socket.unshift(first)
      // After the last `readable` listener has gone, which Node notes a tick later.
      setImmediate(() =>
        this.speakHttp(socket, peer, first.toString("latin1", 0, HTTP2_PREFACE.length) === HTTP2_PREFACE),
      )
    })
  }

  private pass(socket: Socket, peer: Peer, host: VirtualHost | undefined, patience: NodeJS.Timeout): void {
    clearTimeout(patience)
    if (host?.stream) void carry(this.routing, host.stream, socket, peer)
    else socket.destroy()
  }

  private speakHttp(socket: Socket, peer: Peer, isHttp2: boolean): void {
    if (!socket.destroyed)
      (isHttp2 ? this.servers.http2 : this.servers.http1).emit("connection", markPeer(socket, peer))
  }

  /** A name that nothing serves gets no certificate, so that a scan learns of no host. */
  private async greet(socket: Socket, plain: Peer, patience: NodeJS.Timeout): Promise<void> {
    const addresses = addressesOf(socket)
    const hello = await readTlsClientHello(socket).catch(() => undefined)
    const serverName = (hello && getExtensionData(hello, "server_name")?.serverName?.toLowerCase()) ?? ""
    const peer = { ...plain, serverName }
    const host = this.routing.hostFor(peer.port, serverName)
    if (!host?.tls) return this.pass(socket, peer, host, patience)
    const server = this.credentials.serverFor(host)
    if (!server || socket.destroyed) return void socket.destroy()
    this.shaking.set(addresses, { peer, host, patience })
    socket.on("close", () => this.shaking.get(addresses)?.peer === peer && this.shaking.delete(addresses))
    server.emit("connection", socket)
  }

  private secured(socket: TLSSocket): void {
    const arrival = this.shaking.get(addressesOf(socket))
    if (!arrival) {
      socket.destroy()
      return
    }
    const { host, patience } = arrival
    const peer = { ...arrival.peer, authority: socket.authorized ? host.tls?.authority : undefined }
    socket.on("error", () => socket.destroy()).disableRenegotiation()
    clearTimeout(patience)
    if (host.stream) this.pass(socket, peer, host, patience)
    else this.speakHttp(socket, peer, socket.alpnProtocol === "h2")
  }
}
