import { sortable } from "../domain/core/table.ts"
import type { Entry } from "../domain/entry.ts"
import { type Outcome, RECEIPT_LIFETIME_MS, receiptKey, sessionKey } from "../domain/receipt/model.ts"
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

/** Keeps an entry's outcome for a repeat of its command, and drops those that can no longer be asked for. */
export function recordReceipt(draft: Draft, entry: Entry): void {
  sweep(draft, "receipts")
  sweep(draft, "sessions")
  const once = entry.receipt?.once
  if (!once) return
  const expiresAt = entry.time + RECEIPT_LIFETIME_MS
  const digest = "key" in once ? once.digest : undefined
  draft.put("receipts", { key: receiptKey(entry.actor, once), digest, outcome: outcomeOf(entry), expiresAt })
  if ("key" in once) return

  const key = sessionKey(entry.actor, once.session)
  if (once.acknowledged <= (draft.state.sessions.get(key)?.acknowledged ?? 0)) return
  draft.put("sessions", { key, acknowledged: once.acknowledged, expiresAt })
  const answered: string[] = []
  for (const receipt of draft.state.receipts.values(key)) {
    if (receipt.key > key + sortable(once.acknowledged)) break
    answered.push(receipt.key)
  }
  for (const id of answered) draft.remove("receipts", id)
}
