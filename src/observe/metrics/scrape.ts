import { createServer, type Server } from "node:http"
import { collectDefaultMetrics, Registry, register } from "prom-client"
import { OBSERVE_PATHS } from "../../contract/observe.ts"
import { METRICS_CONTENT_TYPE } from "../../ports/metrics.ts"
import { type Reading, registryOf } from "./readings.ts"

const MAX_CONNECTIONS = 32

/** What modules count as they work is in prom-client's own registry. */
export function scraper(read: () => Promise<readonly Reading[]>): () => Promise<string> {
  let process: Registry | undefined
  return async () => {
    // Watching the event loop and the collector costs a little, so it starts only once somebody looks.
    if (!process) {
      process = new Registry()
      collectDefaultMetrics({ register: process })
    }
    return Registry.merge([registryOf(await read()), register, process]).metrics()
  }
}

/** A listener that asks for no token, and serves nothing else. */
export function metricsServer(scrape: () => Promise<string>): Server {
  const server = createServer(({ method, url = "" }, response) => {
    if (method !== "GET" || url.split("?")[0] !== OBSERVE_PATHS.metrics) response.writeHead(404).end()
    else
      scrape().then(
        (text) => response.writeHead(200, { "content-type": METRICS_CONTENT_TYPE }).end(text),
        () => response.writeHead(500).end(),
      )
  })
  server.maxConnections = MAX_CONNECTIONS
  return server
}
