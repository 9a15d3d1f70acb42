export const percentile = (values: readonly number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))]

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

export const rounded = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 3 })

/** The median of some runs, and their range. */
export const spread = (values: readonly number[], unit: string): string =>
  `${rounded(median(values))} ${unit} (${rounded(Math.min(...values))} to ${rounded(Math.max(...values))})`

export const report = (what: string, ...figures: readonly string[]): void =>
  console.log(`  ${what.padEnd(46)}${figures.join(", ")}`)

export type Samples = Record<string, number[]>

/** Gives each contender its turns in rotation, so that a change in the machine's mood hits them alike. */
export async function alternate(runs: number, contenders: Record<string, () => Promise<number>>): Promise<Samples> {
  const samples: Samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]))
  for (let run = 0; run < runs; run++)
    for (const [name, measure] of Object.entries(contenders)) samples[name].push(await measure())
  return samples
}

export type Target = { readonly atLeast: number } | { readonly atMost: number }

export function verdict(value: number, target: Target): string {
  const [words, bound, isMet] =
    "atLeast" in target
      ? ["at least", target.atLeast, value >= target.atLeast]
      : ["at most", target.atMost, value <= target.atMost]
  return `target ${words} ${rounded(bound)}: ${isMet ? "met" : "MISSED"}`
}

/**
 * Prints one row. The first of the samples is ours, and each of the others gets our ratio to it, against its target if
 * it has one. A peer that has a target and no samples is reported as not measured.
 */
export function compare(title: string, unit: string, samples: Samples, targets: Record<string, Target> = {}): void {
  const [[us, ours], ...peers] = Object.entries(samples)
  console.log(title)
  report(us, spread(ours, unit))
  for (const [name, theirs] of peers) {
    const ratio = median(ours) / median(theirs)
    const judged = name in targets ? [verdict(ratio, targets[name])] : []
    report(name, spread(theirs, unit), `ratio ${rounded(ratio)}`, ...judged)
  }
  for (const name of Object.keys(targets)) if (!(name in samples)) report(name, "not measured")
}

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now()
  await work()
  return performance.now() - startedAt
}
