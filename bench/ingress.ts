import { spawn } from "node:child_process"
import { call } from "../src/edge/process.ts"
import { startDev } from "../test/support/rune.ts"
import { until } from "../test/support/until.ts"
import { freePort, visit } from "../test/support/web.ts"
import { alternate, compare, type Samples } from "./figures.ts"
import { rateOf, wrk } from "./load.ts"
import { cpuMsOf } from "./usage.ts"

const HOST = "bench.example"
const CONNECTIONS = 64
const ROUNDS = 3
const SECONDS = 4
const WARM_UP_SECONDS = 3
const REQUEST = { method: "GET", path: "/", headers: { Host: HOST } }

const nginxConfig = (port: number): string => `
daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; keepalive_requests 100000000; server { listen 127.0.0.1:${port}; return 200 "${"x".repeat(100)}"; } }`

/** By default Caddy keeps 32 idle connections to a backend, and would spend the run dialling. */
const caddyConfig = (port: number, backend: number): string => `{
  admin off
  auto_https off
}
http://${HOST}:${port} {
  bind 127.0.0.1
  reverse_proxy 127.0.0.1:${backend} {
    transport http {
      keepalive_idle_conns_per_host ${CONNECTIONS}
    }
  }
}`

/** The edge process and Caddy take turns in front of one nginx, which answers from memory. */
export async function ingress(): Promise<void> {
  const dev = await startDev({ args: ["--http", "127.0.0.1:0"] })
  const [backend, caddyPort] = [await freePort(), await freePort()]
  const start = (program: string, ...args: string[]) =>
    spawn(program, args, {
      cwd: dev.home,
      env: { PATH: `${process.env.PATH}:/usr/sbin`, HOME: dev.home },
      stdio: "ignore",
    })
  const nginx = start("nginx", "-p", dev.home, "-e", "stderr", "-c", dev.write("nginx.conf", nginxConfig(backend)))
  const caddy = start("caddy", "run", "--config", dev.write("Caddyfile", caddyConfig(caddyPort, backend)))
  try {
    await (await dev.client()).cast({
      gateways: [{ name: "web", hostname: HOST, ports: [{ port: 80, protocol: "HTTP" }] }],
      routes: [{ name: "web", gateway: "web", http: [{ destination: { upstream: `127.0.0.1:${backend}` } }] }],
    })
    const { edge } = dev.node
    const proxies = { Runelog: [(await call(edge, [])).httpPort, edge.pid], Caddy: [caddyPort, caddy.pid] }
    const cpu: Samples = { Runelog: [], Caddy: [] }
    const load = (name: string, seconds: number) => async (): Promise<number> => {
      const [port, pid] = proxies[name]
      await until(`${name} answers`, async () => (await visit(port, HOST)).status === 200)
      const before = cpuMsOf([pid])
      const run = await wrk(`http://127.0.0.1:${port}`, REQUEST, { clients: CONNECTIONS, seconds })
      if (seconds === SECONDS) cpu[name].push(((cpuMsOf([pid]) - before) * 1000) / run.count)
      return rateOf(run)
    }
    const rounds = (count: number, seconds: number) =>
      alternate(count, { Runelog: load("Runelog", seconds), Caddy: load("Caddy", seconds) })
    await rounds(1, WARM_UP_SECONDS)
    const title = `Ingress, HTTP/1.1 on ${CONNECTIONS} keep-alive connections`
    compare(title, "requests/s", await rounds(ROUNDS, SECONDS), { Caddy: { atLeast: 1.2 } })
    compare("The proxy's own CPU time", "µs a request", cpu)
  } finally {
    for (const child of [nginx, caddy]) child.kill("SIGKILL")
    await dev.destroy()
  }
}
