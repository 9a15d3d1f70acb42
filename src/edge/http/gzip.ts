import { constants, createGzip, type Gzip } from "node:zlib"
import { without } from "./headers.ts"
import type { Request } from "./visit.ts"

export const MIN_GZIP_BYTES = 1024

const COMPRESSIBLE = /^(text\/(?!event-stream)|application\/(json|javascript|xml|wasm|x-ndjson)|[^;]+\+(json|xml))/i
const ACCEPTS = /(^|,)\s*gzip\s*(;\s*q=(?!0(\.0*)?\s*(,|$))[\d.]+\s*)?(,|$)/i

const valueIn = (headers: readonly string[], name: string): string | undefined =>
  headers.find((_, at) => at % 2 === 1 && headers[at - 1]?.toLowerCase() === name)

/** The headers of the compressed response, if this one is worth it and the client can read it. */
export function gzipHeaders(request: Request, status: number, headers: readonly string[]): string[] | undefined {
  if (!ACCEPTS.test(`${request.headers["accept-encoding"] ?? ""}`)) return undefined
  if (request.method === "HEAD" || [204, 206, 304].includes(status) || valueIn(headers, "content-encoding"))
    return undefined
  if (!COMPRESSIBLE.test(valueIn(headers, "content-type") ?? "")) return undefined
  if (valueIn(headers, "cache-control")?.includes("no-transform")) return undefined
  const tag = valueIn(headers, "etag")
  return [
    ...without(headers, (name) => ["content-length", "accept-ranges", "etag"].includes(name)),
    ...["content-encoding", "gzip", "vary", "Accept-Encoding"],
    ...(tag ? ["etag", tag.replace(/^"/, 'W/"')] : []),
  ]
}

/** Each chunk goes out as it comes, so that a stream is not held back. */
export const compressor = (): Gzip => createGzip({ level: 4, flush: constants.Z_SYNC_FLUSH })
