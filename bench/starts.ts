import { EventEmitter, on } from "node:events"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import type Docker from "dockerode"
import { BUSYBOX, createHost, withDescendants } from "../test/support/hosts.ts"
import { missing } from "../test/support/programs.ts"
import { until } from "../test/support/until.ts"
import { alternate, compare, report, type Samples, verdict } from "./figures.ts"
import { freshSerials, send } from "./load.ts"
import { jobOf, startNomad } from "./systems/nomad.ts"
import { startRunelog } from "./systems/runelog.ts"
import { pidsOf } from "./systems/system.ts"
import { megabytesOf, quiet } from "./usage.ts"

const COMMAND = ["sh", "-c", "trap exit TERM; sleep 600 & wait"]
const BARE = "bare Docker"
const MANY = 50
const PATIENCE_MS = 120_000

/** Something that has the one engine run containers. */
interface Launcher {
  run(name: string, count: number): Promise<unknown>
  remove(name: string): Promise<unknown>
  /** The node's agent, if it has one beside the engine. */
  readonly agentPid?: number
  readonly pids?: readonly number[]
  destroy?(): Promise<unknown>
}

async function removeAll(docker: Docker): Promise<void> {
  const containers = await docker.listContainers({ all: true })
  await Promise.all(containers.map(({ Id }) => docker.getContainer(Id).remove({ force: true })))
}

function bareLauncher(docker: Docker, NetworkMode: string): Launcher {
  const start = async () =>
    (await docker.createContainer({ Image: BUSYBOX, Cmd: COMMAND, HostConfig: { NetworkMode } })).start()
  return { run: (_, length) => Promise.all(Array.from({ length }, start)), remove: () => removeAll(docker) }
}

const LAUNCHERS = {
  async Runelog({ DOCKER_HOST }): Promise<Launcher> {
    const ours = await startRunelog()
    const env = { DOCKER_HOST }
    const agent = await ours.cluster.add("agent", "worker", { address: "127.0.70.4", env }).catch(async (error) => {
      await ours.destroy()
      throw error
    })
    return {
      run: (name, scale) => ours.client.apply("services", { name, scale, image: BUSYBOX, args: COMMAND }),
      remove: (name) => ours.client.delete("services", name),
      agentPid: agent.child.pid,
      pids: [...pidsOf(ours), agent.child.pid],
      destroy: ours.destroy,
    }
  },
  [BARE]: async ({ docker }) => bareLauncher(docker, "default"),
  // Ours join such a network, for its names, and the engine then sets up a resolver in each container.
  [`${BARE}, on a named network`]: async ({ docker }) =>
    bareLauncher(docker, (await docker.createNetwork({ Name: "named" })).id),
  async Swarm({ docker }): Promise<Launcher> {
    await docker.swarmInit({ ListenAddr: "127.0.0.1:2377", AdvertiseAddr: "127.0.0.1:2377" })
    const TaskTemplate = { ContainerSpec: { Image: BUSYBOX, Args: COMMAND } }
    return {
      run: (Name, Replicas) => docker.createService({ Name, TaskTemplate, Mode: { Replicated: { Replicas } } }),
      remove: (name) => docker.getService(name).remove(),
      destroy: () => docker.swarmLeave({ force: true }),
    }
  },
  async Nomad({ DOCKER_HOST }): Promise<Launcher | undefined> {
    if (missing(["nomad"])) return undefined
    const system = await startNomad(DOCKER_HOST)
    const { url } = await system.leader()
    const task = { Config: { image: BUSYBOX, args: COMMAND }, Resources: { CPU: 20, MemoryMB: 16 } }
    return {
      async run(name, count) {
        await send(url, jobOf(name, count, task))
      },
      remove: (name) => send(url, { method: "DELETE", path: `/v1/job/${name}?purge=true` }),
      agentPid: system.worker.pids[0],
      pids: [...pidsOf(system), ...system.worker.pids],
      destroy: system.destroy,
    }
  },
}

interface Rig {
  readonly docker: Docker
  /** From the call to the engine's own event for the last start. */
  timeToStart(count: number, act: () => Promise<unknown>): Promise<number>
  /** Each turn starts `count` containers on an idle engine, calls `then` while they run, and removes them. */
  race(runs: number, count: number, then?: (name: string, launcher: Launcher) => Promise<void>): Promise<Samples>
}

async function withRig(use: (rig: Rig) => Promise<void>): Promise<void> {
  const host = await createHost()
  const launchers = new Map<string, Launcher>()
  try {
    const engine = await host.startDocker()
    const { docker } = engine
    const starts = new EventEmitter()
    createInterface({ input: await docker.getEvents({ filters: { type: ["container"], event: ["start"] } }) })
      .on("line", (line) => starts.emit("start", JSON.parse(line).timeNano / 1e6))
      .on("error", () => {})

    async function timeToStart(count: number, act: () => Promise<unknown>): Promise<number> {
      const events = on(starts, "start", { signal: AbortSignal.timeout(PATIENCE_MS) })
      const calledAt = performance.timeOrigin + performance.now()
      await act()
      let seen = 0
      for await (const [startedAt] of events) if (++seen === count) return startedAt - calledAt
    }
    const untilRunning = (count: number) =>
      until(`${count} containers run`, async () => (await docker.listContainers()).length === count)
    const enginePid = Number(readFileSync(join(host.dir, "docker.pid"), "utf8"))
    const idle = () => quiet([enginePid, ...[...launchers.values()].flatMap(({ pids = [] }) => pids)])

    const race: Rig["race"] = (runs, count, then) => {
      const turnOf = (who: string, launcher: Launcher) => async () => {
        const name = `start-${freshSerials()}`
        await idle()
        const startMs = await timeToStart(count, () => launcher.run(name, count))
        await untilRunning(count)
        await then?.(who, launcher)
        await launcher.remove(name)
        await untilRunning(0)
        return startMs
      }
      return alternate(runs, Object.fromEntries([...launchers].map(([who, one]) => [who, turnOf(who, one)])))
    }

    for (const [name, start] of Object.entries(LAUNCHERS)) {
      const launcher = await start(engine)
      if (launcher) launchers.set(name, launcher)
    }
    await race(1, 1)
    await use({ docker, timeToStart, race })
  } finally {
    for (const launcher of launchers.values()) await launcher.destroy?.()
    await host.destroy()
  }
}

export const starts = () =>
  withRig(async ({ docker, timeToStart, race }) => {
    const replacements: Samples = { Runelog: [] }
    const times = await race(7, 1, async (who, { pids = [] }) => {
      // By default the peers wait for many seconds, so once is enough to show it.
      if (who.startsWith(BARE) || (who !== "Runelog" && who in replacements)) return
      await quiet(pids)
      const [{ Id }] = await docker.listContainers()
      replacements[who] ??= []
      replacements[who].push(await timeToStart(1, () => docker.getContainer(Id).kill()))
    })
    compare("Submit to container started", "ms", times, { [BARE]: { atMost: 1.2 } })
    const beside = { ...replacements, "a bare start": times[BARE] }
    compare("Killed container to replacement started", "ms", beside, { "a bare start": { atMost: 1.5 } })
  })

export const fifty = () =>
  withRig(async ({ race }) => {
    const [memory, children]: Samples[] = [{}, {}]
    const times = await race(2, MANY, async (who, { agentPid }) => {
      if (!agentPid) return
      await quiet([agentPid])
      const family = await withDescendants([agentPid])
      memory[who] = [...(memory[who] ?? []), megabytesOf(family)]
      children[who] = [...(children[who] ?? []), family.length - 1]
    })
    compare(`${MANY} containers started`, "ms", times, { [BARE]: { atMost: 1.05 } })
    compare(`A node's own memory with ${MANY} containers`, "MB", memory, { Nomad: { atMost: 0.1 } })
    for (const [who, counts] of Object.entries(children)) {
      const most = Math.max(...counts)
      const judged =
        who === "Runelog" ? [verdict(Math.floor(most / MANY), { atMost: 0 }).replace(":", " for each container:")] : []
      report(`child processes of ${who}`, String(most), ...judged)
    }
  })
