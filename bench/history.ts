import { setTimeout as sleep } from "node:timers/promises"
import { connect } from "../src/client/index.ts"
import { saveIdentity } from "../src/cluster/identity/index.ts"
import { serverIn } from "../src/node/recover.ts"
import { runOnHost } from "../src/node/runtime.ts"
import { removeDir, startDev } from "../test/support/rune.ts"
import { overHttp } from "./commands.ts"
import { alternate, compare, millisecondsOf } from "./figures.ts"
import { rateOf } from "./load.ts"
import { ENTRIES, lengthen, serviceName, spread } from "./long-log.ts"
import { withRunelog } from "./systems/runelog.ts"

const SAMPLES = 9

const seconds = async (work: () => Promise<unknown>): Promise<number> => (await millisecondsOf(work)) / 1000

/** The whole `rune log replay`: it reads and checks the log, folds it, and hashes the state. */
export async function replay(): Promise<void> {
  const dev = await startDev()
  try {
    await dev.node.stop()
    const { state, events } = await lengthen(dev.node.dataDir, { events: ENTRIES })
    async function eventsPerSecond(): Promise<number> {
      const startedAt = performance.now()
      const { stdout, stderr } = await dev.rune(["log", "replay", "--data-dir", dev.node.dataDir])
      if (!stdout.includes(String(state.index))) throw new Error(`The replay fell short: ${stdout}${stderr}`)
      return (1000 * events) / (performance.now() - startedAt)
    }
    const replays = await alternate(2, { replay: eventsPerSecond })
    await withRunelog({}, async (ours) => {
      await overHttp(ours, 64)
      const writes = await alternate(2, { "our writes over HTTP": async () => rateOf(await overHttp(ours, 64)) })
      compare(
        `Replay of ${events} events`,
        "/s",
        { ...replays, ...writes },
        { "our writes over HTTP": { atLeast: 20 } },
      )
    })
  } finally {
    await dev.node.destroy()
    removeDir(dev.home)
  }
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
    const { index, services, instances } = (await lengthen(dataDir, { entries: ENTRIES })).state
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
