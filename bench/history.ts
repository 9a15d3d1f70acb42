import { hash } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import type { Entry } from "../domain/entry.ts"
import { JoinNode } from "../domain/node/decide.ts"
import type { State } from "../domain/state.ts"
import { connect } from "../src/client/index.ts"
import { saveIdentity } from "../src/cluster/identity/index.ts"
import { DEFAULT_PORTS } from "../src/contract/join.ts"
import { encodeBatch, GENESIS_HASH, openBatch } from "../src/engine/batch.ts"
import { openLevelHistory } from "../src/engine/level-history.ts"
import { serverIn } from "../src/node/recover.ts"
import { replayOffline } from "../src/node/replay.ts"
import { runOnHost } from "../src/node/runtime.ts"
import { World } from "../src/testing/index.ts"
import { startDev } from "../test/support/rune.ts"

const ENTRIES = Number(process.env.BENCH_HISTORY_ENTRIES ?? 1_000_000)
const SERVICES = Math.ceil(ENTRIES / 100)
const AGENTS = 20
const SAMPLES = 9
const BATCH_ENTRIES = 10
const ENTRIES_PER_WRITE = 5_000

/** A fixed walk that visits every part of a range, so that runs can be compared and no sample finds a cache. */
const spread = (turn: number, size: number): number => Math.floor(((turn * 0.618_033_988_75) % 1) * size)

const serviceName = (turn: number): string => `service-${spread(turn, SERVICES)}`

/** An agent that a real node accepts in its roster. It never runs. */
function join(world: World, name: string): void {
  const secretHash = hash("sha256", name)

  const node = {
    id: name,
    name,
    role: "agent",
    keyPin: secretHash,
    address: "127.0.0.1",
    ports: DEFAULT_PORTS,
  } as const
  world.submit({ type: "IssueJoinToken", role: "agent", secretHash, lifetimeSeconds: 1 })
  world.send("system:joining", JoinNode.make({ node, secretHash }))
  world.describe(name)
}

/** Services that are deployed again and again, and whose instances crash. It pauses after each burst. */
function* churn(world: World): Generator<void> {
  const pending = new Set<string>()
  world.onEntry = (_, { events }) => {
    for (const event of events)
      if (event.type === "InstancePlaced" || event.type === "InstanceStopRequested") pending.add(event.id)
  }
  const deploy = (name: string, version: number): unknown =>
    world.submit({
      type: "ApplyService",
      spec: { name, image: `registry.example.com/${name}:${version}`, env: { LOG_LEVEL: "info" } },
    })
  for (let agent = 0; agent < AGENTS; agent++) join(world, `agent-${agent}`)
  for (let turn = 0; world.state.index < ENTRIES; turn++) {
    const service = world.state.services.get(`default/${serviceName(turn)}`)
    const running = world.state.instances.within("owner", service?.id ?? "").find(({ ready }) => ready)
    if (turn < SERVICES) deploy(`service-${turn}`, 1)
    else if (turn % 4 === 0) deploy(serviceName(turn), turn)
    else if (running) world.end(running, { status: "Failed", reason: "OutOfMemory", exitCode: 137 })
    world.wait(10)
    for (const id of pending) {
      pending.delete(id)
      const instance = world.state.instances.get(id)
      if (instance && !instance.ending) world.obey(instance)
    }
    if (world.entries.length >= ENTRIES_PER_WRITE) yield
  }
  yield
}

/** Carries on the log of a stopped node. A recovery then makes it the node's own. */
async function extend(dataDir: string, state: State, founding: readonly Uint8Array[]): Promise<State> {
  const world = Object.assign(new World(), { state, now: state.time })
  world.entries.length = 0
  world.changeLeader()
  const store = await openLevelHistory(`${dataDir}/history`)
  let chainHash = founding.map(openBatch).at(-1)?.hash ?? GENESIS_HASH
  const batchOf = (entries: readonly Entry[]): ReturnType<typeof encodeBatch> => {
    const batch = encodeBatch(entries, chainHash)
    chainHash = batch.hash
    return batch
  }
  for (const _ of churn(world)) {
    const length = Math.ceil(world.entries.length / BATCH_ENTRIES)
    await store.write(
      Array.from({ length }, () => batchOf(world.entries.splice(0, BATCH_ENTRIES))),
      world.state.index,
    )
  }
  await store.close()
  return world.state
}

async function batchesIn(dataDir: string): Promise<Uint8Array[]> {
  const store = await openLevelHistory(`${dataDir}/history`)
  const batches: Uint8Array[] = []
  for await (const bytes of store.read(1)) batches.push(bytes)
  await store.close()
  return batches
}

async function seconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return (performance.now() - start) / 1000
}

/** How fast the past is read on a long log. */
export async function history(): Promise<void> {
  const dev = await startDev()
  const { dataDir } = dev.node
  async function rune(...args: string[]): Promise<void> {
    const { code, stderr } = await dev.rune(args)
    if (code !== 0) throw new Error(`rune ${args.join(" ")} failed: ${stderr}`)
  }
  try {
    await dev.node.stop()
    const { index, services, instances } = await extend(
      dataDir,
      (await replayOffline(dataDir)).state,
      await batchesIn(dataDir),
    )
    console.log(`history: ${index} entries, ${services.size} services, ${instances.size} instances`)
    const replaySeconds = await seconds(() => rune("log", "replay", "--data-dir", dataDir))
    console.log(`  log replay: ${Math.round(index / replaySeconds)} entries/s`)

    await rune("cluster", "recover", "--data-dir", dataDir)
    // `rune dev` refuses a directory that knows of other nodes.
    const identity = await runOnHost(serverIn(dataDir))
    await runOnHost(
      saveIdentity(dataDir, { ...identity, roster: identity.roster.filter(({ id }) => id === identity.id) }),
    )
    await dev.node.start()
    const client = await connect({ config: dev.config })
    const indexSeconds = await seconds(async () => {
      while (!(await client.history.entry(index).catch(() => dev.node.isRunning === false))) await sleep(100)
    })
    console.log(`  indexing it from nothing: ${indexSeconds.toFixed(0)} s`)

    // Every service exists by the first tenth of the log.
    const at = (turn: number): number => index - 1 - spread(turn, index * 0.9)
    const service = (turn: number): { kind: string; name: string } => ({ kind: "service", name: serviceName(turn) })
    async function entriesOf(turn: number): Promise<void> {
      for await (const _ of client.history.entries(service(turn)));
    }
    const questions: Record<string, (turn: number) => Promise<unknown>> = {
      "get service --at, HTTP": (turn) => client.get("services", serviceName(turn), { at: at(turn) }),
      "get service --at, CLI": (turn) => rune("get", "service", serviceName(turn), "--at", `${at(turn)}`),
      "why, HTTP": (turn) => client.history.why(service(turn)),
      "why, CLI": (turn) => rune("why", "service", serviceName(turn)),
      "one service's history, HTTP": entriesOf,
      "one service's history, CLI": (turn) => rune("log", "list", "service", serviceName(turn), "-o", "json"),
      "get nodes --at (a whole state), HTTP": (turn) => client.list("nodes", { at: at(turn) }),
    }
    let turn = 0
    for (const [name, ask] of Object.entries(questions)) {
      const times: number[] = []
      while (times.length < SAMPLES) times.push(1000 * (await seconds(() => ask(++turn))))
      times.sort((a, b) => a - b)
      console.log(`  ${name}: median ${times[SAMPLES >> 1]?.toFixed(0)} ms, slowest ${times.at(-1)?.toFixed(0)} ms`)
    }
    client.close()
  } finally {
    await dev.destroy()
  }
}
