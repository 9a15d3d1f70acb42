import type Docker from "dockerode"
import type { Instance } from "../../../domain/instance/model.ts"
import { sleep, type Time } from "../../ports/time.ts"
import { attempt, launchFailed } from "../faults.ts"
import type { Folders } from "../folders.ts"
import { type Argv, readingsOf } from "../launch.ts"
import type { Runtime, RuntimeWatcher, Workload } from "../runtime.ts"
import { type EngineListener, stayConnected } from "./connection.ts"
import { configOf, containerNameOf, workloadOf } from "./container.ts"
import { CALL_TIMEOUT_MS, complaintOf, type Dial, inTime, statusOf, tolerate } from "./engine.ts"
import { Images } from "./images.ts"
import { instanceIdIn, LABEL, type Proprietor } from "./labels.ts"
import { Network } from "./network.ts"
import { KEPT_FILE, keepOutput, keptOutput, liveOutput } from "./output.ts"

const MAX_SETUP_RETRIES = 4
const SETUP_RETRY_MS = 100
const NO_EXECUTABLE = /exec: "(.*?)": (?:executable file not found|stat .*no such file)/
const PORT_TAKEN = /:(\d+)\D*(?:port is already allocated|address already in use)/

export interface DockerRuntimeOptions {
  readonly proprietor: Proprietor
  readonly folders: Folders
  readonly time: Time["Service"]
  readonly dial: Dial
}

function explainRefusal(complaint: string, { template }: Instance): string {
  const executable = NO_EXECUTABLE.exec(complaint)?.[1]
  if (executable !== undefined) return `The image ${template.image} has no executable "${executable}".`
  const port = PORT_TAKEN.exec(complaint)?.[1]
  return port ? `Port ${port} is already in use on the node.` : `Docker cannot start the container: ${complaint}.`
}

export function makeDockerRuntime({ proprietor, folders, time, dial }: DockerRuntimeOptions): Runtime {
  /** The name or id of each instance's container. An instance that is not here has none, so costs no call. */
  const containers = new Map<string, string>()
  const closed = new AbortController()
  let client: Docker | undefined
  let outage: string | undefined

  const engine = (): Docker => {
    if (!client) throw new Error(outage)
    return client
  }
  const images = new Images(engine, closed.signal)
  const network = new Network(engine, proprietor)

  function containerOf(id: string): Docker.Container | undefined {
    const reference = containers.get(id)
    return reference === undefined ? undefined : engine().getContainer(reference)
  }

  async function inspect(id: string): Promise<Workload | undefined> {
    const found = await containerOf(id)?.inspect(inTime()).catch(tolerate(404))
    if (!found) containers.delete(id)
    return found && workloadOf(found, network.name)
  }

  async function discard(id: string): Promise<void> {
    await containerOf(id)
      ?.remove({ force: true, v: true, ...inTime() })
      .catch(tolerate(404))
    containers.delete(id)
  }

  /** Gives the engine's complaint if it refuses, and then leaves no container. */
  async function launch(
    instance: Instance,
    entrypoint: Argv | undefined,
    localRestarts: number,
  ): Promise<string | undefined> {
    const name = containerNameOf(instance)
    try {
      const [image] = await Promise.all([images.ensure(instance), network.ensure()])
      const config = configOf({ instance, proprietor, network: network.name, entrypoint, localRestarts, ...image })
      containers.set(instance.id, name)
      // Given plainly, the client would repeat the whole body in the URL, environment and all.
      const request = { _query: { name }, _body: config, ...inTime() }
      const container = await engine().createContainer(request)
      containers.set(instance.id, container.id)
      await container.start(inTime())
      return undefined
    } catch (error) {
      // A conflict is a container from an earlier attempt, which may be running.
      const isConflict = statusOf(error) === 409 && containers.get(instance.id) === name
      if (statusOf(error) === undefined || isConflict) throw error
      await discard(instance.id)
      return complaintOf(error)
    }
  }

  /** The image or the network may have been removed since it was last seen. */
  async function launchWithRetries(...launching: Parameters<typeof launch>): Promise<string | undefined> {
    for (let retries = 0; ; retries++) {
      const complaint = await launch(...launching)
      if (complaint === undefined || retries === MAX_SETUP_RETRIES) return complaint
      if (/no such image/i.test(complaint)) images.reconsider(launching[0])
      else if (/\bnetwork\b/i.test(complaint)) network.doubt()
      else return complaint
      await sleep(time, retries * SETUP_RETRY_MS)
    }
  }

  async function start(instance: Instance, localRestarts: number): Promise<Workload> {
    const { command } = instance.template
    let firstComplaint: string | undefined
    for (const entrypoint of command === undefined ? [undefined] : readingsOf(command)) {
      const complaint = await launchWithRetries(instance, entrypoint, localRestarts)
      if (complaint === undefined) return (await inspect(instance.id)) ?? { state: "ended", exit: {} }
      firstComplaint ??= complaint
      if (!NO_EXECUTABLE.test(complaint)) break
    }
    throw launchFailed(explainRefusal(firstComplaint ?? "", instance))
  }

  const listenerFor = (watcher: RuntimeWatcher): EngineListener => ({
    async connected(docker, listed) {
      const withOutput = await folders.holding(KEPT_FILE).catch(() => [])
      for (const { Id, Labels } of listed) {
        const id = instanceIdIn(Labels)
        if (id === undefined) continue
        // A launch since the listing knows better.
        if (!containers.has(id)) containers.set(id, Id)
        images.remember(Labels[LABEL.rollout] ?? "", { localImage: Labels[LABEL.localImage] === "true" })
      }
      client = docker
      outage = undefined
      network.doubt()
      watcher.available([...containers.keys(), ...withOutput])
    },
    happened({ Action, Actor }) {
      const id = instanceIdIn(Actor.Attributes)
      if (id === undefined) return
      // Only a creation that we did not wait for is news: one asked for just before a crash or an outage.
      const isNews = Action === "create" ? !containers.has(id) : containers.has(id)
      if (isNews && Action === "create") containers.set(id, Actor.Attributes.name ?? Actor.ID)
      if (isNews) watcher.changed(id)
    },
    lost(causeAndRemedy) {
      client = undefined
      if (outage !== causeAndRemedy) watcher.unavailable(causeAndRemedy)
      outage = causeAndRemedy
    },
  })

  return {
    watch(watcher) {
      const disconnect = stayConnected({ dial, proprietor, time }, listenerFor(watcher))
      return () => {
        disconnect()
        closed.abort()
      }
    },
    prepare: (instance) => attempt(async () => void (await images.ensure(instance))),
    start: (instance, localRestarts) => attempt(() => start(instance, localRestarts)),
    inspect: (id) => attempt(() => inspect(id)),
    stop: (id, graceMs) =>
      attempt(async () => {
        const options = { t: Math.ceil(graceMs / 1000), ...inTime(graceMs + CALL_TIMEOUT_MS) }
        await containerOf(id)?.stop(options).catch(tolerate(304, 404))
      }),
    remove: (id) =>
      attempt(async () => {
        const container = containers.get(id)
        // Output that the engine cannot read is no reason to keep the container for good.
        if (container) await keepOutput(engine(), container, folders, id).catch(tolerate(500, 501))
        await discard(id)
      }),
    forget: (id) => attempt(() => folders.delete(id)),
    release: () =>
      attempt(() => {
        images.clear()
        return network.release()
      }),
    async *output(id, query, signal) {
      const container = containers.get(id)
      try {
        const live = client && container && (await liveOutput(client, container, query, signal))
        yield* live || keptOutput(folders, id, query)
        if (outage) yield [{ stream: "notice", text: `Output may be missing: ${outage}.` }]
      } catch (error) {
        if (!signal.aborted) throw error
      }
    },
  }
}
