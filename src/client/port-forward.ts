import type { Socket } from "node:net"
import { MAX_STREAMS_PER_SESSION } from "../contract/session.ts"
import { splice } from "../contract/splice.ts"
import type { Connection } from "./connection.ts"
import { type RuneError, runeError } from "./error.ts"
import { type SessionTarget, Tunnel } from "./tunnel.ts"

export interface PortForwardOptions extends SessionTarget {
  /** The instance's ports that the session may reach. */
  readonly ports: readonly number[]
}

export interface PortForward {
  readonly instance: string
  /** Joins a socket to one of the ports, or resets it and rejects. Half-close needs a socket with `allowHalfOpen`. */
  carry(socket: Socket, port: number): Promise<void>
  /** Resolves, with the reason, once the session is over. */
  readonly ended: Promise<RuneError>
  close(): void
}

export async function portForward(
  connection: Connection,
  name: string,
  { signal, ...command }: PortForwardOptions,
): Promise<PortForward> {
  const tunnel = await Tunnel.dig(connection, { type: "StartPortForward", name, ...command }, signal)
  let carried = 0

  async function carry(socket: Socket, port: number): Promise<void> {
    socket.on("error", () => {}).on("close", () => carried--)
    try {
      if (++carried > MAX_STREAMS_PER_SESSION)
        throw runeError("Exhausted", `The session is at its limit of ${MAX_STREAMS_PER_SESSION} connections.`)
      const { stream } = await tunnel.open({ ":method": "CONNECT", ":authority": `instance:${port}` })
      if (socket.destroyed) stream.destroy(new Error("The caller has left"))
      else splice(socket, stream)
    } catch (error) {
      if (!socket.destroyed) socket.resetAndDestroy()
      throw error
    }
  }

  return { instance: tunnel.instance, carry, ended: tunnel.ended, close: () => tunnel.close() }
}
