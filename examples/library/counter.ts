// A counter on three Raft members in one process, which goes on counting when its leader stops.
//   npx tsx counter.ts
import { EventEmitter, once } from "node:events"
import * as Result from "effect/Result"
import { type Clock, initialise, memoryStore, type Raft, startRaft, type Transport } from "runelog/raft"

const IDS = ["a", "b", "c"]

const clock: Clock = {
  monotonic: () => performance.now(),
  after: (ms, task) => {
    const timer = setTimeout(task, ms)
    return () => clearTimeout(timer)
  },
  soon: (task) => void setImmediate(task),
}

// Between machines, use natsTransport and openLevelStore.
const wire = new EventEmitter()
const transportOf = (id: string): Transport => ({
  send: (to, bytes) => void setImmediate(() => wire.emit(to, bytes)),
  listen: (receive) => {
    wire.on(id, receive)
    return () => void wire.off(id, receive)
  },
})

const progress = new EventEmitter()

interface Counter {
  readonly raft: Raft
  /** The ids of the increments so far. One that is proposed twice counts once. */
  readonly counted: ReadonlySet<string>
}

async function startCounter(id: string): Promise<Counter> {
  const store = memoryStore()
  Result.getOrThrow(await initialise(store, { epoch: "first", members: IDS.map((id) => ({ id, role: "voter" })) }))
  const counted = new Set<string>()
  const raft = await startRaft({
    id,
    store,
    transport: transportOf(id),
    clock,
    random: Math.random,
    machine: {
      apply: (record) => {
        if (record.kind === "data") counted.add(Buffer.from(record.data).toString())
        progress.emit("made")
      },
      restore: () => Promise.reject(new Error("This counter takes no snapshots.")),
      changed: () => void progress.emit("made"),
      failed: (error) => void progress.emit("error", error),
    },
  })
  return { raft, counted }
}

/** A proposal can be lost with its leader, so each new term gets it again. */
async function increment(counters: readonly Counter[]): Promise<void> {
  const id = crypto.randomUUID()
  let proposedIn = 0
  while (!counters.every(({ counted }) => counted.has(id))) {
    const leader = counters.find(({ raft }) => raft.status().leading && raft.status().term > proposedIn)?.raft
    if (leader && Result.isSuccess(leader.propose(Buffer.from(id)))) proposedIn = leader.status().term
    await once(progress, "made")
  }
}

const counters = await Promise.all(IDS.map(startCounter))
for (let count = 0; count < 3; count++) await increment(counters)

const [leader, ...survivors] = counters.sort(
  (a, b) => Number(b.raft.status().leading) - Number(a.raft.status().leading),
)
await leader?.raft.stop()
for (let count = 0; count < 2; count++) await increment(survivors)

console.log(`The survivors count ${survivors.map(({ counted }) => counted.size).join(" and ")}.`)
await Promise.all(survivors.map(({ raft }) => raft.stop()))
