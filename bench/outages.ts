import { setTimeout as sleep } from "node:timers/promises"
import { until } from "../test/support/until.ts"
import { overHttp } from "./commands.ts"
import { alternate, compare, millisecondsOf, report, rounded, verdict } from "./figures.ts"
import { freshSerials, rateOf, send } from "./load.ts"
import { etcd } from "./systems/etcd.ts"
import { nomad } from "./systems/nomad.ts"
import { runelog, withRunelog } from "./systems/runelog.ts"
import { fill, firstWrite, type System, turnsOf, withSystems } from "./systems/system.ts"
import { megabytesOf } from "./usage.ts"

const RUNS = 3
const SERVICES = 10_000
const SATURATION_SECONDS = 60

/** A server that answers may not yet be in touch with each of the others. */
const REJOIN_MS = 1_500

async function untilWhole(system: System): Promise<void> {
  for (const { url } of system.servers)
    await until(`${url} takes writes`, () => send(url, system.write, freshSerials(), AbortSignal.timeout(5_000)))
  await sleep(REJOIN_MS)
}

export const outage = () =>
  withSystems([runelog, etcd, nomad], async (systems) => {
    async function measure(system: System): Promise<number> {
      await untilWhole(system)
      const leader = await system.leader()
      const survivors = system.servers.filter((server) => server !== leader)
      const outageMs = await millisecondsOf(() => Promise.all([leader.crash(), firstWrite(system, survivors)]))
      leader.launch()
      await until("it is back", () => send(leader.url, system.write, freshSerials(), AbortSignal.timeout(5_000)))
      return outageMs
    }
    const outages = await alternate(RUNS, turnsOf(systems, measure))
    compare("Write outage after kill -9 of the leader", "ms", outages, { etcd: { atMost: 0.5 } })
  })

export const elections = () =>
  withRunelog({}, async (ours) => {
    const { term } = await ours.client.clusterStatus()
    const run = await overHttp(ours, 64, SATURATION_SECONDS)
    const count = (await ours.client.clusterStatus()).term - term
    console.log(`${SATURATION_SECONDS} s of saturating writes`)
    report("writes", `${rounded(rateOf(run))} /s`, `p99 ${rounded(run.p99Ms)} ms`)
    report("elections", String(count), verdict(count, { atMost: 0 }))
  })

export const restart = () =>
  withSystems([runelog, nomad], async (systems) => {
    for (const system of systems) await fill(system, SERVICES)
    const memoryOf = async (system: System) => megabytesOf((await system.leader()).pids)
    const memory = await alternate(RUNS, turnsOf(systems, memoryOf))
    compare("The leader's memory with 10,000 services, NATS included", "MB", memory, { Nomad: { atMost: 0.4 } })

    async function measure(system: System): Promise<number> {
      await Promise.all(system.servers.map((server) => server.crash()))
      for (const server of system.servers) server.launch()
      const restartMs = await millisecondsOf(() => firstWrite(system, system.servers))
      await untilWhole(system)
      if ((await system.stored()) <= SERVICES) throw new Error(`${system.name} has lost services.`)
      return restartMs
    }
    const restarts = await alternate(2, turnsOf(systems, measure))
    compare("Restart of all servers with 10,000 services, to the first write", "ms", restarts, {
      Nomad: { atMost: 0.25 },
    })
  })
