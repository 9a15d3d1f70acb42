import { setTimeout as sleep } from "node:timers/promises"
import { until } from "../test/support/until.ts"
import { median, report, rounded, verdict } from "./figures.ts"
import { withFleet } from "./fleet.ts"
import { isolate } from "./isolate.ts"
import { drive, serialText } from "./load.ts"
import { type Runelog, withRunelog } from "./systems/runelog.ts"
import { pidsOf, specOf } from "./systems/system.ts"
import { megabytesOf, openFilesOf } from "./usage.ts"

const MINUTES = Number(process.argv[2] ?? 20)
const SAMPLES = 60
const NODES = 20
const TENANTS = 16
const MAX_GROWTH = 1.15

/** One service's whole life, with a client, a session and a watch that come and go with it. */
async function live({ cluster }: Runelog, turn: number): Promise<void> {
  const client = await cluster.client({ namespace: `tenant-${turn % TENANTS}` })
  const spec = { ...specOf(serialText(turn)), scale: 3 }
  const { name } = spec
  const running = () => until(`${name} runs`, async () => (await client.get("services", name)).status === "Running")
  const { index } = await client.apply("services", spec)
  await running()
  await client.apply("services", { ...spec, image: `${spec.image}-next`, scale: 5 })
  await running()
  await client.list("instances")
  const deleted = await client.delete("services", name)
  for await (const { changes } of client.watch({
    from: Math.max(index, deleted.index - 1),
    namespace: client.namespace,
  }))
    if (changes.some((change) => change.kind === "service" && change.name === name && change.action === "deleted"))
      break
  client.close()
}

if (!(MINUTES > 0)) {
  console.error("Usage: npm run soak -- [MINUTES]")
  process.exit(2)
}
isolate()
await withRunelog({}, (ours) =>
  withFleet(ours, NODES, async (fleet) => {
    const gauges = { "memory in MB": megabytesOf, "open files": openFilesOf }
    const series = Object.entries(gauges).map(([what, read]) => ({ what, read, values: [] }))
    async function sample(): Promise<void> {
      for (let taken = 1; taken <= SAMPLES; taken++) {
        await sleep((MINUTES * 60_000) / SAMPLES)
        for (const { read, values } of series) values.push(read(pidsOf(ours)))
        if (taken % 6 === 0)
          report(
            `minute ${rounded((MINUTES * taken) / SAMPLES)}`,
            ...series.map(({ what, values }) => `${what} ${rounded(values.at(-1))}`),
          )
      }
    }
    console.log(`${MINUTES} minutes of churn on three servers and ${NODES} simulated nodes`)
    fleet.obey()
    const [{ count }] = await Promise.all([
      drive(TENANTS, { seconds: MINUTES * 60 }, (turn) => live(ours, turn)),
      sample(),
    ])
    const { members, alarms } = await ours.client.clusterStatus()
    report("services created, rolled and deleted", rounded(count), `${rounded(members[0].applied)} entries`, ...alarms)
    for (const { what, values } of series) {
      const growth = median(values.slice(-SAMPLES / 4)) / median(values.slice(SAMPLES / 2, -SAMPLES / 4))
      report(`${what}, last quarter over third`, rounded(growth), verdict(growth, { atMost: MAX_GROWTH }))
      if (growth > MAX_GROWTH) process.exitCode = 1
    }
    if (alarms.length > 0 || fleet.size > 0) throw new Error(`${fleet.size} instances are left. ${alarms.join(" ")}`)
  }),
)
process.exit()
