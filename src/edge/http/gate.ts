import { HTTP_PORT, HTTPS_PORT } from "../../../domain/ingress/gateway-spec.ts"
import type { Ip } from "../ranges.ts"
import { chosen, type HttpChoice, type Rule, type VirtualHost } from "../router.ts"
import type { Routing } from "../routing.ts"
import { Exchange } from "./exchange.ts"
import { clientOf, preflightOf, ruled, schemeOf, upstreamHeaders } from "./headers.ts"
import { rewritten, type Target, targetOf } from "./target.ts"
import { tooLarge } from "./upload.ts"
import { answer, authorityOf, type Peer, peerOf, type Request, type Response } from "./visit.ts"

const CHALLENGE_PATH = "/.well-known/acme-challenge/"
const AUTHORITY = /^([\w.-]*?|\[[\da-f:.]+\])\.?(?::\d*)?$/i

type Verdict = readonly [status: number, text: string, headers?: string[]]

const MALFORMED: Verdict = [400, "The request's host or path is malformed.\n"]
const MISDIRECTED: Verdict = [421, "This host needs a connection of its own.\n"]
const UNROUTED: Verdict = [404, "No route matches this host and path.\n"]

/** One IPv6 client has a whole /64. */
const allowanceKeyOf = (ip: Ip): string => ip.toByteArray().slice(0, 8).join()

/** Settings of the handshake hold only if the handshake was for this host. */
function isMisdirected(routing: Routing, { serverName, port }: Peer, host: VirtualHost): boolean {
  const { tls, stream } = host
  if (stream) return true
  const isParticular = tls && (tls.authority ?? tls.minVersion ?? tls.maxVersion) !== undefined
  return isParticular === true && routing.hostFor(port, serverName ?? "") !== host
}

/** Sends plain HTTP over to TLS, unless a proxy has ended that already or ACME has yet to give a certificate. */
function upgradeOf(routing: Routing, request: Request, peer: Peer, rule: Rule, name: string): Verdict | undefined {
  const { securedBy } = rule.place.site
  if (!securedBy) return undefined
  const { certificate, authority, port } = securedBy
  if (!authority && (routing.isAwaited(certificate) || schemeOf(request, peer) === "https")) return undefined
  // A client that named no port came through the standard one, however the node's is translated.
  const isTranslated = port === HTTPS_PORT && peer.port === HTTP_PORT && !/:\d+$/.test(authorityOf(request))
  const actual = isTranslated ? port : routing.actualPortOf(port)
  return [308, "", ["location", `https://${name}${actual === HTTPS_PORT ? "" : `:${actual}`}${request.url}`]]
}

function refusalOf(routing: Routing, request: Request, peer: Peer, { place }: Rule, client: Ip): Verdict | undefined {
  const { site, account } = place
  if (!routing.admits(place, peer)) return [403, "This address is not allowed here.\n"]
  if (site.tls?.authority && site.tls.authority !== peer.authority) return [403, "A client certificate is required.\n"]
  if (site.rateLimit && !account.allows(allowanceKeyOf(client), site.rateLimit))
    return [429, "Too many requests.\n", ["retry-after", "1"]]
  const length = request.headers["content-length"]
  return length !== undefined && Number(length) > routing.settings.maxBodyBytes
    ? [413, tooLarge(routing.settings)]
    : undefined
}

/** What the rule answers without a backend. */
function answerOf(request: Request, { spec }: HttpChoice): Verdict | undefined {
  if (spec.cors && preflightOf(request) !== undefined) return [204, ""]
  const { redirect } = spec.destination
  return redirect === undefined ? undefined : [302, "", ["location", redirect]]
}

/** A preflight goes by the method that it asks about, if the rule for that has a CORS policy. */
function ruleFor(host: VirtualHost, request: Request, { plainPath, search }: Target): Rule | undefined {
  const method = preflightOf(request)
  const asked = method === undefined ? undefined : host.match({ method, headers: request.headers }, plainPath, search)
  return asked?.choices[0]?.spec.cors ? asked : host.match(request, plainPath, search)
}

/** Routes a request, and forwards it if it is let in. Otherwise it returns the answer. */
function route(routing: Routing, request: Request, response: Response, isWebSocket: boolean): Verdict | undefined {
  const peer = peerOf(request)
  const authority = authorityOf(request)
  const name = AUTHORITY.exec(authority)?.[1]?.toLowerCase()
  const target = targetOf(request.url ?? "")
  if (name === undefined || !target) return MALFORMED
  const proof =
    target.path.startsWith(CHALLENGE_PATH) && routing.challengeAnswer(name, target.path.slice(CHALLENGE_PATH.length))
  if (proof) return [200, proof]
  const host = routing.hostFor(peer.port, name)
  if (host && isMisdirected(routing, peer, host)) return MISDIRECTED
  const rule = host && ruleFor(host, request, target)
  const choice = rule && chosen(rule.choices)
  if (!rule || !choice) return UNROUTED

  const { place } = rule
  const { spec, aim } = choice
  const client = peer.isTrustedProxy ? clientOf(request, peer, routing.isTrustedProxy) : peer.ip
  const verdict =
    refusalOf(routing, request, peer, rule, client) ??
    upgradeOf(routing, request, peer, rule, name) ??
    answerOf(request, choice)
  if (verdict) {
    const [status, text, headers = []] = verdict
    place.account.record(status)
    return [status, text, ruled(headers, spec, request)]
  }
  const uri = spec.rewrite?.uri
  const path = uri === undefined ? (request.url as string) : rewritten(target, rule, uri) + target.search
  const headers = upstreamHeaders(request, peer, authority, client === peer.ip ? peer.address : client.toString(), spec)
  new Exchange(
    request,
    response,
    { place, spec, aim, path, headers, isWebSocket },
    routing.backends,
    routing.settings,
  ).start()
  return undefined
}

export function serve(routing: Routing, request: Request, response: Response, isWebSocket: boolean): void {
  const verdict = route(routing, request, response, isWebSocket)
  if (verdict === UNROUTED) routing.unrouted++
  if (verdict) answer(request, response, ...verdict)
}
