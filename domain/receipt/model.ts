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

/** A session's consecutive commands share a row, so that a batch of them writes and hashes few. */
const COMMANDS_PER_RECEIPT = 32

export interface Receipt {
  readonly key: string
  readonly digest?: string
  /** Each with its command's number in the session. A key has one, numbered 0. */
  readonly outcomes: readonly (readonly [sequence: number, outcome: Outcome])[]
  readonly expiresAt: number
}

export interface Session {
  readonly key: string
  readonly acknowledged: number
  readonly expiresAt: number
}

export const sessionKey = (actor: string, session: string): string => `${actor} session ${session} `

export const sequenceOf = (once: Once): number => ("key" in once ? 0 : once.sequence)

export const receiptKey = (actor: string, once: Once): string =>
  "key" in once
    ? `${actor} key ${once.key}`
    : sessionKey(actor, once.session) + sortable(Math.floor(once.sequence / COMMANDS_PER_RECEIPT))

export const receipts = Table.empty({
  key: (receipt: Receipt) => receipt.key,
  indexes: { expiry: (receipt) => sortable(receipt.expiresAt) },
  tallies: {
    all: ({ outcomes }) => ["", outcomes.length],
    actor: ({ key, outcomes }) => [key.slice(0, key.indexOf(" ")), outcomes.length],
  },
})

export const sessions = Table.empty({
  key: (session: Session) => session.key,
  indexes: { expiry: (session) => sortable(session.expiresAt) },
})
