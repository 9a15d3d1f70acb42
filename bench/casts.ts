import { startDev } from "../test/support/rune.ts"
import { median, report, spread } from "./figures.ts"

const SIZES = [100, 300, 1_000]
const RUNS = 3

const fileOf = (count: number): string =>
  Array.from(
    { length: count },
    (_, at) => `service:
  name: app-${at}
  image: "app:{{ values:tag }}"
  scale: 0
  env: { INDEX: ${at}, MODE: "{{ values:mode | default: fast }}" }
  ports: [{ name: http, port: 8080 }]
`,
  ).join("")

/** `rune cast` of a templated release, from its start until the revision is deployed. No instance is started. */
export async function casts(): Promise<void> {
  console.log("One node, and the CLI casting a release")
  const dev = await startDev()
  try {
    async function timed(count: number, namespace: string, tag: number): Promise<number> {
      const file = dev.write(`${count}.yaml`, fileOf(count))
      const startedAt = performance.now()
      const { code, stderr } = await dev.rune(["cast", file, "--release=all", "-n", namespace, `--set=tag=${tag}`])
      if (code !== 0) throw new Error(stderr)
      return performance.now() - startedAt
    }
    await timed(SIZES[0], "warm-up", 1)
    const times = SIZES.map(() => ({ install: [] as number[], upgrade: [] as number[] }))
    for (let run = 0; run < RUNS; run++)
      for (const [at, count] of SIZES.entries()) {
        times[at].install.push(await timed(count, `run-${run}-${count}`, 1))
        times[at].upgrade.push(await timed(count, `run-${run}-${count}`, 2))
      }
    for (const deed of ["install", "upgrade"] as const)
      for (const [at, count] of SIZES.entries()) {
        // Growth is linear if each further service costs the same at every size.
        const further = at > 0 && (median(times[at][deed]) - median(times[at - 1][deed])) / (count - SIZES[at - 1])
        const slope = further === false ? [] : [`${further.toFixed(2)} ms for each further service`]
        report(`${deed} ${count.toLocaleString("en-US")} services`, spread(times[at][deed], "ms"), ...slope)
      }
  } finally {
    await dev.destroy()
  }
}
