import type { Refusal } from "../../domain/core/refusal.ts"

export type ProblemReason = Refusal["reason"] | "TooLarge" | "Gone" | "NoQuorum"

export const STATUS_OF: Readonly<Record<ProblemReason, number>> = {
  Invalid: 400,
  Unauthenticated: 401,
  Forbidden: 403,
  NotFound: 404,
  Conflict: 409,
  Exhausted: 409,
  Gone: 410,
  TooLarge: 413,
  Overloaded: 429,
  Internal: 500,
  NoQuorum: 503,
}

/** An RFC 9457 problem document. */
export interface Problem {
  readonly type: string
  readonly title: ProblemReason
  readonly status: number
  readonly detail: string
  /** The first field at fault. `errors` has them all. */
  readonly field?: string
  readonly errors?: readonly { readonly field: string; readonly detail: string }[]
  /** For a write that got no answer: whether it certainly did not happen, or may yet. */
  readonly fate?: "not-applied" | "unknown"
  /** The entry that records a refusal. */
  readonly index?: number
}

export const problem = (title: ProblemReason, detail: string, more: Partial<Problem> = {}): Problem => ({
  type: `urn:runelog:problem:${title}`,
  title,
  status: STATUS_OF[title],
  detail,
  ...more,
})
