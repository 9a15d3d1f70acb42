import { spawn } from "node:child_process"
import { once } from "node:events"
import { resolveOptions } from "../src/client/config.ts"
import { TestCluster } from "../test/support/cluster.ts"
import { IMAGES, importImage } from "../test/support/function-images.ts"
import { createHost } from "../test/support/hosts.ts"
import { median, millisecondsOf, report, rounded, spread } from "./figures.ts"
import { drive, freshSerials, type Run, rateOf, SERIAL, send } from "./load.ts"

const RUNS = 3
const SECONDS = 1
const COLD_STARTS = 5

const HANDLER = "({ serial }) => ({ echo: serial })"
const DIRECT = `require("http")
  .createServer(async (request, response) =>
    response.end(JSON.stringify((${HANDLER})((await require("stream/consumers").json(request)).payload))))
  .listen(0, "127.0.0.1", function () { console.log(this.address().port) })`

const INVOCATION = {
  method: "POST",
  path: "/v1/namespaces/default/functions/echo/invoke",
  body: `{"payload":{"serial":"${SERIAL}"}}`,
}

/** No two payloads are alike, so each is stored anew. The first run only warms up. */
async function measure(url: string, token: string, inFlight: number): Promise<Run[]> {
  async function call(): Promise<void> {
    const run = await send(url, { ...INVOCATION, headers: { authorization: `Bearer ${token}` } }, freshSerials())
    if (run.error) throw new Error(run.error)
  }
  const runs: Run[] = []
  for (let turn = 0; turn <= RUNS; turn++) runs.push(await drive(inFlight, { seconds: SECONDS }, call))
  return runs.slice(1)
}

const latencyOf = (runs: readonly Run[]): number => median(runs.map(({ p50Ms }) => p50Ms))

const figuresOf = (runs: readonly Run[]): string[] => [
  `p50 ${spread(
    runs.map(({ p50Ms }) => p50Ms),
    "ms",
  )}`,
  `p99 ${spread(
    runs.map(({ p99Ms }) => p99Ms),
    "ms",
  )}`,
  spread(runs.map(rateOf), "/s"),
]

async function direct(): Promise<Run[]> {
  const server = spawn(process.execPath, ["-e", DIRECT])
  try {
    const [port] = await once(server.stdout, "data")
    return await measure(`http://127.0.0.1:${Number(port)}`, "", 1)
  } finally {
    server.kill()
  }
}

async function throughServers(count: number, DOCKER_HOST: string, bare: readonly Run[]): Promise<void> {
  const cluster = new TestCluster({ env: { DOCKER_HOST } })
  try {
    await cluster.addServers(Array.from({ length: count }, (_, at) => ({ address: `127.0.75.${at + 1}` })))
    const [client, { token }] = [await cluster.client(), await resolveOptions({ config: cluster.config })]
    const coldMs: number[] = []
    for (let version = 0; version < (count === 1 ? COLD_STARTS : 1); version++) {
      const code = { inline: `exports.handler = ${HANDLER} // ${version}` }
      await client.apply("functions", { name: "echo", spec: { runtime: "node", image: IMAGES.node, code } })
      coldMs.push(await millisecondsOf(() => client.functions.invoke("echo")))
    }
    const servers = count === 1 ? "1 server" : `${count} servers`
    if (count === 1) report(`cold call, ${servers}`, spread(coldMs, "ms"))
    const warm = await measure(client.server, token, 1)
    report(`warm call, ${servers}`, ...figuresOf(warm), `${rounded(latencyOf(warm) / latencyOf(bare))} times direct`)
    report(`warm calls, 8 at a time, ${servers}`, ...figuresOf(await measure(client.server, token, 8)))
  } finally {
    await cluster.destroy()
  }
}

/** The same Node handler: as a function, whose run, payload and output are synced, and in a bare HTTP server. */
export async function functions(): Promise<void> {
  console.log("A Node function on one Docker engine")
  const bare = await direct()
  report("direct HTTP call, nothing stored", ...figuresOf(bare))
  const host = await createHost()
  try {
    const { docker, DOCKER_HOST } = await host.startDocker()
    await importImage(docker, "node")
    for (const count of [1, 3]) await throughServers(count, DOCKER_HOST, bare)
  } finally {
    await host.destroy()
  }
}
