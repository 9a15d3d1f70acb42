import type { OutgoingHttpHeaders } from "node:http"
import type { ServerHttp2Stream } from "node:http2"
import { REASON_HEADER } from "../../contract/session.ts"

const MAX_REASON_CHARS = 1024

/** Says whether the caller is still there. */
export function accept(stream: ServerHttp2Stream, headers: OutgoingHttpHeaders = {}): boolean {
  if (stream.destroyed || stream.closed) return false
  stream.respond(headers)
  return true
}

export function answer(stream: ServerHttp2Stream, headers?: OutgoingHttpHeaders): void {
  if (accept(stream, headers)) stream.resume().end()
}

export const decline = (stream: ServerHttp2Stream, reason: string): void =>
  answer(stream, {
    ":status": 409,
    [REASON_HEADER]: encodeURIComponent(reason.slice(0, MAX_REASON_CHARS).toWellFormed()),
  })

/** Serves one stream of a session. What it throws is told to the caller. */
export type StreamHandler = (stream: ServerHttp2Stream, target: string) => Promise<void>
