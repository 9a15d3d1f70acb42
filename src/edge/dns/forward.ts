import { createSocket } from "node:dgram"
import { on, once } from "node:events"
import { connect, isIPv6 } from "node:net"
import type { Address } from "../protocol.ts"
import { framed, messagesOf } from "./framing.ts"

/** Two forwarders fit into the five seconds that a resolver waits. */
const TIMEOUT_MS = 2_000

export type Transport = "udp" | "tcp"

/** A socket for each query gives it a random port, which with its id is what a forger has to guess. */
async function overUdp(query: Buffer, { host, port }: Address, signal: AbortSignal): Promise<Buffer | undefined> {
  const socket = createSocket(isIPv6(host) ? "udp6" : "udp4")
  try {
    socket.connect(port, host)
    await once(socket, "connect", { signal })
    socket.send(query)
    for await (const [reply] of on(socket, "message", { signal }))
      if (reply.length > 2 && reply.readUInt16BE() === query.readUInt16BE()) return reply
    return undefined
  } finally {
    socket.close()
  }
}

async function overTcp(query: Buffer, address: Address, signal: AbortSignal): Promise<Buffer | undefined> {
  const socket = connect({ ...address, signal })
  socket.write(framed(query))
  for await (const reply of messagesOf(socket)) return reply
  return undefined
}

/** The reply of the first forwarder that gives one, untouched. */
export async function forward(
  query: Buffer,
  forwarders: readonly Address[],
  transport: Transport,
): Promise<Buffer | undefined> {
  const ask = transport === "udp" ? overUdp : overTcp
  for (const forwarder of forwarders) {
    const reply = await ask(query, forwarder, AbortSignal.timeout(TIMEOUT_MS)).catch(() => undefined)
    if (reply) return reply
  }
  return undefined
}
