import { hash } from "node:crypto"
import type { Entry } from "../domain/entry.ts"
import { JoinNode } from "../domain/node/decide.ts"
import type { State } from "../domain/state.ts"
import { DEFAULT_PORTS } from "../src/contract/join.ts"
import { encodeBatch, GENESIS_HASH, openBatch } from "../src/engine/batch.ts"
import { openLevelHistory } from "../src/engine/level-history.ts"
import { replayOffline } from "../src/node/replay.ts"
import { World } from "../src/testing/index.ts"

export const ENTRIES = Number(process.env.BENCH_HISTORY_ENTRIES ?? 1_000_000)
const SERVICES = Math.ceil(ENTRIES / 100)
const AGENTS = 20
const BATCH_ENTRIES = 10
const ENTRIES_PER_WRITE = 5_000

/** A fixed walk that visits every part of a range, so that runs can be compared and no sample finds a cache. */
export const spread = (turn: number, size: number): number => Math.floor(((turn * 0.618_033_988_75) % 1) * size)

export const serviceName = (turn: number): string => `service-${spread(turn, SERVICES)}`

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

/** Whichever is reached first. */
type Length = Partial<Record<"entries" | "events", number>>

/** Services that are deployed again and again, and whose instances crash. It pauses after each burst. */
function* churn(world: World, goal: Length): Generator<number> {
  let count = 0
  const pending = new Set<string>()
  world.onEntry = (_, { events }) => {
    count += events.length
    for (const event of events)
      if (event.type === "InstancePlaced" || event.type === "InstanceStopRequested") pending.add(event.id)
  }
  const deploy = (name: string, version: number): unknown =>
    world.submit({
      type: "ApplyService",
      spec: { name, image: `registry.example.com/${name}:${version}`, env: { LOG_LEVEL: "info" } },
    })
  for (let agent = 0; agent < AGENTS; agent++) join(world, `agent-${agent}`)
  for (let turn = 0; world.state.index < (goal.entries ?? Infinity) && count < (goal.events ?? Infinity); turn++) {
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
    if (world.entries.length >= ENTRIES_PER_WRITE) yield count
  }
  yield count
}

/** Carries on the log of a stopped node. A recovery then makes it the node's own. */
async function extend(dataDir: string, state: State, founding: readonly Uint8Array[], goal: Length) {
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
  let events = 0
  for (events of churn(world, goal)) {
    const length = Math.ceil(world.entries.length / BATCH_ENTRIES)
    await store.write(
      Array.from({ length }, () => batchOf(world.entries.splice(0, BATCH_ENTRIES))),
      world.state.index,
    )
  }
  await store.close()
  return { state: world.state, events }
}

async function batchesIn(dataDir: string): Promise<Uint8Array[]> {
  const store = await openLevelHistory(`${dataDir}/history`)
  const batches: Uint8Array[] = []
  for await (const bytes of store.read(1)) batches.push(bytes)
  await store.close()
  return batches
}

/** Makes a stopped node's log this long. */
export const lengthen = async (dataDir: string, goal: Length): Promise<{ state: State; events: number }> =>
  extend(dataDir, (await replayOffline(dataDir)).state, await batchesIn(dataDir), goal)
