import type { Entry } from "../domain/entry.ts"
import {
  type Outcome,
  RECEIPT_LIFETIME_MS,
  type Receipt,
  receiptKey,
  sequenceOf,
  sessionKey,
} from "../domain/receipt/model.ts"
import type { Draft } from "./draft.ts"

const outcomeOf = ({ index, refusal, receipt }: Entry): Outcome =>
  refusal ? { index, refusal } : { index, impacts: receipt?.impacts ?? [] }

/** Entries sweep as they pass, so an idle cluster writes nothing. Each sweeps more than it can add. */
function sweep(draft: Draft, kind: "receipts" | "sessions"): void {
  for (let swept = 0; swept < 2 && draft.state[kind].size > 0; swept++) {
    const oldest = draft.state[kind].first("expiry")
    if (!oldest || oldest.expiresAt > draft.state.time) return
    draft.remove(kind, oldest.key)
  }
}

/** Drops the rows whose commands have all been acknowledged. Any other that has some loses them when next written. */
function acknowledge(draft: Draft, key: string, acknowledged: number, expiresAt: number): void {
  if (acknowledged <= (draft.state.sessions.get(key)?.acknowledged ?? 0)) return
  draft.put("sessions", { key, acknowledged, expiresAt })
  const answered: string[] = []
  for (const receipt of draft.state.receipts.values(key)) {
    if (receipt.outcomes.some(([sequence]) => sequence > acknowledged)) break
    answered.push(receipt.key)
  }
  for (const id of answered) draft.remove("receipts", id)
}

/** Keeps an entry's outcome for a repeat of its command, and drops those that can no longer be asked for. */
export function recordReceipt(draft: Draft, entry: Entry): void {
  sweep(draft, "receipts")
  sweep(draft, "sessions")
  const once = entry.receipt?.once
  if (!once) return
  const key = receiptKey(entry.actor, once)
  const expiresAt = entry.time + RECEIPT_LIFETIME_MS
  const latest = [sequenceOf(once), outcomeOf(entry)] as const
  if ("key" in once) {
    draft.put("receipts", { key, digest: once.digest, outcomes: [latest], expiresAt })
    return
  }
  const isAwaited = (kept: Receipt["outcomes"][number]): boolean =>
    kept[0] > once.acknowledged && kept[0] !== once.sequence
  const outcomes = draft.state.receipts.get(key)?.outcomes.filter(isAwaited) ?? []
  outcomes.push(latest)
  draft.put("receipts", { key, digest: undefined, outcomes, expiresAt })
  acknowledge(draft, sessionKey(entry.actor, once.session), once.acknowledged, expiresAt)
}
