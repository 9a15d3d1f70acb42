import { ownerOf } from "../plan.ts"
import type { Journal, Segment } from "./journal.ts"

/** Each counts as at least this, which bounds their number. */
const LEAST_SEGMENT_BYTES = 32 * 1024
/** A full store is brought down to this share, so that it is not swept at each write. */
const SHARE_AFTER_SWEEP = 0.9

const weightOf = ({ bytes }: Segment): number => Math.max(bytes, LEAST_SEGMENT_BYTES)

export type Shelved = readonly [Journal, Segment]

interface Share {
  bytes: number
  readonly held: Shelved[]
}

/** What is too old, and then the oldest of whichever service holds most, so that a noisy one displaces only itself. */
export function* surplusOf(journals: Iterable<Journal>, oldest: number, maxBytes: number): Generator<Shelved> {
  const shares = new Map<string, Share>()
  for (const journal of journals)
    for (const segment of journal.segments) {
      const isNeeded = segment.isBookmark && !journal.hasEnded && segment === journal.segments.at(-1)
      if (isNeeded) continue
      if (segment.isBookmark || segment.to < oldest) yield [journal, segment]
      else {
        const share = shares.get(ownerOf(journal.origin)) ?? { bytes: 0, held: [] }
        shares.set(ownerOf(journal.origin), share)
        share.bytes += weightOf(segment)
        share.held.push([journal, segment])
      }
    }
  const all = [...shares.values()]
  let total = all.reduce((sum, { bytes }) => sum + bytes, 0)
  if (total <= maxBytes) return
  for (const { held } of all) held.sort(([, a], [, b]) => b.to - a.to || b.number - a.number)
  while (total > maxBytes * SHARE_AFTER_SWEEP) {
    const largest = all.reduce((most, share) => (share.bytes > most.bytes ? share : most))
    const doomed = largest.held.pop()
    if (!doomed) return
    largest.bytes -= weightOf(doomed[1])
    total -= weightOf(doomed[1])
    yield doomed
  }
}
