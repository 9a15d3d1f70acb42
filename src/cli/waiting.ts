import { setTimeout as sleep } from "node:timers/promises"
import { type Client, isProblem, type WatchOptions } from "../client/index.ts"
import { EXIT, Failure } from "./failure.ts"

export const DEFAULT_WAIT_MS = 15 * 60_000

/** Some things change without an entry in the log: the clock, and who votes. */
const LONGEST_REST_MS = 1_000

/** Once the signal aborts there is one last chance, at once. */
export interface Patience extends WatchOptions {
  readonly timeoutMs?: number
}

/**
 * Yields whenever it is worth reading again, and ends when the time is up. A status is derived from many resources, so
 * the watch only rings the bell. Reading takes at most half of the time, however large it is.
 */
export async function* chances(
  client: Client,
  { timeoutMs = Infinity, signal, ...watch }: Patience,
): AsyncGenerator<void> {
  const deadline = performance.now() + timeoutMs
  const finished = new AbortController()
  let bell = new AbortController()
  const listen = async (): Promise<void> => {
    for await (const _ of client.watch({ ...watch, signal: finished.signal })) bell.abort()
  }
  signal?.addEventListener("abort", () => bell.abort(), { signal: finished.signal })
  // Without the bell, reading goes on by the clock and meets the same trouble itself.
  listen().catch(() => undefined)
  try {
    while (true) {
      bell = new AbortController()
      const startedAt = performance.now()
      const isLast = signal?.aborted
      yield
      const leftMs = deadline - performance.now()
      if (leftMs <= 0 || isLast) return
      await sleep(Math.min(performance.now() - startedAt, leftMs))
      const restMs = Math.max(0, Math.min(LONGEST_REST_MS, deadline - performance.now()))
      await sleep(restMs, undefined, { signal: bell.signal }).catch(() => undefined)
    }
  } finally {
    finished.abort()
  }
}

/** Whether it came to hold in time. */
export async function eventually(client: Client, patience: Patience, holds: () => Promise<boolean>): Promise<boolean> {
  for await (const _ of chances(client, patience)) if (await holds()) return true
  return false
}

export const timedOut = (what: string, details: readonly string[] = []): Failure =>
  new Failure(
    [`Timed out waiting for ${what}. The cluster keeps working on it.`, ...details].join("\n  "),
    EXIT.timeout,
  )

export const unlessMissing = <Value>(read: Promise<Value>): Promise<Value | undefined> =>
  read.catch((error: unknown) => {
    if (!isProblem(error, "NotFound")) throw error
    return undefined
  })
