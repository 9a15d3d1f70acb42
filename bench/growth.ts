import { once } from "node:events"
import { get, type IncomingMessage } from "node:http"
import { setTimeout as sleep } from "node:timers/promises"
import { until } from "../test/support/until.ts"
import { median, millisecondsOf, report, rounded, spread, verdict } from "./figures.ts"
import { type Fleet, withFleet } from "./fleet.ts"
import { drive, freshSerials, send, serialText } from "./load.ts"
import { type Runelog, withRunelog } from "./systems/runelog.ts"
import { freshSpec } from "./systems/system.ts"
import { cpuMsOf, megabytesOf } from "./usage.ts"

const SCALE = 100
const NAMESPACES = 20
const WATCHERS = 1_000
const PATIENCE_MS = 600_000

/** Adds services over many namespaces, and resolves once the nodes have been told of every instance. */
async function grow({ client }: Runelog, fleet: Fleet, instances: number): Promise<void> {
  const goal = fleet.size + instances
  const resources = { cpu: { request: "10m" }, memory: { request: "16Mi" } }
  await drive(64, { count: instances / SCALE }, (turn) =>
    client.apply("services", { ...freshSpec(), namespace: `team-${turn % NAMESPACES}`, scale: SCALE, resources }),
  )
  await until(`${goal} instances are placed`, () => fleet.size === goal, PATIENCE_MS)
}

/** The longest that the leader keeps a trivial call waiting meanwhile, and how many elections there are. */
async function watchingLeader(ours: Runelog, work: () => Promise<void>): Promise<void> {
  const [{ url }, { term }] = [await ours.leader(), await ours.client.clusterStatus()]
  let [isDone, longestMs] = [false, 0]
  async function probe(): Promise<void> {
    for (; !isDone; await sleep(10))
      longestMs = Math.max(longestMs, await millisecondsOf(() => send(url, { method: "GET", path: "/healthz" })))
  }
  await Promise.all([
    probe(),
    work().finally(() => {
      isDone = true
    }),
  ])
  const elections = (await ours.client.clusterStatus()).term - term
  report("longest wait for the leader", `${rounded(longestMs)} ms`, `${elections} elections`)
}

/** The servers take no instances, since they have no engine. */
export const placement = () =>
  withRunelog({}, (ours) =>
    withFleet(ours, 1_000, async (fleet) => {
      console.log("Placement of 100,000 instances on 1,000 simulated nodes, committed and delivered")
      await watchingLeader(ours, async () => {
        const rates: number[] = []
        while (rates.length < 5) rates.push(20_000_000 / (await millisecondsOf(() => grow(ours, fleet, 20_000))))
        report("each 20,000", spread(rates, "/s"), verdict(median(rates), { atLeast: 20_000 }))
      })
      const loads = fleet.agents.map(({ instances }) => instances.size)
      report("instances on a node", `${Math.min(...loads)} to ${Math.max(...loads)}`)
    }),
  )

async function fanOut({ client, read }: Runelog): Promise<number> {
  const streams: IncomingMessage[] = []
  await drive(50, { count: WATCHERS }, async () => {
    const call = get(`${client.server}/v1/watch?kinds=services&namespace=default`, {
      headers: read.headers,
      agent: false,
    })
    streams.push((await once(call, "response"))[0].resume())
  })
  const heard = (name: string) => (stream: IncomingMessage) =>
    new Promise((resolve) => stream.on("data", (text) => String(text).includes(name) && resolve(name)))
  const times: number[] = []
  while (times.length < 3) {
    const spec = freshSpec()
    const hearings = streams.map(heard(spec.name))
    times.push(await millisecondsOf(() => Promise.all([client.apply("services", spec), ...hearings])))
  }
  for (const stream of streams) stream.destroy()
  return median(times)
}

async function loseNode({ client }: Runelog, fleet: Fleet): Promise<number> {
  const { size } = fleet
  const lost = fleet.agents.pop()
  await lost.stop()
  return millisecondsOf(async () => {
    await client.delete("nodes", lost.name, { force: true })
    await until("its instances are elsewhere", () => fleet.size === size)
  })
}

/** Milliseconds, by what was timed. */
async function timings(ours: Runelog, fleet: Fleet): Promise<Record<string, number>> {
  const { client, cluster, write, read } = ours
  const { url, pids } = await ours.leader()
  const typical = async (count: number, call: (turn: number) => Promise<unknown>) =>
    (await drive(1, { count }, call)).p50Ms
  const serial = freshSerials()
  const name = `service-${serialText(serial)}`
  await send(url, write, serial)
  const cpuMs = cpuMsOf(pids)
  const { count } = await drive(64, { count: 3_000 }, () => client.apply("services", freshSpec()))
  return {
    "leader's CPU for a command": (cpuMsOf(pids) - cpuMs) / count,
    "a write": await typical(200, () => send(url, write, freshSerials())),
    "a read": await typical(200, () => send(url, read, serial)),
    "a page of 500 instances": await typical(9, () => send(url, { ...read, path: "/v1/instances?limit=500" })),
    "a scale, with its placement": await typical(20, (turn) => client.scale(name, (turn + 1) % 2)),
    "rune get": await typical(3, () => cluster.must("get", "service", name)),
    "a change to 1,000 watchers": await fanOut(ours),
    "a backup": await typical(1, async () => {
      for await (const _ of client.backup());
    }),
    "a lost node's instances moved": await loseNode(ours, fleet),
  }
}

export const growth = () =>
  withRunelog({}, (ours) =>
    withFleet(ours, 100, async (fleet) => {
      const sizes = [1_000, 10_000, 100_000]
      const columns: Record<string, number>[] = []
      const memory: number[] = []
      fleet.obey()
      await drive(64, { count: 5_000 }, () => ours.client.apply("services", freshSpec()))
      console.log(`Growth on 100 simulated nodes, at ${sizes.map(rounded).join(", then ")} running instances`)
      await watchingLeader(ours, async () => {
        for (const size of sizes) {
          await grow(ours, fleet, size - fleet.size)
          await until(
            "they all run",
            () => sleep(250).then(() => fleet.instances.every(({ ready }) => ready)),
            PATIENCE_MS,
          )
          columns.push(await timings(ours, fleet))
          memory.push(megabytesOf((await ours.leader()).pids))
        }
      })
      const across = (values: number[], unit: string) => values.map((value) => `${rounded(value)} ${unit}`).join(" | ")
      const row = (what: string) => columns.map((column) => column[what])
      for (const what of Object.keys(columns[0])) report(what, across(row(what), "ms"))
      report("leader's memory", across(memory, "MB"))
      const [, tenth, whole] = row("leader's CPU for a command")
      report(
        "a command at ten times the state",
        `ratio ${rounded(whole / tenth)}`,
        verdict(whole / tenth, { atMost: 1.5 }),
      )
    }),
  )
