import { hash } from "node:crypto"
import type { Change } from "../../domain/state.ts"

export const EMPTY_STATE_HASH = "0".repeat(32)

/** An instance's template is its service's, which is hashed there, once. */
const contentOf = (kind: Change["kind"], row: object): object => (kind === "instances" ? { ...row, template: 0 } : row)

/** The exclusive-or of every row's digest: the same in any order, and updated at the cost of what changed. */
export function rehash(stateHash: string, changes: readonly Change[]): string {
  // A row that is both left by one change and found by the next cancels out, and need not be digested.
  const toggled = new Map<object, Change["kind"]>()
  for (const { kind, before, after } of changes) {
    if (before && !toggled.delete(before)) toggled.set(before, kind)
    if (after && !toggled.delete(after)) toggled.set(after, kind)
  }
  const sum = Buffer.from(stateHash, "hex")
  for (const [row, kind] of toggled) {
    const digest = hash("sha256", kind + JSON.stringify(contentOf(kind, row)), "binary")
    for (let at = 0; at < sum.length; at++) sum[at] = (sum[at] ?? 0) ^ digest.charCodeAt(at)
  }
  return sum.toString("hex")
}
