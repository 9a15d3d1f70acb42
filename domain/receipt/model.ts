import type { Target } from "../core/envelope.ts"
import type { Refusal } from "../core/refusal.ts"
import { sortable, Table } from "../core/table.ts"

/** What a command did to one resource. */
export interface Impact extends Target {
  readonly action: "created" | "updated" | "unchanged" | "deleted"
  readonly generation: number
}

/** A command's answer. `index` is its entry's, or for an answer without an entry, that of the state it saw. */
export type Outcome =
  | { readonly index: number; readonly impacts: readonly Impact[]; readonly refusal?: undefined }
  | { readonly index: number; readonly refusal: Refusal }

/** How a sender lets the cluster recognise a repeat. */
export type Once =
  /** Any string, with a keyed digest of the command so that another command under the same key is caught. */
  | { readonly key: string; readonly digest: string }
  /** A client's numbered command. It will never again send one numbered `acknowledged` or lower. */
  | { readonly session: string; readonly sequence: number; readonly acknowledged: number }

export const RECEIPT_LIFETIME_MS = 10 * 60_000
export const MAX_RECEIPTS = 200_000
/** Each actor may keep this many even in a full table, so that nobody can fill it for the others. */
export const RESERVED_RECEIPTS = 10_000

export interface Receipt {
  readonly key: string
  readonly digest?: string
  readonly outcome: Outcome
  readonly expiresAt: number
}

export interface Session {
  readonly key: string
  readonly acknowledged: number
  readonly expiresAt: number
}

export const sessionKey = (actor: string, session: string): string => `${actor} session ${session} `

export const receiptKey = (actor: string, once: Once): string =>
  "key" in once ? `${actor} key ${once.key}` : sessionKey(actor, once.session) + sortable(once.sequence)

export const receipts = Table.empty({
  key: (receipt: Receipt) => receipt.key,
  indexes: { expiry: (receipt) => sortable(receipt.expiresAt) },
  tallies: { actor: ({ key }) => key.slice(0, key.indexOf(" ")) },
})

export const sessions = Table.empty({
  key: (session: Session) => session.key,
  indexes: { expiry: (session) => sortable(session.expiresAt) },
})
