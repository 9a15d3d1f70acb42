import { fileURLToPath } from "node:url"
import { createHost } from "../test/support/hosts.ts"
import { OverlaySite, onNode, untilAnswers, webService } from "../test/support/overlay.ts"
import { until } from "../test/support/until.ts"
import { median, report, spread } from "./figures.ts"

const ENDPOINT_CHANGES = fileURLToPath(new URL("endpoint-changes.ts", import.meta.url))
const RUNS = 3
const ANSWER_AND_CLOSE = `require("net").createServer((socket) => socket.on("error", () => {})
  .once("data", () => socket.end("HTTP/1.1 200 OK\\r\\nContent-Length: 0\\r\\nConnection: close\\r\\n\\r\\n"))).listen(7000, "0.0.0.0")`

/** One endpoint's change of readiness, from a replica's state into a real kernel. */
export async function endpointChanges(): Promise<void> {
  console.log("One endpoint change, to the kernel")
  for (const [services, scale] of [
    [50, 1],
    [5_000, 1],
    [1, 5_000],
  ]) {
    const host = await createHost()
    const args = ["--import", "tsx", ENDPOINT_CHANGES, `${services}`, `${scale}`]
    const { stdout } = await host.exec(process.execPath, args).finally(host.destroy)
    const { changesMs, wholeMs, stallMs, elements } = JSON.parse(stdout)
    const what = scale === 1 ? `${services} services` : `${scale} endpoints of one service`
    report(
      `among ${what}`,
      spread(changesMs, "ms"),
      `all ${elements} elements in ${Math.round(wholeMs)} ms, longest stall ${Math.round(stallMs)} ms`,
    )
  }
}

const gigabits = async (client, address) => {
  const { stdout } = await client.exec("iperf3", ["--client", address, "--time", "2", "--json"])
  return JSON.parse(stdout).end.sum_received.bits_per_second / 1e9
}

const connections = async (client, address) => {
  const { stdout } = await client.exec("wrk", ["-t1", "-c16", "-d1s", `http://${address}:7000/`])
  return Number(/Requests\/sec: +([\d.]+)/.exec(stdout)[1])
}

/** Between containers on two hosts: through a VIP, and straight to the same instance. */
export async function throughput(): Promise<void> {
  console.log("A container to another on a second host")
  const site = new OverlaySite()
  const servers = []
  try {
    await site.start({ a: ["server"], b: ["agent"] })
    await site.cast(webService("client", onNode("a")), webService("server", onNode("b")))
    const { client, server } = await site.survey()
    const [near, far] = await Promise.all([client, server].map(({ instances }) => site.inside(instances[0])))
    await untilAnswers(near, server.vip, server.instances)
    servers.push(far.spawn("iperf3", ["--server"]), far.spawn(process.execPath, ["-e", ANSWER_AND_CLOSE]))
    await until(
      "both listen",
      async () => (await far.exec("ss", ["-Htln"])).stdout.match(/:(5201|7000) /g).length === 2,
    )
    for (const [what, measure, unit] of [
      ["one TCP stream", gigabits, "Gbit/s"],
      ["new connections", connections, "a second"],
    ] as const) {
      const [direct, byVip] = [[], []]
      for (let run = 0; run < RUNS; run++) {
        direct.push(await measure(near, server.instances[0].ip))
        byVip.push(await measure(near, server.vip))
      }
      report(`${what}, direct`, spread(direct, unit))
      report(
        `${what}, through a VIP`,
        spread(byVip, unit),
        `${(median(byVip) / median(direct)).toFixed(2)} times direct`,
      )
    }
  } finally {
    for (const child of servers) child.kill("SIGKILL")
    await site.destroy()
  }
}
