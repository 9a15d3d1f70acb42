import type { Totals } from "./catalogue.ts"
import type { Milestone, Origin } from "./milestones.ts"

export interface Retention {
  readonly maxAgeMs: number
  readonly maxBytes: number
}

export const DEFAULT_RETENTION: Retention = { maxAgeMs: 400 * 86_400_000, maxBytes: 10 * 1024 ** 3 }

/** History is cut only at milestones, so there is one for each such share of either limit. */
export const CUTS_PER_LIMIT = 8

/** Where the history should begin, if that is later than it does. It leaves room to grow until the next milestone. */
export function nextOrigin(
  milestones: readonly Milestone[],
  { bytes }: Totals,
  now: number,
  { maxAgeMs, maxBytes }: Retention,
): Origin | undefined {
  const sizeFrom = (at: number): number =>
    milestones.slice(at).reduce((sum, milestone) => sum + milestone.bytes, bytes - (milestones[at]?.totals.bytes ?? 0))
  const byAge = milestones.findLastIndex(({ time }) => time <= now - maxAgeMs)
  let bySize = 0
  while (bySize < milestones.length - 1 && sizeFrom(bySize) > maxBytes - maxBytes / CUTS_PER_LIMIT) bySize += 1
  const at = Math.max(byAge, bySize)
  const milestone = milestones[at]
  return at > 0 && milestone ? { ...milestone, isEarly: bySize > byAge } : undefined
}
