import { execFile, spawn } from "node:child_process"
import { readFileSync } from "node:fs"
import { promisify } from "node:util"
import { call } from "../src/edge/process.ts"
import { startDev } from "../test/support/rune.ts"
import { until } from "../test/support/until.ts"
import { freePort, visit } from "../test/support/web.ts"
import { median, report, spread } from "./figures.ts"

const HOST = "bench.example"
const CONNECTIONS = 64
const ROUNDS = 3
const SECONDS = 4
const MICROSECONDS_PER_TICK = 10_000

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

function cpuTicksOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "latin1").split(") ")[1].split(" ").slice(11, 13)
  return Number(user) + Number(system)
}

async function load({ port, pid }, seconds: number) {
  const before = cpuTicksOf(pid)
  const args = ["-t1", `-c${CONNECTIONS}`, `-d${seconds}s`, "-H", `Host: ${HOST}`, `http://127.0.0.1:${port}/`]
  const { stdout } = await promisify(execFile)("wrk", args)
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Requests failed:\n${stdout}`)
  const [count, rate] = [/(\d+) requests in/, /Requests\/sec:\s+(\S+)/].map((pattern) =>
    Number(pattern.exec(stdout)[1]),
  )
  return { rate, cpu: ((cpuTicksOf(pid) - before) * MICROSECONDS_PER_TICK) / count }
}

/** The edge process and Caddy take turns in front of one nginx, which answers from memory. */
export async function ingress(): Promise<void> {
  console.log(`Ingress, HTTP/1.1 with ${CONNECTIONS} keep-alive connections`)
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
    const proxies = [
      { name: "Runelog", port: (await call(edge, [])).httpPort, pid: edge.pid, runs: [] },
      { name: "Caddy", port: caddyPort, pid: caddy.pid, runs: [] },
    ]
    for (const proxy of proxies) {
      await until(`${proxy.name} answers`, async () => (await visit(proxy.port, HOST)).status === 200)
      await load(proxy, 2)
    }
    for (let round = 0; round < ROUNDS; round++)
      for (const proxy of proxies) proxy.runs.push(await load(proxy, SECONDS))
    const rates = proxies.map(({ runs }) => runs.map(({ rate }) => rate))
    for (const [at, { name, runs }] of proxies.entries())
      report(
        name,
        spread(rates[at], "requests/s"),
        spread(
          runs.map(({ cpu }) => cpu),
          "µs of CPU each",
        ),
      )
    report("Runelog against Caddy", `${(median(rates[0]) / median(rates[1])).toFixed(2)}x`)
  } finally {
    for (const child of [nginx, caddy]) child.kill("SIGKILL")
    await dev.destroy()
  }
}
