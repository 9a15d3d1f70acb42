import { createInterface } from "node:readline"
import type { Readable } from "node:stream"
import { setImmediate } from "node:timers/promises"
import { chunksOf } from "effect/Array"
import type { IngressItem } from "../../domain/ingress/topic.ts"
import type { Endpoint, ServiceEntry } from "../../domain/network/topics.ts"
import type { TopicUpdate } from "../../domain/node/topic.ts"
import type { ProcessId } from "../contract/process-table.ts"
import type { Credential } from "../ports/credentials.ts"

/** Rises when a running edge process could no longer follow a newer `rune`, which then replaces it. */
export const PROTOCOL = 1

export const RECORD_FILE = "process.json"
export const TABLE_FILE = "table.jsonl"

/** Posted a `Successor`, the process hands its table, credentials and ports over to it. */
export const SUCCESSION_PATH = "/successor"

const ITEMS_PER_LINE = 1_000

export interface Address {
  readonly host: string
  readonly port: number
}

export interface IngressSettings {
  readonly http: Address
  readonly https: Address
  /** Ranges whose forwarding headers are believed. */
  readonly trustedProxies: readonly string[]
  readonly maxBodyBytes: number
  /** For a TLS handshake, and then for the head of a request. */
  readonly headerTimeoutMs: number
  /** For a client that has stopped sending its body or reading the answer, and for an answer to begin. */
  readonly idleTimeoutMs: number
}

export interface DnsSettings {
  readonly addresses: readonly string[]
  readonly port: number
  /** The ranges that are answered, besides loopback. */
  readonly clients: readonly string[]
  readonly forwarders: readonly Address[]
}

export interface Settings {
  readonly nodeId: string
  /** Which instances of other nodes can be dialled from here. */
  readonly reach: "overlay" | "all" | "none"
  readonly ingress: IngressSettings | null
  /** Left out, it stays as it was. */
  readonly dns?: DnsSettings | null
}

export interface Items {
  readonly ingress: IngressItem
  readonly services: ServiceEntry
  readonly endpoints: Endpoint
  readonly ranges: { readonly instanceCidr?: string }
}

export type TopicLine = { [Name in keyof Items]: { readonly topic: Name } & TopicUpdate<Items[Name]> }[keyof Items]

/** What `rune` sends, and what the table file holds. Credentials are never written there. */
export type Line =
  TopicLine | { readonly settings: Settings } | { readonly name: string; readonly credential: Credential }

/** The edge process's answer to every update. */
export interface Status {
  readonly httpPort?: number
  readonly httpsPort?: number
  /** Ports that could not be opened, and credentials that could not be used. */
  readonly faults: readonly string[]
  /** The credentials that it lacks the present version of. */
  readonly wanted: readonly string[]
}

/** Totals since the edge process started. */
export interface Counters {
  readonly openConnections: number
  /** For each `expose` and route. `responses` counts by class, from 1xx to 5xx. */
  readonly sources: readonly {
    readonly kind: string
    readonly namespace: string
    readonly name: string
    readonly responses: readonly number[]
    readonly retries: number
    readonly streams: number
    readonly totalSeconds: number
  }[]
  /** Requests that no rule matched. */
  readonly unrouted: number
  readonly dns: Readonly<Record<"answered" | "forwarded" | "failed" | "refused", number>>
}

/** How to find and call the running process. It writes this itself, once it listens. */
export interface ProcessRecord extends ProcessId {
  readonly protocol: number
  readonly edition: string
  readonly port: number
  readonly token: string
}

/** A newer edge process, as the command that starts it. */
export interface Successor {
  readonly command: readonly [string, ...string[]]
}

const piecesOf = (line: Line): Line[] =>
  "topic" in line && line.items.length > ITEMS_PER_LINE
    ? chunksOf(line.items as [string, unknown][], ITEMS_PER_LINE).map(
        (items, at) => ({ ...line, items, ...(at > 0 && { whole: false, removed: [] }) }) as unknown as Line,
      )
    : [line]

/** In pieces, so that a large table holds up neither end. */
export async function* encode(lines: readonly Line[]): AsyncGenerator<Uint8Array> {
  for (const piece of lines.flatMap(piecesOf)) {
    yield Buffer.from(`${JSON.stringify(piece)}\n`)
    await setImmediate()
  }
}

export async function decode(input: Readable): Promise<Line[]> {
  const lines: Line[] = []
  for await (const text of createInterface({ input })) lines.push(JSON.parse(text))
  return lines
}
