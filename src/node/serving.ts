import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { same } from "../../domain/core/same.ts"
import { RenewNode } from "../../domain/node/decide.ts"
import { makeApi } from "../api/app.ts"
import { serverUrls } from "../api/cluster-status.ts"
import type { Backend } from "../api/route.ts"
import { apiTls, type Identity } from "../cluster/identity/index.ts"
import { rosterOf } from "../cluster/roster.ts"
import type { ClusterKeys } from "../cluster/vault/keys.ts"
import { dashboardIn } from "../contract/dashboard.ts"
import { apiUrl, hostPort, isLoopback } from "../contract/join.ts"
import type { Engine } from "../engine/engine.ts"
import { Link } from "../ports/link.ts"
import type { NodeError } from "../ports/node-error.ts"
import { Time } from "../ports/time.ts"
import { adminTokenIn, requestAdminToken, syncAdminConfig } from "./admin-config.ts"
import type { Listeners } from "./listeners.ts"
import type { NodeOptions } from "./options.ts"
import type { Standing } from "./standing.ts"

const ROSTER_EVERY_MS = 100
const ADMIN_CONFIG_EVERY_MS = 500

export const isWildcard = (host: string): boolean => host === "0.0.0.0" || host === "::"

/** Where clients reach this server. A loopback listener beside a real address is of no use to other hosts. */
export function apiUrlsOf({ endpoints }: Listeners, { apiNames }: NodeOptions, { address }: Identity): string[] {
  const [main, ...others] = endpoints
  if (!main) return []
  const outward = others.filter(({ host }) => !isLoopback(host))
  return [
    isWildcard(main.host) ? `https://${hostPort(address, main.port)}` : apiUrl(main.host, main.port),
    ...outward.filter(({ host }) => !isWildcard(host)).map(({ host, port }) => apiUrl(host, port)),
    ...apiNames
      .filter((name) => !name.startsWith("*"))
      .map((name) => `https://${hostPort(name, (outward[0] ?? main).port)}`),
  ]
}

interface Server extends Pick<Backend, "blobs" | "blobKeeper" | "runs"> {
  readonly options: NodeOptions
  readonly engine: Engine["Service"]
  readonly keys: ClusterKeys
  readonly observatory: Backend["observatory"]
  readonly standing: Standing
  readonly listeners: Listeners
  readonly isCurrent: () => boolean
}

export const serveApi = Effect.fnUntraced(function* (server: Server): Effect.fn.Return<Backend, never, Link | Time> {
  const { options, engine, standing, listeners, isCurrent } = server
  const run = Effect.runForkWith(yield* Effect.context())
  const backend = {
    engine,
    keys: server.keys,
    observatory: server.observatory,
    blobs: server.blobs,
    runs: server.runs,
    blobKeeper: server.blobKeeper,
    link: yield* Link,
    time: yield* Time,
    isSolitary: options.mode === "dev",
    dashboard: dashboardIn(options.ui),
    certificateLifetimeMs: options.certificateLifetimeMs,
    identity: () => standing.identity,
    isReady: isCurrent,
  }
  const onDefect = (defect: unknown): void =>
    void run(Effect.logError(`A call failed: ${(defect as Error).stack ?? defect}`))
  listeners.certify(apiTls(standing.identity))
  standing.onChange((identity) => Effect.sync(() => listeners.certify(apiTls(identity))))
  listeners.serve(makeApi(backend, onDefect))
  return backend
})

/** Carries the log's list of nodes into this server's identity, and this server's address into the log. */
export function followRoster({ engine, standing, isCurrent }: Server): Effect.Effect<never> {
  let followed: unknown
  const step = Effect.gen(function* () {
    const state = engine.state()
    if (!isCurrent() || state.nodes === followed) return
    const { id, address, ports } = standing.identity
    const own = state.nodes.get(id)
    standing.hear(rosterOf(state))
    if (!own || same({ address, ports }, { address: own.address, ports: own.ports })) followed = state.nodes
    else {
      const command = RenewNode.make({ id, location: { address, ports }, rejoin: false })
      yield* Effect.promise(() => engine.submit({ actor: "system:joining", command }))
    }
  })
  return Effect.forever(Effect.andThen(step, Effect.sleep(ROSTER_EVERY_MS)))
}

/** The founder gets the first admin token. So does `rune dev` whenever its config has gone. */
export const keepAdminConfig = Effect.fnUntraced(function* (
  server: Server,
): Effect.fn.Return<void, NodeError, Scope.Scope> {
  const { options, engine, standing, listeners } = server
  const { dataDir, mode } = options
  const state = engine.state()
  const isFounder = state.nodes.size === 1 && state.nodes.get(standing.identity.id) && state.tokens.size === 0
  if (isFounder || (mode === "dev" && !(yield* adminTokenIn(dataDir)))) yield* requestAdminToken(dataDir)
  const sync = Effect.suspend(() => {
    const others = serverUrls(engine.state(), standing.identity.id)
    return syncAdminConfig(dataDir, engine, {
      urls: [...apiUrlsOf(listeners, options, standing.identity), ...others],
      ca: standing.identity.ca,
      defaultNamespace: options.defaultNamespace,
    })
  })
  yield* sync
  const again = Effect.catch(Effect.delay(sync, ADMIN_CONFIG_EVERY_MS), ({ message }) => Effect.logWarning(message))
  yield* Effect.forkScoped(Effect.forever(again))
})
