import { problem } from "../contract/problem.ts"
import { messageOf } from "../contract/thrown.ts"
import { RuneError, runeError } from "./error.ts"

const FIRST_PAUSE_MS = 25
const LONGEST_PAUSE_MS = 500

export interface Request {
  readonly method?: "GET" | "POST"
  readonly path: string
  readonly query?: object
  readonly headers?: Readonly<Record<string, string>>
  /** JSON text, unless the headers say otherwise. */
  readonly body?: string | Uint8Array
  readonly signal?: AbortSignal
}

export interface Effort {
  /** Its failure must say whether it was applied. */
  readonly isWrite?: boolean
  /** Ends the message when no server could serve the call. */
  readonly advice?: string
  /** More time, for a call that gives the server much to do. */
  readonly extraMs?: number
  readonly signal?: AbortSignal
}

export interface Indexed<Value> {
  readonly value: Value
  /** The place in the log of the state that was read. */
  readonly index: number
}

/** What takes calls to a cluster: a `Connection`, or a browser. Code that asks for no more than this runs in both. */
export interface Carrier {
  readonly servers: { readonly current: string; moveOnFrom(failed: string): void }
  json<Value>(request: Request, effort?: Effort): Promise<Indexed<Value>>
  stream(
    request: Request,
    silenceMs: number,
    effort?: Effort,
  ): Promise<{ server: string; response: AsyncIterable<Uint8Array> }>
}

/** The request may have arrived, but its answer did not. */
export class BrokenOff extends RuneError {
  constructor(server: string, cause: unknown) {
    super(problem("NoQuorum", `The call to ${server} broke off: ${messageOf(cause)}.`, { fate: "unknown" }))
  }
}

export const queryString = (query: object = {}): string => {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined && value !== false && value !== "")
  return pairs.length === 0 ? "" : `?${new URLSearchParams(pairs)}`
}

export function parseJson<Value>(server: string, text: string): Value {
  try {
    return JSON.parse(text)
  } catch {
    throw runeError("Internal", `${server} did not answer with JSON. Is it a Runelog server?`)
  }
}

/** Jitter keeps many clients from coming back all at once. */
export const pause = (round: number): Promise<void> =>
  new Promise((resolve) =>
    setTimeout(resolve, Math.min(FIRST_PAUSE_MS * 2 ** (round - 1), LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2)),
  )
