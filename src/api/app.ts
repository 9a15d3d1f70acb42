import type { IncomingMessage, RequestListener, ServerResponse } from "node:http"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import Router from "find-my-way"
import { MAX_REQUEST_BYTES } from "../../domain/core/limits.ts"
import { SERVERS_HEADER } from "../contract/api.ts"
import { type Problem, problem } from "../contract/problem.ts"
import { anonymous, authenticate, Caller } from "./access.ts"
import { serverUrls } from "./cluster-status.ts"
import { gatherer } from "./gather.ts"
import { onLostAccess } from "./guard.ts"
import { invalidField, tooLarge } from "./input.ts"
import { openApiRoute } from "./openapi.ts"
import { type OnDefect, sendProblem, sendReply } from "./respond.ts"
import { type Backend, type Call, type Route, WRITE_HEADERS } from "./route.ts"
import { accessRoutes } from "./routes/access.ts"
import { appRoutes } from "./routes/apps.ts"
import { archiveRoutes } from "./routes/archives.ts"
import { clusterRoutes } from "./routes/cluster.ts"
import { clusterKeyRoutes } from "./routes/cluster-key.ts"
import { commandRoutes } from "./routes/commands.ts"
import { functionRoutes } from "./routes/functions.ts"
import { healthRoutes } from "./routes/health.ts"
import { historyRoutes } from "./routes/history.ts"
import { joiningRoutes } from "./routes/joining.ts"
import { logRoutes } from "./routes/log.ts"
import { logSearchRoutes } from "./routes/log-search.ts"
import { monitoringRoutes } from "./routes/monitoring.ts"
import { outputRoutes } from "./routes/output.ts"
import { packageRoutes } from "./routes/packages.ts"
import { rebalanceRoutes } from "./routes/rebalance.ts"
import { releaseRoutes } from "./routes/releases.ts"
import { resourceRoutes } from "./routes/resources.ts"
import { secretRoutes } from "./routes/secrets.ts"
import { sessionRoutes } from "./routes/sessions.ts"
import { signInRoutes } from "./routes/sign-in.ts"
import { stackRoutes } from "./routes/stacks.ts"
import { usageRoutes } from "./routes/usage.ts"
import { watchRoutes } from "./routes/watch.ts"

const MAX_PUBLIC_BODY_BYTES = 16 * 1024

export function allRoutes(backend: Backend): Route[] {
  const groups = [resourceRoutes, commandRoutes, watchRoutes, outputRoutes, logRoutes, clusterRoutes, joiningRoutes]
  const routes = [
    ...groups,
    sessionRoutes,
    usageRoutes,
    logSearchRoutes,
    monitoringRoutes,
    healthRoutes,
    secretRoutes,
    functionRoutes,
    clusterKeyRoutes,
    accessRoutes,
    signInRoutes,
    rebalanceRoutes,
    releaseRoutes,
    appRoutes,
    packageRoutes,
    stackRoutes,
    archiveRoutes,
    historyRoutes,
  ].flatMap((group) => group(backend))
  routes.push(openApiRoute(routes))
  return routes
}

/** Past the limit it keeps nothing more, and the connection ends with the refusal. */
function readBody(response: ServerResponse, limit: number, then: (body: Uint8Array) => void): void {
  const { req: request } = response
  const chunks: Buffer[] = []
  let bytes = 0
  const refuse = (): void => {
    request.off("data", onData).off("end", onEnd)
    response.setHeader("connection", "close")
    sendProblem(response, tooLarge("The request", limit === MAX_REQUEST_BYTES ? "16 MiB" : "16 KiB"))
  }
  const onData = (chunk: Buffer): void => {
    bytes += chunk.length
    if (bytes > limit) refuse()
    else chunks.push(chunk)
  }
  const onEnd = (): void => then(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks))
  if (Number(request.headers["content-length"]) > limit) refuse()
  else request.on("data", onData).on("end", onEnd)
}

/** A handler that stops reading leaves the connection open, so that its refusal reaches the caller. */
const unread = (request: IncomingMessage): AsyncIterable<Uint8Array> => request.iterator({ destroyOnReturn: false })

/** The API as one request listener, for any number of servers to share. */
export function makeApi(backend: Backend, onDefect: OnDefect): RequestListener {
  function sendFailure(response: ServerResponse, cause: Cause.Cause<Problem>): void {
    const failure = Cause.findError(cause)
    if (Result.isFailure(failure)) onDefect(Cause.squash(cause))
    sendProblem(
      response,
      Result.getOrElse(failure, () => problem("Internal", "The server failed on this call. Its log has the details.")),
    )
  }

  /** A fiber costs as much as a small call, so an effect that has its result already gets none. */
  function run<Value>(
    effect: Effect.Effect<Value, Problem>,
    context: Context.Context<never>,
    response: ServerResponse,
    then: (value: Value) => void,
  ): void {
    const conclude = (exit: Exit.Exit<Value, Problem>): void => {
      try {
        if (Exit.isSuccess(exit)) then(exit.value)
        else sendFailure(response, exit.cause)
      } catch (defect) {
        sendFailure(response, Cause.die(defect))
      }
    }
    if (Exit.isExit(effect)) conclude(effect as Exit.Exit<Value, Problem>)
    else Effect.runForkWith(context)(effect).addObserver(conclude)
  }

  function handlerOf({ method, isPublic, isUpload, honours, handle }: Route): Router.Handler<Router.HTTPVersion.V1> {
    const refused = WRITE_HEADERS.filter((name) => method !== "GET" && !honours?.includes(name)).map(
      (name) => [name.toLowerCase(), invalidField(name, "does not apply to this call")] as const,
    )
    return (request, response, params, _, query) => {
      const { headers } = request
      const answer = (caller: Caller, body?: Uint8Array): void => {
        const call = { actor: caller.actor, params, query, headers, body, upload: isUpload && unread(request) } as Call
        const refusal = refused.find(([header]) => header in headers)?.[1]
        const effect = refusal ? Effect.fail(refusal) : Effect.suspend(() => handle(call))
        run(effect, Context.make(Caller, caller), response, (reply) =>
          sendReply(response, reply, (close) => onLostAccess(backend, caller, close), onDefect),
        )
      }
      const receive = (caller: Caller): void =>
        method === "GET" || isUpload
          ? answer(caller)
          : readBody(response, isPublic ? MAX_PUBLIC_BODY_BYTES : MAX_REQUEST_BYTES, (body) => answer(caller, body))
      if (isPublic) return receive(anonymous())
      // Before the body is read, so that a stranger cannot make the server hold one.
      run(authenticate(backend, request), Context.empty(), response, (caller) => {
        if (SERVERS_HEADER in headers) response.setHeader(SERVERS_HEADER, serverUrls(backend.engine.state()).join(" "))
        receive(caller)
      })
    }
  }

  const router = Router({
    defaultRoute: ({ method }, response) =>
      sendProblem(response, problem("NotFound", `There is no such ${method} route. /v1/openapi.json lists them.`)),
    onBadUrl: (_, __, response) => sendProblem(response, problem("Invalid", "The path is not a valid URL path.")),
    onMaxParamLength: (_, __, response) => sendProblem(response, problem("Invalid", "A name in the path is too long.")),
  })
  for (const route of allRoutes(backend)) router.on(route.method, route.path, handlerOf(route))
  if (backend.dashboard) {
    const { path } = backend.dashboard
    for (const pattern of [path, `${path}/:file`])
      router.get(pattern, (_, response, { file }) => {
        import("./dashboard.ts")
          .then(({ sendDashboard }) => sendDashboard(response, path, file))
          .catch((defect: unknown) => sendFailure(response, Cause.die(defect)))
      })
  }
  const onceAllAreRead = gatherer(backend.time.soon)
  return (request, response) => onceAllAreRead(() => router.lookup(request, response))
}
