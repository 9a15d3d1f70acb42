import * as Schema from "effect/Schema"
import { between, rule } from "../core/fields.ts"
import { parseBytes, parseCpu } from "../core/quantity.ts"

/** Docker starts nothing with less. A smaller number is usually a forgotten unit. */
const MIN_MEMORY_LIMIT = 6 * 1024 * 1024
const MIN_CPU_LIMIT = 10

export const Cpu = Schema.String.check(
  rule(
    (text: string) => parseCpu(text) !== undefined,
    "must be a number of cores, such as 0.5, or of millicores, such as 500m",
  ),
)
export const Size = Schema.String.check(
  rule((text: string) => parseBytes(text) !== undefined, "must be a size, such as 512Mi, 2Gi or 500M"),
)

export interface Range {
  readonly request?: string
  readonly limit?: string
}

const rangeOf = (
  quantity: Schema.String,
  parse: (text: string) => number | undefined,
  [minimum, spelled]: readonly [number, string],
): Schema.Struct<Record<keyof Range, Schema.optionalKey<Schema.String>>> =>
  Schema.Struct({ request: Schema.optionalKey(quantity), limit: Schema.optionalKey(quantity) }).check(
    between(({ request = "0", limit = "0" }: Range, fault) => {
      const most = parse(limit) || Number.POSITIVE_INFINITY
      if (most < minimum) fault(`must be at least ${spelled}`, "limit")
      else if ((parse(request) ?? 0) > most) fault("must not be above the limit", "request")
    }),
  )

export const Resources = Schema.Struct({
  cpu: Schema.optionalKey(rangeOf(Cpu, parseCpu, [MIN_CPU_LIMIT, "10m"])),
  memory: Schema.optionalKey(rangeOf(Size, parseBytes, [MIN_MEMORY_LIMIT, "6Mi"])),
}).annotate({ unsupported: ["gpu"] })
export type Resources = typeof Resources.Type

/** Millicores and bytes. Zero means none was given. */
export interface Amounts {
  readonly cpu: number
  readonly memory: number
}

const NOTHING: Amounts = { cpu: 0, memory: 0 }

/** Every write of an instance asks, and a service's instances share one object. */
const parsed = { request: new WeakMap<Resources, Amounts>(), limit: new WeakMap<Resources, Amounts>() }

function amountsOf(resources: Resources | undefined, end: keyof Range): Amounts {
  if (!resources) return NOTHING
  const known = parsed[end].get(resources)
  if (known) return known
  const { cpu, memory } = resources
  const amounts = { cpu: parseCpu(cpu?.[end] ?? "0") ?? 0, memory: parseBytes(memory?.[end] ?? "0") ?? 0 }
  parsed[end].set(resources, amounts)
  return amounts
}

export const requestsOf = (resources: Resources | undefined): Amounts => amountsOf(resources, "request")
export const limitsOf = (resources: Resources | undefined): Amounts => amountsOf(resources, "limit")

/** What counts against a quota: the request, or without one, the limit. */
export function chargeOf(resources: Resources | undefined): Amounts {
  if (!resources) return NOTHING
  const [requests, limits] = [requestsOf(resources), limitsOf(resources)]
  return { cpu: requests.cpu || limits.cpu, memory: requests.memory || limits.memory }
}

/** Defaults fill in only a resource that the spec does not mention, so that they never contradict it. */
export const withDefaults = (resources: Resources = {}, defaults: Resources): Resources => ({
  ...defaults,
  ...resources,
})
