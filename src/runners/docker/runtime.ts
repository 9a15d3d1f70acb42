import { join } from "node:path"
import type Docker from "dockerode"
import type { Instance } from "../../../domain/instance/model.ts"
import type { EngineStatus } from "../../contract/observe.ts"
import { sleep, type Time } from "../../ports/time.ts"
import type { Vault } from "../../ports/vault.ts"
import type { Tapped } from "../collector.ts"
import { attempt, demandFeatures, launchFailed } from "../faults.ts"
import type { Folders } from "../folders.ts"
import { type Argv, readingsOf } from "../launch.ts"
import { Mounts } from "../mounts.ts"
import type { Overlay } from "../overlay.ts"
import type { Attempt, Launch, RuntimeWatcher, Supplies, Workload } from "../runtime.ts"
import type { RunnerSettings } from "../settings.ts"
import type { Driver } from "../volumes/driver.ts"
import { attachToContainer, findStrayExec } from "./attach.ts"
import { Collector } from "./collector.ts"
import { confinementOf, type EngineInfo, lacksOf } from "./confinement.ts"
import { type EngineListener, stayConnected } from "./connection.ts"
import { aliasesOf, configOf, containerNameOf, workloadOf } from "./container.ts"
import { CALL_TIMEOUT_MS, complaintOf, type Dial, inTime, isRemote, statusOf, tolerate } from "./engine.ts"
import { referenceOf } from "./image-names.ts"
import { Images } from "./images.ts"
import { instanceIdIn, LABEL, type Proprietor } from "./labels.ts"
import { meterContainers } from "./meter.ts"
import { Network } from "./network.ts"
import { KEPT_FILE, keepOutput, keptOutput, liveOutput } from "./output.ts"
import { OverlayNetwork } from "./overlay-network.ts"
import { Prober, probedPortsOf } from "./probes.ts"
import { explainRefusal, NO_EXECUTABLE } from "./refusals.ts"
import { Segments } from "./segments.ts"
import { statusOfEngine } from "./status.ts"
import { tapContainer } from "./tap.ts"
import { dockerDriver } from "./volumes.ts"

const MAX_SETUP_RETRIES = 4
const SETUP_RETRY_MS = 100

export interface DockerRuntimeOptions {
  readonly proprietor: Proprietor
  readonly folders: Folders
  readonly time: Time["Service"]
  readonly vault: Vault["Service"]
  readonly dial: Dial
  readonly settings?: RunnerSettings
  readonly overlay?: Overlay
}

export interface DockerRuntime extends Tapped {
  /** Nothing while the engine does not answer. */
  status(): Promise<EngineStatus | undefined>
  readonly volumes: Driver
  /** Where the engine keeps its images, if that is on this machine. */
  rootDir(): string | undefined
  /** Removes our unused images: all of them if the disk is nearly full, or else those that have had their grace. */
  collectImages(isPressed: boolean): Attempt<void>
}

/** A container to make, and what to do with it then. */
interface Order extends Launch {
  readonly instance: Instance
  readonly entrypoint: Argv | undefined
  readonly use: (container: Docker.Container) => Promise<unknown>
}

export function makeDockerRuntime({
  proprietor,
  folders,
  time,
  vault,
  dial,
  settings,
  overlay,
}: DockerRuntimeOptions): DockerRuntime {
  /** The name or id of each instance's container. An instance that is not here has none, so costs no call. */
  const containers = new Map<string, string>()
  const welcomed = new Map<string, string>()
  const closed = new AbortController()
  let client: Docker | undefined
  let info: EngineInfo = {}
  let outage: string | undefined

  const engine = (): Docker => {
    if (!client) throw new Error(outage)
    return client
  }
  const collector = new Collector(engine, join(folders.dataDir, "images.json"), time)
  const images = new Images(engine, vault, collector, closed.signal)
  const network = overlay
    ? new OverlayNetwork(engine, () => info.ServerVersion ?? "", proprietor, overlay)
    : new Network(engine, proprietor)
  const segments = overlay ? undefined : new Segments(engine, proprietor)
  const prober = new Prober(engine, network)
  const mounts = new Mounts(folders, "container-mounts")

  function containerOf(id: string): Docker.Container | undefined {
    const reference = containers.get(id)
    return reference === undefined ? undefined : engine().getContainer(reference)
  }

  async function inspect(id: string): Promise<Workload | undefined> {
    const found = await containerOf(id)?.inspect(inTime()).catch(tolerate(404))
    if (!found) containers.delete(id)
    const joined = found?.State.Running && found.NetworkSettings.Networks[network.name]
    // Here and not in `start`, since rune may have died between the two.
    if (overlay && joined && welcomed.get(id) !== joined.EndpointID) {
      await overlay.welcome({ pid: found.State.Pid, mac: joined.MacAddress, address: joined.IPAddress })
      welcomed.set(id, joined.EndpointID)
    }
    return found && workloadOf(found)
  }

  async function discard(id: string): Promise<void> {
    await containerOf(id)
      ?.remove({ force: true, v: true, ...inTime() })
      .catch(tolerate(404))
    containers.delete(id)
    welcomed.delete(id)
    await mounts.delete(id)
  }

  async function configFor(order: Order, segment: string | undefined): Promise<Docker.ContainerCreateOptions> {
    const { instance } = order
    demandFeatures(instance.template, lacksOf(info))
    const [{ localImage }, attachment] = await Promise.all([images.ensure(instance), network.ensure()])
    const probedPorts = network.isAttached ? [] : probedPortsOf(instance)
    if (probedPorts.length > 0 && isRemote(engine()))
      throw launchFailed("The Docker engine is on another machine, which probes cannot reach. Use an exec probe.")
    const confinement = await confinementOf(instance.template)
    const binds = [...(order.volumes ?? []), ...(await mounts.write(instance.id, order.mounts))]
    return configOf({
      ...order,
      settings,
      proprietor,
      network: segment ?? network.name,
      attachment,
      localImage,
      probedPorts,
      confinement,
      binds,
    })
  }

  /** Gives the engine's complaint if it refuses, and then leaves no container. */
  async function launch(order: Order): Promise<string | undefined> {
    const { instance } = order
    const name = containerNameOf(instance)
    try {
      const { networks, container: { platform } = {} } = instance.template
      const [first, ...further] = (networks && (await segments?.ensure(instance))) ?? []
      // Given plainly, the client would repeat the whole body in the URL, environment and all.
      const request = {
        _query: { name, ...(platform && { platform }) },
        _body: await configFor(order, first),
        ...inTime(),
      }
      containers.set(instance.id, name)
      const container = await engine().createContainer(request)
      containers.set(instance.id, container.id)
      for (const other of further) {
        const _body = { Container: container.id, EndpointConfig: { Aliases: aliasesOf(instance) } }
        await engine()
          .getNetwork(other)
          .connect({ _query: {}, _body, ...inTime() } as Docker.NetworkConnectOptions)
      }
      order.onCreated?.()
      await order.use(container)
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
  async function launchWithRetries(order: Order): Promise<string | undefined> {
    for (let retries = 0; ; retries++) {
      const complaint = await launch(order)
      if (complaint === undefined || retries === MAX_SETUP_RETRIES) return complaint
      if (/no such image/i.test(complaint)) images.reconsider(order.instance)
      else if (/\bnetwork\b/i.test(complaint)) network.doubt()
      else return complaint
      await sleep(time, retries * SETUP_RETRY_MS)
    }
  }

  async function fulfil(order: Omit<Order, "entrypoint">): Promise<void> {
    const { command } = order.instance.template
    let firstComplaint: string | undefined
    for (const entrypoint of command === undefined ? [undefined] : readingsOf(command)) {
      const complaint = await launchWithRetries({ ...order, entrypoint })
      if (complaint === undefined) return
      firstComplaint ??= complaint
      if (!NO_EXECUTABLE.test(complaint)) break
    }
    throw launchFailed(explainRefusal(firstComplaint ?? "", order.instance))
  }

  async function start(instance: Instance, given: Launch): Promise<Workload> {
    await fulfil({ ...given, instance, use: (container) => container.start(inTime()) })
    collector.promised.delete(instance.id)
    return (await inspect(instance.id)) ?? { state: "ended", exit: {} }
  }

  /** The engine looks into a container that never starts, so the image needs no program for it. */
  async function sees(instance: Instance, supplies: Supplies, path: string): Promise<boolean> {
    let isThere = false
    const use = async (container: Docker.Container): Promise<void> => {
      const answer = await container.infoArchive({ path, ...inTime() }).catch(tolerate(404))
      isThere = answer !== undefined
      answer?.resume?.()
    }
    await fulfil({ ...supplies, instance, localRestarts: 0, use })
    await discard(instance.id)
    if (isThere) collector.promised.delete(instance.id)
    return isThere
  }

  const listenerFor = (watcher: RuntimeWatcher): EngineListener => ({
    async connected(docker, listed) {
      const withFiles = await Promise.all([KEPT_FILE, mounts.link].map((name) => folders.holding(name).catch(() => [])))
      info = await (docker.info as (options: object) => Promise<EngineInfo>)(inTime())
      for (const { Id, Image, Labels } of listed) {
        const id = instanceIdIn(Labels)
        if (id === undefined) continue
        // A launch since the listing knows better.
        if (!containers.has(id)) containers.set(id, Id)
        images.remember(Labels[LABEL.rollout] ?? "", Image, Labels[LABEL.localImage] === "true")
      }
      client = docker
      outage = undefined
      network.doubt()
      watcher.available([...containers.keys(), ...withFiles.flat()], lacksOf(info))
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
      const disconnect = stayConnected({ dial, proprietor, time, ...settings }, listenerFor(watcher))
      return () => {
        disconnect()
        closed.abort()
      }
    },
    prepare(instance) {
      collector.promised.set(instance.id, referenceOf(instance))
      return attempt(() => images.ensure(instance))
    },
    progressOf: (instance) => images.progressOf(instance),
    declaredVolumes: (instance) => attempt(() => images.volumesOf(instance)),
    sees: (instance, supplies, path) => attempt(() => sees(instance, supplies, path)),
    start: (instance, given) => attempt(() => start(instance, given)),
    probe: (instance, probe) => attempt(() => prober.probe(instance, probe)),
    inspect: (id) => attempt(() => inspect(id)),
    stop: (id, graceMs) =>
      attempt(async () => {
        const options = { t: Math.ceil(graceMs / 1000), ...inTime(graceMs + CALL_TIMEOUT_MS) }
        await containerOf(id)?.stop(options).catch(tolerate(304, 404))
      }),
    setPaused: (id, isPaused) =>
      attempt(async () => {
        const container = engine().getContainer(containers.get(id) ?? id)
        const { State } = (await container.inspect(inTime()).catch(tolerate(404))) ?? {}
        if (State?.Running && State.Paused !== isPaused) await container[isPaused ? "pause" : "unpause"](inTime())
      }),
    volumes: dockerDriver(engine, proprietor, vault),
    reload: (id, supplied) =>
      attempt(async () => {
        await mounts.rewrite(id, supplied)
        await containerOf(id)
          ?.kill({ signal: "SIGHUP", ...inTime() })
          .catch(tolerate(404, 409))
      }),
    remove: (id) =>
      attempt(async () => {
        const container = containers.get(id)
        // Output that the engine cannot read is no reason to keep the container for good.
        if (container) await keepOutput(engine(), container, folders, id).catch(tolerate(500, 501))
        await discard(id)
        if (container && segments?.wereUsed) await segments.prune()
      }),
    forget: (id) =>
      attempt(async () => {
        collector.promised.delete(id)
        await mounts.delete(id)
        await folders.delete(id)
      }),
    rootDir: () => (client && !isRemote(client) ? info.DockerRootDir : undefined),
    collectImages: (isPressed) => attempt(() => client && collector.collect(isPressed)),
    release: () =>
      attempt(async () => {
        images.clear()
        await segments?.prune()
        return network.release()
      }),
    attach: ({ id }, invocation) =>
      attempt(() => attachToContainer(engine().getContainer(containers.get(id) ?? id), invocation, time)),
    findStray: ({ id }, invocation) =>
      attempt(() => findStrayExec(engine(), engine().getContainer(containers.get(id) ?? id), invocation)),
    meter: (ids) => attempt(() => meterContainers(engine(), ids, containers)),
    status: async () => client && statusOfEngine(client).catch(() => undefined),
    async *tap(id, tapping) {
      const container = containers.get(id)
      if (client && container) yield* tapContainer(client, container, tapping)
    },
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
