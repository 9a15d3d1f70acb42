import { createServer as createHttpServer, type IncomingMessage, type RequestListener, type Server } from "node:http"
import { createServer as createHttpsServer, Server as HttpsServer } from "node:https"
import type { AddressInfo } from "node:net"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { ApiRequest, asUpgradeListener } from "../api/upgrade.ts"
import { hostPort, isLoopback } from "../contract/join.ts"
import { problem } from "../contract/problem.ts"
import { NodeError } from "../ports/node-error.ts"
import type { Endpoint } from "./options.ts"
import type { ContextFor } from "./own-certificate.ts"

const IDLE_CONNECTION_MS = 75_000
const MAX_CONNECTIONS = 20_000

export interface Listeners {
  /** With the port that was really bound. */
  readonly endpoints: readonly Endpoint[]
  serve(api: RequestListener): void
  certify(tls: { key: string; cert: string }): void
}

const STARTING = JSON.stringify(problem("NoQuorum", "This server is starting.", { fate: "not-applied" }))

const whileStarting: RequestListener = (_, response) =>
  void response.writeHead(503, { "content-type": "application/problem+json" }).end(STARTING)

function explain({ code, message }: NodeJS.ErrnoException, { host, port }: Endpoint): string {
  const cannot = `The API cannot listen on ${hostPort(host, port)}`
  if (code === "EADDRINUSE") return `${cannot}: the port is in use. Stop what holds it, or choose another address.`
  if (code === "EADDRNOTAVAIL") return `${cannot}: this host has no such address. Give one of its own.`
  return `${cannot}: ${message}`
}

const bind = (server: Server, endpoint: Endpoint): Effect.Effect<Server, NodeError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.callback<Server, NodeError>((resume) => {
      server.on("error", (error) => resume(Effect.fail(new NodeError({ message: explain(error, endpoint) }))))
      server.listen({ ...endpoint, backlog: 4096 }, () => resume(Effect.succeed(server)))
    }),
    () => Effect.sync(() => server.close().closeAllConnections()),
  )

/** Binds first, so that a busy port is found before anything is founded or joined. Off loopback it is TLS. */
export const listen = Effect.fnUntraced(function* (
  endpoints: readonly Endpoint[],
  contextFor: ContextFor,
): Effect.fn.Return<Listeners, NodeError, Scope.Scope> {
  let api = whileStarting
  const dispatch: RequestListener = (request, response) => api(request, response)
  const bound = yield* Effect.forEach(endpoints, (endpoint) => {
    const options = { IncomingMessage: ApiRequest as typeof IncomingMessage }
    const server = isLoopback(endpoint.host)
      ? createHttpServer(options, dispatch)
      : createHttpsServer({ ...options, SNICallback: (name, use) => use(null, contextFor(name)) }, dispatch)
    server.on("upgrade", asUpgradeListener(dispatch))
    server.keepAliveTimeout = IDLE_CONNECTION_MS
    server.maxConnections = MAX_CONNECTIONS
    return Effect.map(bind(server, endpoint), () => ({ server, host: endpoint.host }))
  })
  return {
    endpoints: bound.map(({ server, host }) => ({ host, port: (server.address() as AddressInfo).port })),
    serve: (listener) => {
      api = listener
    },
    certify: (tls) => {
      for (const { server } of bound) if (server instanceof HttpsServer) server.setSecureContext(tls)
    },
  }
})
