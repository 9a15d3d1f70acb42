import * as Result from "effect/Result"
import { keyOf } from "../../domain/core/envelope.ts"
import { channelContext } from "../../domain/observe/channel-spec.ts"
import type { State } from "../../domain/state.ts"
import type { ClusterKeys } from "../cluster/vault/keys.ts"
import { secretContext } from "../cluster/vault/ring.ts"
import type { Counters } from "../edge/protocol.ts"
import type { Opener } from "../observe/alerts/message.ts"
import type { Reading } from "../observe/metrics/readings.ts"

export const openerFor =
  (keys: ClusterKeys) =>
  (state: State): Opener => ({
    secret({ key, ...secret }) {
      const { data = {} } = state.secrets.get(keyOf(secret)) ?? {}
      const box = Object.hasOwn(data, key) ? data[key] : undefined
      return box && keys.ringFor(state)?.open(box, secretContext(secret, key))?.toString()
    },
    channel: (sealed) =>
      Result.getOrUndefined(Result.try(() => keys.ringOrThrow(state).openAll(sealed, channelContext(sealed.name)))),
  })

/** They count from the start of the edge process. */
export function edgeReadings(counters: Counters | undefined): Reading[] {
  if (!counters) return []
  const sources = counters.sources.map(({ kind, namespace, name, ...counts }) => ({
    labels: { kind, namespace, name },
    ...counts,
  }))
  const each = (count: "retries" | "streams" | "totalSeconds"): Reading[2] =>
    sources.map((one) => [one.labels, one[count]])
  // biome-ignore format: one line a metric
  return [
    ["ingress_responses_total", "Responses, by class of status.", sources.flatMap(({ labels, responses }) => responses.map((count, at) => [{ ...labels, class: `${at + 1}xx` }, count] as const))],
    ["ingress_response_seconds_total", "Time spent on those responses.", each("totalSeconds")],
    ["ingress_retries_total", "Requests that were tried on another instance.", each("retries")],
    ["ingress_streams_total", "Connections that were passed through whole.", each("streams")],
    ["ingress_unrouted_requests_total", "Requests that no rule matched.", counters.unrouted],
    ["ingress_open_connections", "Connections from clients.", counters.openConnections],
    ["dns_queries_total", "DNS queries, by outcome.", Object.entries(counters.dns).map(([outcome, count]) => [{ outcome }, count])],
  ]
}
