import { createServer, IncomingMessage, type Server, ServerResponse } from "node:http"
import { createServer as createHttp2Server, type Http2Server, type Http2Session } from "node:http2"
import type { Socket } from "node:net"
import * as Result from "effect/Result"
import type { Request, Response } from "./visit.ts"

const MAX_HEADER_BYTES = 32 * 1024
const MAX_STREAMS = 256

/** Longer than common load balancers keep theirs, so that they close first. */
const KEEP_ALIVE_MS = 75_000
const QUIET_MS = 3_000

/** Only a WebSocket may leave HTTP. A tunnel for any other protocol, such as h2c, would bypass the routing table. */
class ProxiedMessage extends IncomingMessage {
  declare private asksToUpgrade: boolean

  get upgrade(): boolean {
    return this.asksToUpgrade && this.method === "GET" && this.headers.upgrade?.toLowerCase() === "websocket"
  }

  set upgrade(asks: boolean) {
    this.asksToUpgrade = asks === true
  }
}

export interface HttpServers {
  readonly http1: Server
  readonly http2: Http2Server
  /** Tells each client, in a way that fails no request, to make its next connection anew. */
  retire(): void
}

/** Node's two HTTP servers. They listen nowhere: each connection is handed to one. */
export function createHttpServers(
  serve: (request: Request, response: Response, isWebSocket: boolean) => void,
): HttpServers {
  const queued = new WeakMap<Socket, number>()
  /** A pipelined request waits for its turn, so that one connection cannot open thousands to a backend. */
  function enqueue(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request
    const count = (change: number): number => queued.set(socket, (queued.get(socket) ?? 0) + change).get(socket) ?? 0
    if (count(1) > MAX_STREAMS) socket.destroy()
    response.once("socket", () => {
      count(-1)
      process.nextTick(serve, request, response, false)
    })
  }
  const http1 = createServer(
    {
      IncomingMessage: ProxiedMessage,
      maxHeaderSize: MAX_HEADER_BYTES,
      keepAliveTimeout: KEEP_ALIVE_MS,
      requestTimeout: 0,
      connectionsCheckingInterval: 500,
    },
    (request, response) => (response.socket ? serve(request, response, false) : enqueue(request, response)),
  )
  http1.on("upgrade", (request: IncomingMessage, socket: Socket, head: Buffer) => {
    const response = new ServerResponse(request)
    socket.on("error", () => {}).unshift(head)
    response.shouldKeepAlive = false
    // That throws if an earlier request on the connection is still being answered.
    if (Result.isFailure(Result.try(() => response.assignSocket(socket)))) return void socket.destroy()
    response.on("finish", () => socket.destroySoon())
    serve(request, response, true)
  })
  // This starts its check for slow headers.
  http1.emit("listening")

  const settings = { maxConcurrentStreams: MAX_STREAMS, maxHeaderListSize: MAX_HEADER_BYTES }
  const http2 = createHttp2Server({ settings }, (request, response) =>
    serve(request, response as unknown as Response, false),
  )
  const sessions = new Set<Http2Session>()
  http2.on("session", (session) => {
    sessions.add(session.once("close", () => sessions.delete(session)))
    session.setTimeout(KEEP_ALIVE_MS, () => session.close())
  })

  function retire(): void {
    http1.prependListener("request", (_, response) => {
      response.shouldKeepAlive = false
    })
    // A busy connection has been told by then. A quiet one must not come back to a table that nobody updates.
    setInterval(() => {
      http1.closeIdleConnections()
      for (const session of sessions) session.close()
    }, QUIET_MS)
  }
  return { http1, http2, retire }
}
