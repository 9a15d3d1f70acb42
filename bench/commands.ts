import { alternate, compare, median, report, spread, verdict } from "./figures.ts"
import { drive, type Run, rateOf, wrk } from "./load.ts"
import { etcd, putsOverGrpc } from "./systems/etcd.ts"
import { nomad } from "./systems/nomad.ts"
import { type Runelog, runelog, withRunelog } from "./systems/runelog.ts"
import { checked, fill, freshSpec, pidsOf, type System, turnsOf, withSystems } from "./systems/system.ts"
import { cpuMsOf } from "./usage.ts"

const RUNS = 3
const SECONDS = 3
const SERVICES_READ = 1_000

export const overHttp = (system: System, clients: number, seconds = SECONDS): Promise<Run> =>
  checked(system, clients, (url) => wrk(url, system.write, { clients, seconds }))

const throughClient = (ours: Runelog, inFlight: number, seconds = SECONDS): Promise<Run> =>
  checked(ours, 0, () => drive(inFlight, { seconds }, () => ours.client.apply("services", freshSpec())))

/** The first turn of each only warms it up. */
async function warmed(systems: readonly System[], measure: (system: System) => Promise<number>) {
  await alternate(1, turnsOf(systems, measure))
  return alternate(RUNS, turnsOf(systems, measure))
}

export const writes = () =>
  withSystems([runelog, etcd, nomad], async (systems) => {
    const rates = await warmed(systems, async (system) => rateOf(await overHttp(system, 64)))
    compare("Durable writes over HTTP, 64 clients", "/s", rates, { etcd: { atLeast: 2 }, Nomad: { atLeast: 10 } })
  })

export const sdk = () =>
  withSystems([runelog, etcd], async (systems) => {
    const load = (system: System): Promise<Run> =>
      system === systems[0]
        ? throughClient(system as Runelog, 256)
        : checked(system, 0, (url) => putsOverGrpc(url, 256, SECONDS))
    const rates = await warmed(systems, async (system) => rateOf(await load(system)))
    compare("Durable writes through the client (etcd: gRPC), 256 in flight", "/s", rates, { etcd: { atLeast: 2 } })
  })

export const latency = () =>
  withSystems([runelog, etcd, nomad], async (systems) => {
    const latencies = await warmed(systems, async (system) => (await overHttp(system, 1)).p50Ms)
    compare("Write latency, one client", "ms", latencies, { etcd: { atMost: 1.5 } })
  })

export const reads = () =>
  withSystems([runelog, etcd], async (systems) => {
    const firsts = new Map<System, number>()
    for (const system of systems) firsts.set(system, await fill(system, SERVICES_READ))
    const rates = await warmed(systems, async (system) => {
      const load = { clients: 64, seconds: SECONDS, first: firsts.get(system), cycle: SERVICES_READ }
      return rateOf(await wrk((await system.leader()).url, system.read, load))
    })
    compare("Linearizable reads over HTTP, 64 clients", "/s", rates, { etcd: { atLeast: 2 } })
  })

/** Ours alone, on one server and on three, with what a command costs the whole cluster. */
export async function commands(): Promise<void> {
  for (const count of [1, 3])
    await withRunelog({ count }, async (ours) => {
      console.log(count === 1 ? "Commands on one server" : "Commands on three servers")
      const loads = {
        "through the client, 64 in flight": () => throughClient(ours, 64, 2),
        "over HTTP, 64 clients": () => overHttp(ours, 64, 2),
        "over HTTP, one client": () => overHttp(ours, 1, 1),
      }
      for (const [what, load] of Object.entries(loads)) {
        await load()
        const cpuMs = cpuMsOf(pidsOf(ours))
        const runs: Run[] = []
        while (runs.length < RUNS) runs.push(await load())
        const microseconds = (1000 * (cpuMsOf(pidsOf(ours)) - cpuMs)) / runs.reduce((sum, run) => sum + run.count, 0)
        const latencies = ["p50", "p99"].map(
          (name) => `${name} ${median(runs.map((run) => run[`${name}Ms`])).toFixed(1)} ms`,
        )
        const judged = count === 3 && what.includes("64") ? [verdict(median(runs.map(rateOf)), { atLeast: 8_000 })] : []
        report(what, spread(runs.map(rateOf), "/s"), ...latencies, `${microseconds.toFixed(0)} µs of CPU`, ...judged)
      }
    })
}
