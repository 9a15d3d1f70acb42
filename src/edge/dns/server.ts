import { createSocket, type Socket as UdpSocket } from "node:dgram"
import { once } from "node:events"
import { createServer, type Socket } from "node:net"
import { pipeline } from "node:stream/promises"
import packet, { type Answer, type Packet } from "dns-packet"
import type { Catalog } from "../catalog.ts"
import { type Listener, listenOn, type Opened, type Wanted } from "../openings.ts"
import type { Address, DnsSettings } from "../protocol.ts"
import { ipOf, LOOPBACK_RANGES, type RangeTest, rangeTest } from "../ranges.ts"
import { forward, type Transport } from "./forward.ts"
import { framed, messagesOf } from "./framing.ts"
import { isInZone, type Records, SOA, Zone } from "./zone.ts"

const RCODE = { ok: 0, malformed: 1, failed: 2, noSuchName: 3, notImplemented: 4, refused: 5 }
const OPCODE_MASK = 0x7800

const PLAIN_UDP_BYTES = 512
/** It fits any path unfragmented. */
const EDNS_UDP_BYTES = 1232
const TCP_BYTES = 65_535
const MIN_RECORD_BYTES = 12

/** One client cannot take all of them. */
const MAX_FORWARDS = 1024
const MAX_FORWARDS_PER_CLIENT = 256
const MAX_CONNECTIONS = 1024
const TCP_IDLE_MS = 10_000
const LINGER_MS = 2_000

function parsed(message: Buffer): Packet | undefined {
  try {
    return packet.decode(message)
  } catch {
    return undefined
  }
}

/** What does not fit is left out: the additional records silently, and answers with a mark. */
function reply(
  query: Packet,
  transport: Transport,
  flags: number,
  sections: Partial<Record<"answers" | "authorities" | "additionals", readonly Answer[]>> = {},
): Buffer {
  const edns = query.additionals?.find((record) => record.type === "OPT")
  const offered = Math.min(EDNS_UDP_BYTES, Math.max(PLAIN_UDP_BYTES, edns?.udpPayloadSize ?? 0))
  const limit = transport === "tcp" ? TCP_BYTES : offered
  const option = edns ? [{ type: "OPT", name: ".", udpPayloadSize: EDNS_UDP_BYTES } as Answer] : []
  const { answers = [], authorities = [], additionals = [] } = sections
  const response = {
    type: "response" as const,
    id: query.id,
    flags: flags | packet.RECURSION_AVAILABLE | ((query.flags ?? 0) & (packet.RECURSION_DESIRED | OPCODE_MASK)),
    questions: query.questions?.slice(0, 1),
    answers: answers.slice(0, limit / MIN_RECORD_BYTES),
    authorities: [...authorities],
    additionals: [...additionals, ...option],
  }
  if (packet.encodingLength(response) > limit) response.additionals = option
  while (packet.encodingLength(response) > limit && response.answers.length > 0) {
    response.answers.length = Math.floor(response.answers.length * 0.8)
    if (transport === "udp") response.flags |= packet.TRUNCATED_RESPONSE
  }
  return packet.encode(response)
}

/** Answers `.rune` itself and forwards the rest, for this node's own containers and processes only. */
export class DnsServer {
  readonly counts = { answered: 0, forwarded: 0, failed: 0, refused: 0 }
  private readonly zone: Zone
  private forwarders: readonly Address[] = []
  private isClient: RangeTest = () => false
  private readonly forwarding = new Map<string, number>()
  private forwards = 0

  constructor(private readonly catalog: Catalog) {
    this.zone = new Zone(catalog)
  }

  configure(settings: DnsSettings | null | undefined): Wanted[] {
    if (!settings) return []
    const { addresses, port, clients, forwarders } = settings
    this.forwarders = forwarders.filter((one) => one.port !== port || !addresses.includes(one.host))
    this.isClient = rangeTest([...LOOPBACK_RANGES, ...clients])
    return addresses.flatMap((host): Wanted[] => {
      const address = { host, port }
      return [
        { purpose: "DNS over UDP", address, open: (inherited) => this.openUdp(address, inherited) },
        { purpose: "DNS over TCP", address, open: (inherited) => this.openTcp(address, inherited) },
      ]
    })
  }

  /** A stranger gets no reply at all, so that this server cannot be used to reflect traffic. */
  private admits(client: string): boolean {
    const ip = ipOf(client)
    if (ip && this.isClient(ip)) return true
    this.counts.refused++
    return false
  }

  private async openUdp({ host, port }: Address, inherited?: Listener): Promise<Opened> {
    const socket = (inherited as UdpSocket | undefined) ?? createSocket("udp4")
    const unanswered = new Set<Promise<unknown>>()
    socket.on("message", (message, from) => {
      if (!this.admits(from.address)) return
      const answering = this.answer(message, from.address, "udp")
        .then((answer) => answer && new Promise((sent) => socket.send(answer, from.port, from.address, sent)))
        .catch(() => this.counts.failed++)
        .finally(() => unanswered.delete(answering))
      unanswered.add(answering)
    })
    /** An answer leaves by the socket that its query came by, and that cannot be closed for reading alone. */
    async function close(): Promise<void> {
      const deadline = performance.now() + LINGER_MS
      while (unanswered.size > 0 && performance.now() < deadline) await Promise.race(unanswered)
      socket.close()
    }
    if (!inherited)
      await once(socket.bind(port, host), "listening").catch((error) => {
        socket.close()
        throw error
      })
    socket.on("error", () => {})
    return { port: socket.address().port, listener: socket, close: () => void close() }
  }

  private openTcp(address: Address, inherited?: Listener): Promise<Opened> {
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      if (!this.admits(socket.remoteAddress ?? "")) return void socket.destroy()
      socket.setTimeout(TCP_IDLE_MS, () => socket.destroy())
      pipeline(this.repliesTo(socket), socket).catch(() => socket.destroy())
    })
    server.maxConnections = MAX_CONNECTIONS
    return listenOn(server, address, inherited)
  }

  private async *repliesTo(socket: Socket): AsyncGenerator<Buffer> {
    const client = socket.remoteAddress ?? ""
    for await (const message of messagesOf(socket.iterator({ destroyOnReturn: false }))) {
      const answer = await this.answer(message, client, "tcp")
      if (!answer) return
      yield framed(answer)
    }
  }

  private async answer(message: Buffer, client: string, transport: Transport): Promise<Buffer | undefined> {
    const query = parsed(message)
    if (query?.type !== "query") return undefined
    const [question, ...others] = query.questions ?? []
    if ((query.flags ?? 0) & OPCODE_MASK) return reply(query, transport, RCODE.notImplemented)
    if (!question || others.length > 0) return reply(query, transport, RCODE.malformed)
    const name = question.name.toLowerCase()
    const records = this.zone.find(name, question.name, client)
    if (records || isInZone(name)) return this.answerFrom(records, query, question.type, transport)
    // Docker's resolver then asks the next of the container's servers.
    if (this.catalog.hasOwnResolvers(client)) return reply(query, transport, RCODE.refused)
    const forwarded = await this.forward(message, client, transport)
    this.counts[forwarded ? "forwarded" : "failed"]++
    return forwarded ?? reply(query, transport, RCODE.failed)
  }

  private answerFrom(records: Records | undefined, query: Packet, type: string, transport: Transport): Buffer {
    const matching = records?.answers.filter((record) => record.type === type || type === "ANY") ?? []
    this.counts.answered++
    // Clients take the first, so that is a random one.
    const turn = Math.floor(Math.random() * matching.length)
    const answers = [...matching.slice(turn), ...matching.slice(0, turn)]
    const sections = answers.length > 0 ? { answers, additionals: records?.additionals } : { authorities: [SOA] }
    return reply(query, transport, packet.AUTHORITATIVE_ANSWER | (records ? RCODE.ok : RCODE.noSuchName), sections)
  }

  private async forward(message: Buffer, client: string, transport: Transport): Promise<Buffer | undefined> {
    const count = (change: number): void => {
      const own = (this.forwarding.get(client) ?? 0) + change
      this.forwards += change
      if (own > 0) this.forwarding.set(client, own)
      else this.forwarding.delete(client)
    }
    if (this.forwards >= MAX_FORWARDS || (this.forwarding.get(client) ?? 0) >= MAX_FORWARDS_PER_CLIENT) return undefined
    count(1)
    return forward(message, this.forwarders, transport).finally(() => count(-1))
  }
}
