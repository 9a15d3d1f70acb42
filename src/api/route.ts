import type { IncomingHttpHeaders } from "node:http"
import type { Writable } from "node:stream"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Actor } from "../../domain/core/actor.ts"
import type { BlobKeeper } from "../cluster/blobs/keeper.ts"
import type { RunDesk } from "../cluster/functions/desk.ts"
import type { Identity } from "../cluster/identity/index.ts"
import type { ClusterKeys } from "../cluster/vault/keys.ts"
import type { DashboardSettings } from "../contract/dashboard.ts"
import type { Problem } from "../contract/problem.ts"
import type { Engine } from "../engine/engine.ts"
import type { BlobStore } from "../ports/blobs.ts"
import type { Link } from "../ports/link.ts"
import type { Observatory } from "../ports/logs.ts"
import type { Time } from "../ports/time.ts"

/** What the routes work with. */
export interface Backend {
  readonly engine: Engine["Service"]
  readonly keys: ClusterKeys
  readonly observatory: Observatory
  readonly blobs: BlobStore["Service"]
  readonly blobKeeper: BlobKeeper
  readonly runs: RunDesk
  readonly link: Link["Service"]
  readonly time: Time["Service"]
  /** A node under `rune dev` has no NATS, so nothing can join it. */
  readonly isSolitary: boolean
  /** Absent if this server has none. */
  readonly dashboard?: DashboardSettings
  readonly certificateLifetimeMs?: number
  identity(): Identity
  isReady(): boolean
}

export interface Call {
  /** `user:anonymous` on a public route. */
  readonly actor: Actor
  readonly params: Readonly<Record<string, string | undefined>>
  readonly query: unknown
  readonly headers: IncomingHttpHeaders
  readonly body: Uint8Array | undefined
  /** The body as it arrives, on a route that takes uploads. */
  readonly upload: AsyncIterable<Uint8Array>
}

/** The connection becomes a session's. Destroying `input` ends it. */
export interface Upgrade {
  readonly headers: Readonly<Record<string, string | number>>
  readonly input: Writable
  readonly output: AsyncIterable<Uint8Array>
}

export type Reply =
  | Upgrade
  | {
      readonly status?: number
      readonly index?: number
      readonly generation?: number
      /** A string is JSON already. */
      readonly json: object | string
    }
  | {
      readonly contentType: string
      /** The signal aborts when the caller leaves. An error cuts the connection, so that no reply looks whole. */
      readonly stream: (signal: AbortSignal) => AsyncIterable<string | Uint8Array>
    }

export const WRITE_HEADERS = ["Idempotency-Key", "If-Match"] as const
export type WriteHeader = (typeof WRITE_HEADERS)[number]

export interface Route {
  readonly method: "GET" | "PUT" | "POST" | "DELETE"
  readonly path: string
  readonly summary: string
  /** It takes no bearer token. */
  readonly isPublic?: true
  /** Its body is left unread and unbounded, for the handler to stream. */
  readonly isUpload?: true
  /** A write refuses those of the headers that it would not honour. */
  readonly honours?: readonly WriteHeader[]
  readonly query?: Schema.Struct<Schema.Struct.Fields>
  readonly body?: Schema.Constraint
  readonly handle: (call: Call) => Effect.Effect<Reply, Problem>
}
