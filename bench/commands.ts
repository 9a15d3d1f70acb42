import { resolveOptions } from "../src/client/config.ts"
import type { Client } from "../src/client/index.ts"
import { TestCluster } from "../test/support/cluster.ts"
import { percentile, report, spread } from "./figures.ts"
import { type Caller, drive, openCaller, type Run } from "./load.ts"

const RUNS = 3
const CALLS = 15_000

/** About 500 bytes of JSON, and no two alike. At scale 0 it is only the control plane that is measured. */
const specOf = (serial: number) => ({
  name: `service-${serial}`,
  image: `registry.example.com/team/app:${serial}`,
  scale: 0,
  labels: { team: "payments", tier: "backend", build: String(serial) },
  args: ["--listen", "0.0.0.0:8080", "--workers", "4"],
  env: {
    DATABASE_URL: `postgres://app@db.default.rune:5432/app_${serial}?sslmode=disable`,
    FEATURES: "search,checkout,recommendations,reviews,wishlist,gift-cards,subscriptions",
    LOG_LEVEL: "info",
    REGION: "eu-west-1",
  },
  ports: [{ name: "http", port: 80, targetPort: 8080 }],
})

/** The first run only warms up. */
async function measure(what: string, run: () => Promise<Run>): Promise<void> {
  const runs: Run[] = []
  for (let turn = 0; turn <= RUNS; turn++) runs.push(await run())
  const latency = (share: number): number[] => runs.slice(1).map(({ latenciesMs }) => percentile(latenciesMs, share))
  const rates = runs.slice(1).map(({ perSecond }) => perSecond)
  report(what, spread(rates, "/s"), `p50 ${spread(latency(0.5), "ms")}`, `p99 ${spread(latency(0.99), "ms")}`)
}

interface Rig {
  readonly callers: readonly Caller[]
  readonly client: Client
}

/** Each load has a cluster of its own, and must leave it with what was acknowledged. */
async function withCluster(servers: number, load: (rig: Rig) => Promise<number>): Promise<void> {
  const cluster = new TestCluster()
  try {
    const founding = ["--service-cidr", "10.64.0.0/12"]
    await cluster.addServers(
      Array.from({ length: servers }, (_, at) => ({ address: `127.0.70.${at + 1}`, args: at === 0 ? founding : [] })),
    )
    const url = `http://${(await cluster.leader()).address}:7861`
    const { token } = await resolveOptions({ config: cluster.config })
    const callers = await Promise.all(Array.from({ length: 64 }, () => openCaller(url, token)))
    const client = await cluster.client({ servers: [url] })
    const { term } = await client.clusterStatus()
    const acknowledged = await load({ callers, client })
    for (const caller of callers) caller.close()
    const stored = (await client.get("namespaces", "default")).usage.services
    if (stored !== acknowledged)
      throw new Error(`${acknowledged} services were acknowledged, and ${stored} are stored.`)
    const elections = (await client.clusterStatus()).term - term
    if (elections > 0) report("elections meanwhile", String(elections))
  } finally {
    await cluster.destroy()
  }
}

const pathOf = (serial: number): string => `/v1/namespaces/default/services/service-${serial}`

async function overHttp({ callers }: Rig): Promise<number> {
  let [created, read] = [0, 0]
  const puts = callers.map(
    (caller) => () => caller.call("PUT", pathOf(++created), JSON.stringify(specOf(created)), 201),
  )
  const gets = callers.map((caller) => () => caller.call("GET", pathOf(1 + (read++ % created)), "", 200))
  await measure("creates over HTTP, 64 clients", () => drive(puts, CALLS))
  await measure("creates over HTTP, one client", () => drive(puts.slice(0, 1), CALLS / 30))
  await measure("linearizable reads over HTTP, 64 clients", () => drive(gets, CALLS))
  return created
}

const throughClient =
  (inFlight: number) =>
  async ({ client }: Rig): Promise<number> => {
    let created = 0
    const applies = Array.from({ length: inFlight }, () => () => client.apply("services", specOf(++created)))
    await measure(`creates through the client, ${inFlight} in flight`, () => drive(applies, CALLS))
    return created
  }

export async function commands(): Promise<void> {
  for (const servers of [1, 3]) {
    console.log(`${servers} server${servers === 1 ? "" : "s"}`)
    for (const load of [overHttp, throughClient(64), throughClient(256)]) await withCluster(servers, load)
  }
}
