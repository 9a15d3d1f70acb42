import {
  channelTestPath,
  type Delivery,
  type HistogramSearch,
  type HostReport,
  type LabelReport,
  type LinePage,
  type LineSearch,
  type LogScope,
  OBSERVE_PATHS,
  type SeriesReport,
  type SeriesSearch,
} from "../contract/observe.ts"
import type { Carrier, Effort } from "./carrier.ts"

/** The server waits up to half a minute for the nodes. */
const SEARCHING: Effort = { extraMs: 35_000 }

type Abortable<Query> = Query & { readonly signal?: AbortSignal }

/** Searches of what workloads wrote, and the state of the hosts. Alert rules, channels and saved views are kinds. */
export class Observe {
  readonly #connection: Carrier

  constructor(connection: Carrier) {
    this.#connection = connection
  }

  /** One page of the lines that a query selects. */
  search(search: Abortable<LineSearch>): Promise<LinePage> {
    return this.#get(OBSERVE_PATHS.search, search)
  }

  /** The values of a query such as `sum by (service) (rate({level="error"}[5m]))`. */
  series(search: Abortable<SeriesSearch>): Promise<SeriesReport> {
    return this.#get(OBSERVE_PATHS.series, search)
  }

  /** How many lines a query selects in each part of a span of time. */
  histogram(search: Abortable<HistogramSearch>): Promise<SeriesReport> {
    return this.#get(OBSERVE_PATHS.histogram, search)
  }

  /** The labels that can be searched for, within a selector if one is given. */
  labels(scope: Abortable<Partial<LogScope>> = {}): Promise<LabelReport> {
    return this.#get(OBSERVE_PATHS.labels, scope)
  }

  /** The counters of every node's host, or of one. */
  hosts(scope: Abortable<{ readonly node?: string }> = {}): Promise<HostReport> {
    return this.#get(OBSERVE_PATHS.hosts, scope)
  }

  /** Sends a sample notice, once. */
  async testChannel(name: string): Promise<Delivery> {
    const request = { method: "POST", path: channelTestPath(name), body: "{}" } as const
    return (await this.#connection.json<Delivery>(request, SEARCHING)).value
  }

  async #get<Value>(path: string, { signal, ...query }: Abortable<object>): Promise<Value> {
    return (await this.#connection.json<Value>({ path, query, signal }, SEARCHING)).value
  }
}
