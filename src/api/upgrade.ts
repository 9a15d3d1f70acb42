import { IncomingMessage, type RequestListener, ServerResponse } from "node:http"
import type { Socket } from "node:net"
import type { Duplex } from "node:stream"
import { pipeline } from "node:stream/promises"
import { KEEP_ALIVE_AFTER_MS, SESSION_PROTOCOL } from "../contract/session.ts"
import type { Cancel } from "../ports/time.ts"
import type { Upgrade } from "./route.ts"

/** Node would take the body from every request that offers an upgrade, as some clients do for HTTP/2 unasked. */
export class ApiRequest extends IncomingMessage {
  get upgrade(): boolean {
    return this.method === "GET" && this.headers.upgrade === SESSION_PROTOCOL
  }

  set upgrade(_: boolean) {}
}

/** Lets an upgrade be authenticated, routed and refused like any other call. */
export const asUpgradeListener =
  (api: RequestListener) =>
  (request: IncomingMessage, socket: Duplex, head: Buffer): void => {
    socket.on("error", () => {}).unshift(head)
    const response = new ServerResponse(request)
    response.shouldKeepAlive = false
    response.assignSocket(socket as Socket)
    response.on("finish", () => (socket as Socket).destroySoon())
    api(request, response)
  }

/** Answers 101, and carries bytes both ways until either side stops or `guard` calls back. */
export function switchProtocols(socket: Socket, upgrade: Upgrade, guard: (close: () => void) => Cancel): void {
  const close = (): void => {
    socket.destroy()
    upgrade.input.destroy()
  }
  const unguard = guard(close)
  const headers = Object.entries({ connection: "upgrade", upgrade: SESSION_PROTOCOL, ...upgrade.headers })
  socket.setKeepAlive(true, KEEP_ALIVE_AFTER_MS)
  socket.write(`HTTP/1.1 101 Switching Protocols\r\n${headers.map((pair) => `${pair.join(": ")}\r\n`).join("")}\r\n`)
  Promise.race([pipeline(socket, upgrade.input), pipeline(upgrade.output, socket)])
    .finally(close)
    .then(unguard, unguard)
}
