import { resolveOptions } from "../src/client/config.ts"
import { TestCluster } from "../test/support/cluster.ts"
import { percentile, report, spread } from "./figures.ts"
import { drive, openCaller, type Run } from "./load.ts"

const RUNS = 3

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

async function commandsOn(servers: number): Promise<void> {
  console.log(`${servers} server${servers === 1 ? "" : "s"}`)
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
    let created = 0
    const pathOf = (serial: number): string => `/v1/namespaces/default/services/service-${serial}`
    const puts = callers.map(
      (caller) => () => caller.call("PUT", pathOf(++created), JSON.stringify(specOf(created)), 201),
    )
    let read = 0
    const gets = callers.map((caller) => () => caller.call("GET", pathOf(1 + (read++ % created)), "", 200))
    const applies = Array.from({ length: 256 }, () => () => client.apply("services", specOf(++created)))

    await measure("creates over HTTP, 64 clients", () => drive(puts, 20_000))
    await measure("creates over HTTP, one client", () => drive(puts.slice(0, 1), 1_000))
    await measure("linearizable reads over HTTP, 64 clients", () => drive(gets, 20_000))
    await measure("creates through the client, 256 in flight", () => drive(applies, 20_000))
    for (const caller of callers) caller.close()

    const stored = (await client.get("namespaces", "default")).usage.services
    if (stored !== created) throw new Error(`${created} services were acknowledged, and ${stored} are stored.`)
    report("elections meanwhile", String((await client.clusterStatus()).term - term))
  } finally {
    await cluster.destroy()
  }
}

export async function commands(): Promise<void> {
  for (const servers of [1, 3]) await commandsOn(servers)
}
