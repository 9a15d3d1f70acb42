import type Docker from "dockerode"
import { type Backoff, delayAfter } from "../../../domain/core/backoff.ts"
import type { Cancel, Time } from "../../ports/time.ts"
import { type Dial, explainOutage, inTime, jsonLines, negotiate, openStream } from "./engine.ts"
import { filterFor, type Proprietor } from "./labels.ts"

const RECONNECT_BACKOFF: Backoff = { firstMs: 100, maxMs: 1_000 }

export interface ContainerEvent {
  readonly Action: "create" | "die" | "destroy"
  readonly Actor: { readonly ID: string; readonly Attributes: Readonly<Record<string, string>> }
}

export interface EngineListener {
  /** All of this node's containers. No event after this listing is missed, until the next. */
  connected(docker: Docker, containers: readonly Docker.ContainerInfo[]): Promise<void>
  happened(event: ContainerEvent): void
  lost(causeAndRemedy: string): void
}

interface ConnectionOptions {
  readonly dial: Dial
  readonly proprietor: Proprietor
  readonly time: Time["Service"]
  readonly negotiationTimeoutMs?: number
}

/** Follows the engine's events about one node's containers, and starts over after any gap. */
export function stayConnected(
  { dial, proprietor, time, negotiationTimeoutMs }: ConnectionOptions,
  listener: EngineListener,
): Cancel {
  const label = filterFor(proprietor)
  let session = new AbortController()
  let cancelRetry: Cancel | undefined
  let isClosed = false
  let failures = 0

  async function follow(signal: AbortSignal): Promise<void> {
    const docker = await negotiate(dial, negotiationTimeoutMs)
    const query = { filters: { type: ["container"], event: ["create", "die", "destroy"], label } }
    const events = await openStream(docker, { method: "GET", path: "/events", query, signal })
    const containers = await docker.listContainers({ all: true, filters: { label }, ...inTime() })
    signal.throwIfAborted()
    await listener.connected(docker, containers)
    const connectedAt = time.monotonic()
    try {
      if (!events.destroyed) for await (const event of jsonLines<ContainerEvent>(events)) listener.happened(event)
    } catch {
      // A broken stream is only a gap. The next attempt shows whether the engine is gone.
    }
    if (time.monotonic() - connectedAt > RECONNECT_BACKOFF.maxMs) failures = 0
  }

  async function connect(): Promise<void> {
    session = new AbortController()
    const outage = await follow(session.signal).catch((error: unknown) => explainOutage(dial, error))
    session.abort()
    if (isClosed) return
    if (outage) listener.lost(outage)
    failures += 1
    cancelRetry = time.after(delayAfter(RECONNECT_BACKOFF, failures), connect)
  }

  void connect()
  return () => {
    isClosed = true
    cancelRetry?.()
    session.abort()
  }
}
