import type { IncomingMessage, RequestListener } from "node:http"
import { finished } from "node:stream"
import { pipeline } from "node:stream/promises"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import Fastify, { type FastifyError, type FastifyReply, type FastifyRequest, type RouteOptions } from "fastify"
import { MAX_REQUEST_BYTES } from "../../domain/core/limits.ts"
import { INDEX_HEADER, SERVERS_HEADER } from "../contract/api.ts"
import { type Problem, problem } from "../contract/problem.ts"
import { LinkError } from "../ports/link.ts"
import { anonymous, authenticate, Caller } from "./access.ts"
import { serverUrls } from "./cluster-status.ts"
import { onLostAccess } from "./guard.ts"
import { invalidField, tooLarge } from "./input.ts"
import { openApiRoute } from "./openapi.ts"
import { type Backend, type Call, type Reply, type Route, WRITE_HEADERS } from "./route.ts"
import { accessRoutes } from "./routes/access.ts"
import { clusterRoutes } from "./routes/cluster.ts"
import { clusterKeyRoutes } from "./routes/cluster-key.ts"
import { commandRoutes } from "./routes/commands.ts"
import { healthRoutes } from "./routes/health.ts"
import { historyRoutes } from "./routes/history.ts"
import { joiningRoutes } from "./routes/joining.ts"
import { logRoutes } from "./routes/log.ts"
import { outputRoutes } from "./routes/output.ts"
import { rebalanceRoutes } from "./routes/rebalance.ts"
import { resourceRoutes } from "./routes/resources.ts"
import { secretRoutes } from "./routes/secrets.ts"
import { sessionRoutes } from "./routes/sessions.ts"
import { usageRoutes } from "./routes/usage.ts"
import { watchRoutes } from "./routes/watch.ts"
import { switchProtocols } from "./upgrade.ts"

type OnDefect = (defect: unknown) => void

const MAX_PUBLIC_BODY_BYTES = 16 * 1024

export function allRoutes(backend: Backend): Route[] {
  const groups = [resourceRoutes, commandRoutes, watchRoutes, outputRoutes, logRoutes, clusterRoutes, joiningRoutes]
  const routes = [
    ...groups,
    sessionRoutes,
    usageRoutes,
    healthRoutes,
    secretRoutes,
    clusterKeyRoutes,
    accessRoutes,
    rebalanceRoutes,
    historyRoutes,
  ].flatMap((group) => group(backend))
  routes.push(openApiRoute(routes))
  return routes
}

function sendProblem(reply: FastifyReply, document: Problem): void {
  if (document.status === 401) reply.header("www-authenticate", "Bearer")
  if (document.status === 429) reply.header("retry-after", 1)
  if (document.index !== undefined) reply.header(INDEX_HEADER, document.index)
  reply.code(document.status).type("application/problem+json").send(JSON.stringify(document))
}

function send(backend: Backend, caller: Caller, reply: FastifyReply, answer: Reply, onDefect: OnDefect): void {
  if ("json" in answer) {
    if (answer.index !== undefined) reply.header(INDEX_HEADER, answer.index)
    if (answer.generation !== undefined) reply.header("etag", `"${answer.generation}"`)
    const text = typeof answer.json === "string" ? answer.json : JSON.stringify(answer.json)
    reply
      .code(answer.status ?? 200)
      .type("application/json; charset=utf-8")
      .send(text)
    return
  }
  if ("input" in answer) {
    switchProtocols(reply.hijack().request.socket, answer, (close) => onLostAccess(backend, caller, close))
    return
  }
  const left = new AbortController()
  const { raw } = reply.hijack()
  const unguard = onLostAccess(backend, caller, () => raw.destroy())
  // Unlike a "close" listener, this also tells of a caller that has left already.
  finished(raw, () => {
    unguard()
    left.abort()
  })
  raw
    .writeHead(200, {
      ...(reply.getHeaders() as object),
      "content-type": answer.contentType,
      "cache-control": "no-store",
    })
    .flushHeaders()
  pipeline(answer.stream(left.signal), raw).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ERR_STREAM_PREMATURE_CLOSE" && !(error instanceof LinkError)) onDefect(error)
  })
}

/** A handler that stops reading leaves the connection open, so that its refusal reaches the caller. */
const unread = (request: IncomingMessage): AsyncIterable<Uint8Array> => request.iterator({ destroyOnReturn: false })

/** The API as one request listener, for any number of servers to share. */
export async function makeApi(backend: Backend, onDefect: OnDefect): Promise<RequestListener> {
  function sendDefect(reply: FastifyReply, defect: unknown): void {
    onDefect(defect)
    sendProblem(reply, problem("Internal", "The server failed on this call. Its log has the details."))
  }

  function sendError(error: FastifyError, _: FastifyRequest, reply: FastifyReply): void {
    if (error.statusCode === 413) sendProblem(reply, tooLarge("The request", "16 MiB"))
    else if (error.statusCode !== undefined && error.statusCode < 500)
      sendProblem(reply, problem("Invalid", error.message))
    else sendDefect(reply, error)
  }

  function run<Value>(effect: Effect.Effect<Value, Problem>, reply: FastifyReply, then: (value: Value) => void): void {
    Effect.runFork(Effect.map(effect, then)).addObserver((exit) => {
      if (Exit.isSuccess(exit)) return
      const failure = Cause.findError(exit.cause)
      if (Result.isSuccess(failure)) sendProblem(reply, failure.success)
      else sendDefect(reply, Cause.squash(exit.cause))
    })
  }

  const app = Fastify({ bodyLimit: MAX_REQUEST_BYTES, exposeHeadRoutes: false, frameworkErrors: sendError })
  app.removeAllContentTypeParsers()
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_, body, done) => done(null, body))
  app.decorateRequest("caller", null)
  app.setErrorHandler(sendError)
  app.setNotFoundHandler(({ method }, reply) =>
    sendProblem(reply, problem("NotFound", `There is no such ${method} route. /v1/openapi.json lists them.`)),
  )

  /** Before the body is read, so that a stranger cannot make the server hold one. */
  const identify = (request: FastifyRequest, reply: FastifyReply, done: () => void): void =>
    run(authenticate(backend, request.headers.authorization), reply, (caller) => {
      request.setDecorator("caller", caller)
      if (SERVERS_HEADER in request.headers) reply.header(SERVERS_HEADER, serverUrls(backend.engine.state()).join(" "))
      done()
    })

  for (const { method, path, isPublic, isUpload, honours, handle } of allRoutes(backend)) {
    const refused = method === "GET" ? [] : WRITE_HEADERS.filter((header) => !honours?.includes(header))
    const answer = (call: Call): Effect.Effect<Reply, Problem> => {
      const header = refused.find((name) => name.toLowerCase() in call.headers)
      return header
        ? Effect.fail(invalidField(header, "does not apply to this call"))
        : Effect.suspend(() => handle(call))
    }
    const options: RouteOptions = {
      method,
      url: path,
      ...(isPublic ? { bodyLimit: MAX_PUBLIC_BODY_BYTES } : { onRequest: identify }),
      handler(request, reply): void {
        const { params, query, headers, body } = request
        const caller = request.getDecorator<Caller | null>("caller") ?? anonymous()
        const call = {
          actor: caller.actor,
          params,
          query,
          headers,
          body,
          upload: isUpload && unread(request.raw),
        } as Call
        run(Effect.provideService(answer(call), Caller, caller), reply, (given) =>
          send(backend, caller, reply, given, onDefect),
        )
      },
    }
    if (!isUpload) app.route(options)
    else
      app.register(async (uploads) => {
        uploads.removeAllContentTypeParsers()
        uploads.addContentTypeParser("*", (_, __, done) => done(null))
        uploads.route(options)
      })
  }
  await app.ready()
  return app.routing
}
