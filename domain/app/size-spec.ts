import * as Schema from "effect/Schema"
import type { Problem } from "../core/decode.ts"
import { between } from "../core/fields.ts"
import { parseBytes, parseCpu } from "../core/quantity.ts"
import { Cpu, Size } from "../instance/resources-spec.ts"

const [cpu, size] = [Schema.optionalKey(Cpu), Schema.optionalKey(Size)]

const PARSERS = { cpu: parseCpu, memory: parseBytes, volume: parseBytes } as const
export type Dimension = keyof typeof PARSERS
export const DIMENSIONS = Object.keys(PARSERS) as readonly Dimension[]

/** What each replica of an app is given. */
export const Sizes = Schema.Struct({ cpu, memory: size, volume: size })
export type Sizes = typeof Sizes.Type

const Bounds = Schema.Struct({
  cpu_min: cpu,
  cpu_max: cpu,
  cpu_limit: cpu,
  memory_min: size,
  memory_max: size,
  memory_limit: size,
  volume_min: size,
  volume_max: size,
  volume_limit: size,
})
type Bounds = typeof Bounds.Type

export interface Range {
  readonly min?: string
  readonly max?: string
}

/** A `_limit` stands for each bound that is not written. */
export const rangeOf = (bounds: Bounds = {}, dimension: Dimension): Range => ({
  min: bounds[`${dimension}_min`] ?? bounds[`${dimension}_limit`],
  max: bounds[`${dimension}_max`] ?? bounds[`${dimension}_limit`],
})

const exceeds = (dimension: Dimension, amount?: string, bound?: string): boolean =>
  (PARSERS[dimension](amount ?? "") ?? Number.NaN) > (PARSERS[dimension](bound ?? "") ?? Number.NaN)

export const Ranges = Bounds.check(
  between((bounds, fault) => {
    for (const dimension of DIMENSIONS) {
      const { min, max } = rangeOf(bounds, dimension)
      if (exceeds(dimension, min, max)) fault(`must not be above ${max}`, `${dimension}_min`)
    }
  }),
)

function clamped(dimension: Dimension, { min, max }: Range, amount = min ?? max): string | undefined {
  if (exceeds(dimension, min, amount)) return min
  return exceeds(dimension, amount, max) ? max : amount
}

/** What is asked for must be in range. What the app had before is brought into it, and else it gets the least. */
export function sizesOf(
  bounds: Bounds | undefined,
  asked: Sizes = {},
  earlier: Sizes = {},
): { readonly sizes: Sizes; readonly problems: readonly Problem[] } {
  const sizes: Partial<Record<Dimension, string>> = {}
  const problems: Problem[] = []
  for (const dimension of DIMENSIONS) {
    const range = rangeOf(bounds, dimension)
    const amount = clamped(dimension, range, asked[dimension] ?? earlier[dimension])
    if (amount !== undefined) sizes[dimension] = amount
    if (asked[dimension] !== undefined && asked[dimension] !== amount)
      problems.push({
        path: [dimension],
        message: `must be at ${exceeds(dimension, amount, asked[dimension]) ? "least" : "most"} ${amount}`,
      })
  }
  return { sizes, problems }
}
