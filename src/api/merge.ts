import type { OutputLine } from "../contract/output.ts"

type Batches = AsyncIterable<readonly OutputLine[]>

interface Cursor {
  readonly source: AsyncIterator<readonly OutputLine[]>
  lines: readonly OutputLine[]
  at: number
}

const MAX_BATCH_LINES = 500

async function refill(cursor: Cursor): Promise<boolean> {
  const { done, value } = await cursor.source.next()
  Object.assign(cursor, { lines: value, at: 0 })
  return !done
}

/** Times have one width, so they sort as text. A line without one goes at once. */
const timeAt = ({ lines, at }: Cursor): string => lines[at]?.time ?? ""

/** Merges sources that are each in time order and give no empty batch, holding one batch of each. */
export async function* inTimeOrder(sources: readonly Batches[]): Batches {
  const all = sources.map((source): Cursor => ({ source: source[Symbol.asyncIterator](), lines: [], at: 0 }))
  const hasLines = await Promise.all(all.map(refill))
  let open = all.filter((_, at) => hasLines[at])
  let merged: OutputLine[] = []
  while (open.length > 0) {
    const first = open.reduce((best, cursor) => (timeAt(cursor) < timeAt(best) ? cursor : best))
    merged.push(first.lines[first.at++] as OutputLine)
    const isSpent = first.at === first.lines.length
    if (isSpent || merged.length === MAX_BATCH_LINES) {
      yield merged
      merged = []
    }
    if (isSpent && !(await refill(first))) open = open.filter((cursor) => cursor !== first)
  }
}
