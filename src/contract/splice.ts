import type { Http2Stream } from "node:http2"
import type { Socket } from "node:net"

/** Joins a socket to a stream. An end passes on as an end and a break as a reset, so a part never looks whole. */
export function splice(socket: Socket, stream: Http2Stream): void {
  const reset = (): void => void (socket.destroyed || socket.resetAndDestroy())
  socket.setNoDelay().on("error", (error) => stream.destroy(error))
  stream.on("error", reset).on("aborted", reset)
  // A stream that is cut off ends its readable side as well.
  stream.on("end", () => (stream.rstCode ? reset() : socket.end()))
  stream.on("close", () => stream.readableEnded || reset())
  socket.pipe(stream).pipe(socket, { end: false })
}
