import type { IncomingMessage, ServerResponse } from "node:http"
import type { Http2ServerRequest } from "node:http2"
import type { Socket } from "node:net"
import type { Ip } from "../ranges.ts"

export type Request = IncomingMessage | Http2ServerRequest

/** HTTP/2's response has the same methods, so far as they are used here. */
export type Response = ServerResponse

/** What is known of a connection, worked out once. */
export interface Peer {
  readonly address: string
  readonly ip: Ip
  /** The port as the routing table knows it. */
  readonly port: number
  readonly isTrustedProxy: boolean
  /** Present on TLS. */
  readonly serverName?: string
  /** The credential that its client certificate was verified by. */
  readonly authority?: string
}

const PEER = Symbol("peer")

export const markPeer = (socket: Socket, peer: Peer): Socket => Object.assign(socket, { [PEER]: peer })

export const peerOf = (request: Request): Peer => (request.socket as unknown as { [PEER]: Peer })[PEER]

export const isHttp2 = (request: Request): request is Http2ServerRequest => request.httpVersionMajor === 2

export const authorityOf = (request: Request): string =>
  (isHttp2(request) ? request.authority : request.headers.host) ?? ""

export const hasBody = (request: Request): boolean =>
  isHttp2(request)
    ? !request.stream.endAfterHeaders
    : request.headers["transfer-encoding"] !== undefined || (request.headers["content-length"] ?? "0") !== "0"

/** An answer of the proxy's own. `headers` are names and values in turn. */
export function answer(
  request: Request,
  response: Response,
  status: number,
  text: string,
  headers: readonly string[] = [],
): void {
  const body =
    status === 204 ? [] : ["content-type", "text/plain; charset=utf-8", "content-length", `${Buffer.byteLength(text)}`]
  // The rest of a refused body is not worth reading.
  const closing = !isHttp2(request) && !request.complete && hasBody(request) ? ["connection", "close"] : []
  response.writeHead(status, [...body, ...closing, ...headers])
  response.end(text)
}
