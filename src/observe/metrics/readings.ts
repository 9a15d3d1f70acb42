import { Counter, Gauge, Registry } from "prom-client"

/** One value, or one for each set of labels. A name that ends in `_total` is a counter's. */
export type Reading = readonly [
  name: string,
  help: string,
  value: number | undefined | readonly (readonly [labels: Readonly<Record<string, string>>, value: number])[],
]

/** For what is looked up when it is asked for, and so costs nothing between scrapes. */
export function registryOf(readings: readonly Reading[]): Registry {
  const registry = new Registry()
  for (const [name, help, value = []] of readings) {
    const samples = typeof value === "number" ? [[{}, value] as const] : value
    if (!samples[0]) continue
    const options = { name: `runelog_${name}`, help, labelNames: Object.keys(samples[0][0]), registers: [registry] }
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options)
    for (const [labels, amount] of samples) metric.inc(labels, amount)
  }
  return registry
}
