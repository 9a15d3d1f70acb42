import type { OutgoingHttpHeaders, ServerResponse } from "node:http"
import { finished } from "node:stream"
import { pipeline } from "node:stream/promises"
import { INDEX_HEADER } from "../contract/api.ts"
import type { Problem } from "../contract/problem.ts"
import { LinkError } from "../ports/link.ts"
import type { Cancel } from "../ports/time.ts"
import { gatherer } from "./gather.ts"
import type { Reply } from "./route.ts"
import { switchProtocols } from "./upgrade.ts"

export type OnDefect = (defect: unknown) => void

/** Calls back, until cancelled, when the caller may no longer have what it was given. */
type Guard = (close: () => void) => Cancel

const onceAllAreMade = gatherer(process.nextTick)

function sendText(
  response: ServerResponse,
  status: number,
  type: string,
  text: string,
  index?: number,
  generation?: number,
): void {
  const headers: OutgoingHttpHeaders = { "content-type": type, "content-length": Buffer.byteLength(text) }
  if (index !== undefined) headers[INDEX_HEADER] = index
  if (generation !== undefined) headers.etag = `"${generation}"`
  response.writeHead(status, headers)
  onceAllAreMade(() => response.end(text))
}

export function sendProblem(response: ServerResponse, document: Problem): void {
  if (response.headersSent) {
    response.destroy()
    return
  }
  if (document.status === 401) response.setHeader("www-authenticate", "Bearer")
  if (document.status === 429) response.setHeader("retry-after", 1)
  const type = "application/problem+json; charset=utf-8"
  sendText(response, document.status, type, JSON.stringify(document), document.index)
}

function sendStream(
  response: ServerResponse,
  { contentType, stream }: Extract<Reply, { readonly contentType: string }>,
  guard: Guard,
  onDefect: OnDefect,
): void {
  const left = new AbortController()
  const unguard = guard(() => response.destroy())
  // Unlike a "close" listener, this also tells of a caller that has left already.
  finished(response, () => {
    unguard()
    left.abort()
  })
  response.writeHead(200, { "content-type": contentType, "cache-control": "no-store" }).flushHeaders()
  pipeline(stream(left.signal), response).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ERR_STREAM_PREMATURE_CLOSE" && !(error instanceof LinkError)) onDefect(error)
  })
}

export function sendReply(response: ServerResponse, reply: Reply, guard: Guard, onDefect: OnDefect): void {
  if ("json" in reply) {
    const { status = 200, index, generation, json } = reply
    const text = typeof json === "string" ? json : JSON.stringify(json)
    sendText(response, status, "application/json; charset=utf-8", text, index, generation)
  } else if ("input" in reply) switchProtocols(response.req.socket, reply, guard)
  else sendStream(response, reply, guard, onDefect)
}
