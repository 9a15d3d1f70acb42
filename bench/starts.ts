import { EventEmitter, once } from "node:events"
import { createInterface } from "node:readline"
import { TestCluster } from "../test/support/cluster.ts"
import { BUSYBOX, createHost } from "../test/support/hosts.ts"
import { until } from "../test/support/until.ts"
import { median, report, spread } from "./figures.ts"

const RUNS = 15
const COMMAND = ["sh", "-c", "trap exit TERM; sleep 600 & wait"]

/** From the call to the engine's own start event: through three servers, and straight to the same engine. */
export async function starts(): Promise<void> {
  console.log("3 servers and one Docker engine")
  const host = await createHost()
  const cluster = new TestCluster()
  try {
    const { docker, DOCKER_HOST } = await host.startDocker()
    await cluster.addServers([1, 2, 3].map((at) => ({ address: `127.0.70.${at}`, env: { DOCKER_HOST } })))
    const client = await cluster.client()
    const engine = new EventEmitter()
    const events = await docker.getEvents({ filters: { type: ["container"], event: ["start"] } })
    createInterface({ input: events })
      .on("line", (line) => engine.emit("start", JSON.parse(line).timeNano / 1e6))
      .on("error", () => {})

    async function timeToStart(act: () => Promise<unknown>): Promise<number> {
      const calledAt = performance.timeOrigin + performance.now()
      const [[startedAt]] = await Promise.all([once(engine, "start"), act()])
      return startedAt - calledAt
    }
    const untilRunning = (name: string) =>
      until(`${name} runs`, async () => (await client.get("services", name)).status === "Running")

    const [bare, ours, replaced]: number[][] = [[], [], []]
    for (let run = 0; run <= RUNS; run++) {
      const name = `start-${run}`
      bare.push(await timeToStart(async () => (await docker.createContainer({ Image: BUSYBOX, Cmd: COMMAND })).start()))
      ours.push(await timeToStart(() => client.apply("services", { name, image: BUSYBOX, args: COMMAND })))
      await untilRunning(name)
      const [{ containerId }] = await client.list("instances", { service: name })
      replaced.push(await timeToStart(() => docker.getContainer(containerId).kill()))
      await untilRunning(name)
    }
    const beside = (times: number[]): string[] => [
      spread(times.slice(1), "ms"),
      `${(median(times.slice(1)) / median(bare.slice(1))).toFixed(2)} times bare`,
    ]
    report("bare Docker, create to started", spread(bare.slice(1), "ms"))
    report("submit to started", ...beside(ours))
    report("kill to replacement started", ...beside(replaced))
  } finally {
    await cluster.destroy()
    await host.destroy()
  }
}
