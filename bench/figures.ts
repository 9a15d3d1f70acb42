export const percentile = (values: readonly number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))]

export const median = (values: readonly number[]): number => percentile(values, 0.5)

const rounded = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 3 })

/** The median of some runs, and their range. */
export const spread = (values: readonly number[], unit: string): string =>
  `${rounded(median(values))} ${unit} (${rounded(Math.min(...values))} to ${rounded(Math.max(...values))})`

export const report = (what: string, ...figures: readonly string[]): void =>
  console.log(`  ${what.padEnd(46)}${figures.join(", ")}`)
