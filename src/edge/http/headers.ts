import type { Cors, HttpRule } from "../../../domain/ingress/route-spec.ts"
import { type Ip, ipOf, type RangeTest } from "../ranges.ts"
import { isHttp2, type Peer, type Request } from "./visit.ts"

const HOP_BY_HOP = ["connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"]

export const UNRELAYED_RESPONSE_HEADERS: ReadonlySet<string> = new Set(HOP_BY_HOP)

/** `proxy` is here because CGI would make it the server's `HTTP_PROXY`. */
const UNRELAYED_REQUEST_HEADERS: ReadonlySet<string> = new Set([
  ...[...HOP_BY_HOP, "host", "expect", "http2-settings", "proxy", "proxy-authorization"],
  ...["x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "x-real-ip"],
])

/** Some servers read an underscore as a hyphen. */
const FORWARDING = /^(forwarded$|x[-_]forwarded[-_]|x[-_]real[-_]ip$)/

const textOf = (request: Request, name: string): string | undefined => request.headers[name] as string | undefined

/** The nearest address in the chain that is not one of the trusted proxies. */
export function clientOf(request: Request, peer: Peer, isTrusted: RangeTest): Ip {
  let client = peer.ip
  for (const hop of textOf(request, "x-forwarded-for")?.split(",").reverse() ?? []) {
    const ip = isTrusted(client) && ipOf(hop.trim())
    if (!ip) break
    client = ip
  }
  return client
}

export function schemeOf(request: Request, peer: Peer): string {
  const told = peer.isTrustedProxy && textOf(request, "x-forwarded-proto")
  return told || (peer.serverName === undefined ? "http" : "https")
}

const namesIn = (list: string): string[] => list.split(",").map((name) => name.trim().toLowerCase())

/** Names and values in turn, without those whose name the test picks. */
export const without = (headers: readonly string[], isDropped: (lowerName: string) => boolean): string[] =>
  headers.filter((_, at) => !isDropped((headers[at - (at % 2)] as string).toLowerCase()))

export function withSet(headers: readonly string[], added: Readonly<Record<string, string>>): string[] {
  const names = Object.keys(added).map((name) => name.toLowerCase())
  return [...without(headers, (name) => names.includes(name)), ...Object.entries(added).flat()]
}

/** A `Connection` header may name further ones that end at this hop. */
export function withoutListed(headers: string[], connection: string | undefined): string[] {
  if (connection === undefined || connection === "keep-alive" || connection === "close") return headers
  const listed = namesIn(connection)
  return without(headers, (name) => name !== "content-length" && listed.includes(name))
}

export function upstreamHeaders(request: Request, peer: Peer, host: string, client: string, rule: HttpRule): string[] {
  const raw = request.rawHeaders
  const isSplit = isHttp2(request)
  const relayed: string[] = []
  for (let at = 0; at < raw.length; at += 2) {
    const name = raw[at] as string
    const lower = name.toLowerCase()
    if (UNRELAYED_REQUEST_HEADERS.has(lower) || (!peer.isTrustedProxy && FORWARDING.test(lower))) continue
    if (!isSplit || (lower[0] !== ":" && lower !== "cookie")) relayed.push(name, raw[at + 1] as string)
  }
  if (isSplit && request.headers.cookie) relayed.push("cookie", request.headers.cookie)
  const headers = withoutListed(relayed, request.headers.connection)
  const chain = peer.isTrustedProxy && textOf(request, "x-forwarded-for")
  headers.push("host", rule.rewrite?.host ?? host)
  headers.push("X-Forwarded-For", chain ? `${chain}, ${peer.address}` : peer.address)
  headers.push("X-Forwarded-Proto", schemeOf(request, peer))
  headers.push("X-Forwarded-Host", (peer.isTrustedProxy && textOf(request, "x-forwarded-host")) || host)
  headers.push("X-Real-IP", client)
  return rule.addRequestHeaders ? withSet(headers, rule.addRequestHeaders) : headers
}

/** The method that a CORS preflight asks about, if the request is one. */
export const preflightOf = (request: Request): string | undefined =>
  request.method === "OPTIONS" && request.headers.origin ? textOf(request, "access-control-request-method") : undefined

function corsHeaders(cors: Cors, request: Request): string[] {
  const {
    allowOrigins,
    allowMethods = ["GET", "HEAD", "POST"],
    allowHeaders,
    exposeHeaders,
    maxAge,
    allowCredentials,
  } = cors
  const allowed = allowOrigins.find((origin) => origin === "*" || origin === request.headers.origin)
  const fields = {
    "allow-origin": allowed,
    "allow-credentials": allowCredentials ? "true" : undefined,
    ...(preflightOf(request) === undefined
      ? { "expose-headers": exposeHeaders?.join(", ") }
      : {
          "allow-methods": allowMethods.join(", ").toUpperCase(),
          "allow-headers": allowHeaders?.join(", "),
          "max-age": maxAge?.toString(),
        }),
  }
  const granted = Object.entries(allowed ? fields : {}).flatMap(([name, value]) =>
    value ? [`access-control-${name}`, value] : [],
  )
  return ["vary", "Origin", ...granted]
}

/** A response's headers as the rule changes them. Its CORS policy takes the place of the service's own. */
export function ruled(headers: string[], { cors, addResponseHeaders }: HttpRule, request: Request): string[] {
  const withCors = cors
    ? [...without(headers, (name) => name.startsWith("access-control-")), ...corsHeaders(cors, request)]
    : headers
  return addResponseHeaders ? withSet(withCors, addResponseHeaders) : withCors
}
