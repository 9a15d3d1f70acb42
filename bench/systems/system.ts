import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { missing } from "../../test/support/programs.ts"
import { until } from "../../test/support/until.ts"
import { type Call, drive, freshSerials, type Run, send, serialText } from "../load.ts"
import { quiet } from "../usage.ts"

export interface Server {
  readonly url: string
  /** With those that it cannot serve without. */
  readonly pids: readonly number[]
  launch(): void
  /** `kill -9`. */
  crash(): Promise<void>
}

/** A replicated control plane, ours or a peer's, with default settings and synced writes. */
export interface System {
  readonly name: string
  readonly servers: readonly Server[]
  /** Creates the service that a serial number names. */
  readonly write: Call
  /** Reads it, linearizably if the system can. */
  readonly read: Call
  leader(): Promise<Server>
  /** How many services it has. */
  stored(): Promise<number>
  destroy(): Promise<void>
}

export interface Starter {
  readonly needs: readonly string[]
  start(): Promise<System>
}

/** About 500 bytes of JSON, and no two alike. At scale 0 it is only the control plane that is measured. */
export const specOf = (serial: string) => ({
  name: `service-${serial}`,
  image: `registry.example.com/team/app:${serial}`,
  scale: 0,
  labels: { team: "payments", tier: "backend", build: serial },
  args: ["--listen", "0.0.0.0:8080", "--workers", "4"],
  env: {
    DATABASE_URL: `postgres://db.default.rune:5432/app_${serial}?sslmode=disable`,
    FEATURES: "search,checkout,recommendations,reviews,wishlist,gift-cards,subscriptions",
    LOG_LEVEL: "info",
    REGION: "eu-west-1",
  },
  ports: [{ name: "http", port: 80, targetPort: 8080 }],
})

export const freshSpec = () => specOf(serialText(freshSerials()))

export const pidsOf = ({ servers }: System): number[] => servers.flatMap(({ pids }) => pids)

/** A peer's process. It is started only where it has no route out, whatever it would like to call. */
export function peerServer(url: string, command: string, args: readonly string[]): Server {
  if (!process.env.BENCH_ISOLATED) throw new Error(`${command} runs only in the benchmark's own network namespace.`)
  let child: ChildProcess
  const server = {
    url,
    get pids() {
      return [child.pid]
    },
    launch() {
      child = spawn(command, args, { stdio: "ignore", env: { PATH: process.env.PATH } })
    },
    async crash() {
      if (child.kill("SIGKILL")) await once(child, "exit")
    },
  }
  server.launch()
  return server
}

/** Gives the system once it has a leader, or else leaves nothing of it. */
export async function whenLed<Started extends System>(system: Started): Promise<Started> {
  await system.leader().catch(async (error) => {
    await system.destroy()
    throw error
  })
  return system
}

export const leaderAmong = (servers: readonly Server[], leads: (server: Server) => Promise<boolean>): Promise<Server> =>
  until("a server leads", async () => {
    const verdicts = await Promise.all(servers.map((server) => leads(server).catch(() => false)))
    return servers[verdicts.indexOf(true)]
  })

/** Starts those that are installed, and gives them to `use`. */
export async function withSystems(starters: readonly Starter[], use: (systems: System[]) => Promise<void>) {
  const systems: System[] = []
  try {
    for (const { needs, start } of starters) if (!missing(needs)) systems.push(await start())
    await use(systems)
  } finally {
    for (const system of systems) await system.destroy()
  }
}

/** For `alternate`. Each turn begins once every system has gone idle: Nomad answers long before it has finished. */
export const turnsOf = (systems: readonly System[], measure: (system: System) => Promise<number>) =>
  Object.fromEntries(
    systems.map((system) => [system.name, () => quiet(systems.flatMap(pidsOf)).then(() => measure(system))]),
  )

const STRAGGLERS_MS = 200

/** Fails unless each acknowledged write created a service. Those in flight at the end may have too. */
export async function checked(system: System, inFlight: number, load: (url: string) => Promise<Run>): Promise<Run> {
  const before = await system.stored()
  const run = await load((await system.leader()).url)
  await sleep(STRAGGLERS_MS)
  const created = (await system.stored()) - before
  // Some of the last run's may have been still on their way.
  if (created < run.count || created > run.count + 2 * inFlight)
    throw new Error(`${system.name} acknowledged ${run.count} writes, and has ${created} more services.`)
  return run
}

/** Creates services, and gives the first one's serial. */
export async function fill(system: System, count: number): Promise<number> {
  const first = freshSerials(count)
  await checked(system, 0, (url) => drive(64, { count }, (turn) => send(url, system.write, first + turn)))
  return first
}

const PROBE_EVERY_MS = 20
const PROBE_PATIENCE_MS = 60_000

/** Sends a new write every few milliseconds, to one server after another, until any is acknowledged. */
export async function firstWrite({ name, write }: System, servers: readonly Server[]): Promise<void> {
  const probes: AbortController[] = []
  let acknowledge = () => {}
  const acknowledged = new Promise((resolve) => {
    acknowledge = () => resolve(true)
  })
  try {
    do {
      if (probes.length * PROBE_EVERY_MS > PROBE_PATIENCE_MS) throw new Error(`${name} takes no writes.`)
      const turn = probes.push(new AbortController()) - 1
      send(servers[turn % servers.length].url, write, freshSerials(), probes[turn].signal).then(acknowledge, () => {})
    } while (!(await Promise.race([acknowledged, sleep(PROBE_EVERY_MS)])))
  } finally {
    for (const probe of probes) probe.abort()
  }
}
