import { mkdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { TestCluster } from "../support/cluster.ts"
import { BUSYBOX, createHost, type Host } from "../support/hosts.ts"
import { until } from "../support/until.ts"

const PATIENCE_MS = 600_000

const cluster = new TestCluster()
let host: Host

beforeAll(async () => {
  host = await createHost()
  const { DOCKER_HOST } = await host.startDocker()
  await cluster.addServers([1, 2, 3].map((at) => ({ address: `127.0.72.${at}`, env: { DOCKER_HOST } })))
})
afterAll(async () => {
  await cluster.destroy()
  await host?.destroy()
})

const cast = (resources) => cluster.must("cast", cluster.write("cast.json", JSON.stringify(resources)))

/** A template that appends a variable to a file, and a way to read that file. */
function marking(variable) {
  const file = cluster.write(variable, "")
  const template = { process: { command: "sh", args: ["-c", `echo $${variable} >> ${file}`] } }
  return { template, marks: () => readFileSync(file, "utf8").split("\n").filter(Boolean) }
}

async function killLeader() {
  const leader = await cluster.leader()
  await leader.stop("SIGKILL")
  await leader.start()
}

it("an array job runs each of 1,000 indexes once, though its leader is killed", async () => {
  const { template, marks } = marking("RUNE_JOB_INDEX")
  await cast({ job: { name: "array", template, array: { count: 1000, parallelism: 12 } } })
  await until("a third is done", () => marks().length > 333, PATIENCE_MS)
  await killLeader()
  const run = await until(
    "it has ended",
    async () => (await cluster.json("job", "runs", "array")).find((run) => run.completionTime),
    PATIENCE_MS,
  )
  expect(run).toMatchObject({ status: "Succeeded", counts: { succeeded: 1000 } })
  expect(
    marks()
      .map(Number)
      .sort((a, b) => a - b),
  ).toEqual([...Array(1000).keys()])
})

it("a cron job runs no instant twice, though its leaders are killed", async () => {
  const { template, marks } = marking("RUNE_JOB_SCHEDULED_TIME")
  await cast({ job: { name: "tick", template, schedule: "* * * * * *", concurrencyPolicy: "Allow" } })
  for (let round = 0; round < 3; round++) {
    if (round > 0) await killLeader()
    const before = marks().length
    await until("it has run again", () => marks().length > before + 3)
  }
  await cluster.must("job", "suspend", "tick")
  const { runCount } = await cluster.json("get", "job", "tick")
  await until("every run has left its mark", () => marks().length >= runCount)
  expect([marks().length, new Set(marks()).size]).toEqual([runCount, runCount])
})

it("a job in a container streams its output and gives its status", async () => {
  await cast({
    job: {
      name: "boxed",
      suspend: true,
      template: { image: BUSYBOX, args: ["sh", "-c", "echo $RUNE_JOB_RUN; exit 9"] },
    },
  })
  expect(await cluster.rune(["job", "run", "boxed", "--wait"])).toMatchObject({ code: 9, stdout: "boxed-1\n" })
})

it("a service scales out under CPU load, keeps its count through a cast, and scales back in", async () => {
  const load = join(host.dir, "load")
  mkdirSync(join(load, "on"), { recursive: true })
  const service = {
    name: "burner",
    image: BUSYBOX,
    args: ["sh", "-c", "trap exit TERM; while [ -e /load/on ]; do :; done; sleep 600 & wait"],
    volumes: [{ name: "load", hostPath: load, mountPath: "/load" }],
    resources: { cpu: { request: "50m", limit: "100m" } },
    autoscale: { min: 1, max: 3, metric: "cpu", target: "50%", step: 1, cooldown: "5s" },
  }
  const reaches = (count) =>
    until(
      `${count} replicas run`,
      async () => {
        const { scale, instanceCounts } = await cluster.json("get", "service", "burner")
        return scale === count && instanceCounts.live === count && instanceCounts.ready === count
      },
      PATIENCE_MS,
    )
  await cast({ service })
  await reaches(3)
  expect(await cast({ service })).toContain("unchanged")
  rmSync(join(load, "on"), { recursive: true })
  await reaches(1)
  const entries = await cluster.json("log", "list", "--actor", "system:autoscaler")
  expect(entries.flatMap(({ events }) => events.map(({ scale }) => scale))).toEqual([2, 3, 2, 1])
  expect(await cluster.must("why", "service/burner")).toMatch(
    /scaled service default\/burner to 1 \(Its instances used/,
  )
  await cluster.must("log", "verify")
})
