import pLimit from "p-limit"
import { TestCluster } from "../test/support/cluster.ts"
import { BUSYBOX, createHost } from "../test/support/hosts.ts"
import { until } from "../test/support/until.ts"
import { median, report, spread } from "./figures.ts"

const ROUNDS = 3
const CONTAINERS = 24
const PROCESSES = 200
const AT_ONCE = 8

async function rateOf(count: number, act: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now()
  await act()
  return (1000 * count) / (performance.now() - startedAt)
}

/** Runs that do nothing, from the first call until all have ended and their containers are gone. */
export async function jobs(): Promise<void> {
  console.log(`3 servers and one Docker engine, ${AT_ONCE} runs at once`)
  const host = await createHost()
  const cluster = new TestCluster()
  try {
    const { docker, DOCKER_HOST } = await host.startDocker()
    await cluster.addServers([1, 2, 3].map((at) => ({ address: `127.0.71.${at}`, env: { DOCKER_HOST } })))
    const client = await cluster.client()

    async function runArray(name: string, template: object, count: number): Promise<void> {
      const { index } = await client.apply("jobs", { name, template, array: { count, parallelism: AT_ONCE } })
      for await (const { changes } of client.watch({ from: index, kinds: ["jobruns"] })) {
        const run = changes.at(-1)?.object as { status: string; statusMessage?: string }
        if (run.status === "Failed") throw new Error(run.statusMessage)
        if (run.status === "Succeeded") break
      }
      await until("no container is left", async () => (await docker.listContainers({ all: true })).length === 0)
    }
    const dockerRun = (): Promise<unknown> => host.exec("docker", ["-H", DOCKER_HOST, "run", "--rm", BUSYBOX, "true"])
    const inTurn = pLimit(AT_ONCE)
    const container = { image: BUSYBOX, args: ["true"] }
    await Promise.all([dockerRun(), runArray("warm", container, 3)])

    const [bare, ours, processes]: number[][] = [[], [], []]
    for (let round = 0; round < ROUNDS; round++) {
      bare.push(
        await rateOf(CONTAINERS, () => Promise.all(Array.from({ length: CONTAINERS }, () => inTurn(dockerRun)))),
      )
      ours.push(await rateOf(CONTAINERS, () => runArray(`containers-${round}`, container, CONTAINERS)))
      processes.push(
        await rateOf(PROCESSES, () => runArray(`processes-${round}`, { process: { command: "true" } }, PROCESSES)),
      )
    }
    report("docker run --rm", spread(bare, "runs/s"))
    report(
      "array job of containers",
      spread(ours, "runs/s"),
      `${(median(ours) / median(bare)).toFixed(2)} times docker run`,
    )
    report("array job of processes", spread(processes, "runs/s"))
  } finally {
    await cluster.destroy()
    await host.destroy()
  }
}
