import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { hostPort } from "../contract/address.ts"
import type { ObservabilitySettings } from "../contract/observability.ts"
import { messageOf } from "../contract/thrown.ts"
import { VERSION } from "../contract/version.ts"
import { Link } from "../ports/link.ts"
import type { LogSink, Observatory } from "../ports/logs.ts"
import { ReadHost, ReadMetrics } from "../ports/metrics.ts"
import { NodeError } from "../ports/node-error.ts"
import { Time } from "../ports/time.ts"
import { deliver, sampleNotice } from "./alerts/deliver.ts"
import type { Office } from "./alerts/office.ts"
import { runAlerts } from "./alerts/runner.ts"
import { clickHouseBackend } from "./backends/clickhouse.ts"
import { Forwarder } from "./backends/forwarder.ts"
import { lokiBackend } from "./backends/loki.ts"
import { answerInquiries } from "./inquiry.ts"
import { clusterReadings } from "./metrics/cluster.ts"
import { hostReadings } from "./metrics/host.ts"
import type { Reading } from "./metrics/readings.ts"
import { metricsServer, scraper } from "./metrics/scrape.ts"
import { makeSearch } from "./search.ts"
import { LogStore } from "./store/store.ts"

const DEFAULT_RETENTION_DAYS = 7
const DEFAULT_MAX_BYTES = 2 * 1024 ** 3
const HOST_TIMEOUT_MS = 5_000

export interface ObserveOptions {
  readonly dataDir: string
  readonly node: string
  readonly clusterId: string
  readonly settings?: ObservabilitySettings
  readonly moreReadings: () => Promise<readonly Reading[]>
  /** Only a server has these. */
  readonly server?: Pick<Office, "replica" | "openerFor">
}

export interface Observing {
  readonly sink: LogSink | undefined
  readonly observatory: Observatory | undefined
}

const listenForScrapes = (
  at: NonNullable<ObservabilitySettings["metricsAt"]>,
  scrape: () => Promise<string>,
): Effect.Effect<unknown, NodeError, Scope.Scope> => {
  const server = metricsServer(scrape)
  const listening = Effect.tryPromise({
    try: () => once(server.listen(at), "listening"),
    catch: (error) =>
      new NodeError({ message: `Metrics cannot be served on ${hostPort(at.host, at.port)}: ${messageOf(error)}` }),
  })
  return Effect.acquireRelease(listening, () => Effect.sync(() => server.close().closeAllConnections()))
}

/** Keeps this node's output and serves its metrics. A server also searches all nodes, and runs alerts while it leads. */
export const startObserving = Effect.fnUntraced(function* ({
  dataDir,
  node,
  clusterId,
  settings = {},
  moreReadings,
  server,
}: ObserveOptions): Effect.fn.Return<Observing, NodeError, Scope.Scope | Link | Time> {
  const [link, time] = [yield* Link, yield* Time]
  const run = Effect.runForkWith(yield* Effect.context<never>())
  const warn = (message: string): void => void run(Effect.logWarning(message))
  const { retentionDays = DEFAULT_RETENTION_DAYS, maxBytes = DEFAULT_MAX_BYTES, loki, clickhouse } = settings
  const retentionMs = retentionDays * 86_400_000
  const store = settings.isOff
    ? undefined
    : new LogStore({ folder: join(dataDir, "logs"), retentionMs, maxBytes, time, warn })
  const backend = loki ? lokiBackend(loki, clusterId) : clickhouse && clickHouseBackend(clickhouse, retentionDays, warn)
  const forwarder = store && backend && new Forwarder(store, backend, node)
  const search = makeSearch(link, backend)

  const scrape = scraper(async (): Promise<Reading[]> => {
    const host = await link.call(link.self, ReadHost, null, { timeoutMs: HOST_TIMEOUT_MS })
    const segments = (await store?.journals())?.flatMap((journal) => journal.segments)
    return [
      ["build_info", "This node's name and version.", [[{ node, version: VERSION }, 1]]],
      ["logs_stored_bytes", "The size of this node's log store.", segments?.reduce((sum, { bytes }) => sum + bytes, 0)],
      [
        "logs_forwarding_behind",
        "Whether Loki or ClickHouse lacks recent lines.",
        forwarder && Number(!!forwarder.arrears),
      ],
      ...(Result.isSuccess(host) ? hostReadings(host.success) : []),
      ...(await moreReadings()),
      ...(server ? clusterReadings(server.replica) : []),
    ]
  })

  const stops = [
    answerInquiries(link, { node, store, forwarder }),
    link.handle(ReadMetrics, scrape),
    ...(server ? [runAlerts({ ...server, time, search, warn })] : []),
  ]
  yield* Effect.addFinalizer(() =>
    Effect.promise(async () => {
      for (const stop of stops) stop()
      forwarder?.close()
      await store?.close()
    }),
  )
  if (settings.metricsAt) yield* listenForScrapes(settings.metricsAt, scrape)

  const observatory: Observatory | undefined = server && {
    ...search,
    retentionMs,
    async testChannel(state, { name, spec }) {
      const notice = sampleNotice(randomUUID(), name, time.now())
      const { isDelivered, message } = await deliver(spec, notice, server.openerFor(state))
      return { isDelivered, message }
    },
  }
  return { sink: store, observatory }
})
