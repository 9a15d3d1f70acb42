import { once } from "node:events"
import { connect, type Socket } from "node:net"
import { type Backend, CONNECT_TIMEOUT_MS } from "./backends.ts"
import type { Peer } from "./http/visit.ts"
import { join } from "./join.ts"
import { chosen, type Place } from "./router.ts"
import type { Routing } from "./routing.ts"

const MAX_TRIES = 4

async function dial(backend: Backend): Promise<Socket | undefined> {
  const socket = connect({ ...backend.address, noDelay: true, allowHalfOpen: true })
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) })
    return socket
  } catch {
    socket.destroy()
    backend.shun()
    return undefined
  }
}

/** Joins a connection to a backend of a TCP rule, or closes it. */
export async function carry(routing: Routing, place: Place, socket: Socket, peer: Peer): Promise<void> {
  const choice = routing.admits(place, peer) && chosen(place.streams)
  const tried: Backend[] = []
  while (choice && tried.length < MAX_TRIES && !socket.destroyed) {
    const backend = routing.backends.rotationOf(choice.aim).next(tried)
    if (!backend) break
    const far = await dial(backend)
    if (far) {
      place.account.streams++
      return join(socket, far)
    }
    tried.push(backend)
  }
  socket.destroy()
}
