import { finished } from "node:stream/promises"
import type Docker from "dockerode"
import type { Instance } from "../../../domain/instance/model.ts"
import type { Probe } from "../../../domain/instance/probe-spec.ts"
import { LOOPBACK } from "../launch.ts"
import { exitedWith, probeOverNetwork, type Target, timedOut } from "../probes.ts"
import type { Observation } from "../runtime.ts"
import { inTime, isLoopback, openStream } from "./engine.ts"
import type { ContainerNetwork } from "./network.ts"

/** The container's ports that its probes ask. */
export const probedPortsOf = ({ template: { health = {} } }: Instance): number[] =>
  Object.values(health).flatMap(({ host, port }) => (host === undefined && port !== undefined ? port : []))

export class Prober {
  /** Commands that outlived their timeout. Docker cannot end one, so no other joins it until it has ended. */
  private readonly stragglers = new WeakMap<Probe, Map<string, Docker.Exec>>()

  constructor(
    private readonly engine: () => Docker,
    private readonly network: ContainerNetwork,
  ) {}

  async probe(instance: Instance, probe: Probe): Promise<Observation> {
    const { containerId = "", ip = "" } = instance.whereabouts ?? {}
    if (probe.type === "exec") return this.execute(containerId, probe, probe.command)
    if (probe.type === "image") return this.askImage(containerId, probe)
    const target = await this.targetOf(containerId, ip, probe)
    return target ? probeOverNetwork(probe, target) : { success: false, message: `port ${probe.port} is not published` }
  }

  private async targetOf(containerId: string, ip: string, { host, port = 0 }: Probe): Promise<Target | undefined> {
    if (host !== undefined) return { host, port, isRelayed: isLoopback(host) }
    if (ip && this.network.isAttached) return { host: ip, port }
    const { NetworkSettings } = await this.engine().getContainer(containerId).inspect(inTime())
    const published = NetworkSettings.Ports?.[`${port}/tcp`]?.[0]
    return published && { host: LOOPBACK, port: Number(published.HostPort), isRelayed: true }
  }

  private async askImage(containerId: string, probe: Probe): Promise<Observation> {
    const { Config } = await this.engine().getContainer(containerId).inspect(inTime())
    const [form, ...words] = Config.Healthcheck?.Test ?? []
    if (words.length === 0) return { success: true, message: "the image has no HEALTHCHECK" }
    return this.execute(containerId, probe, form === "CMD-SHELL" ? ["/bin/sh", "-c", ...words] : words)
  }

  private async execute(containerId: string, probe: Probe, command: Probe["command"]): Promise<Observation> {
    const docker = this.engine()
    const stragglers = this.stragglers.get(probe) ?? new Map<string, Docker.Exec>()
    this.stragglers.set(probe, stragglers)
    const earlier = await stragglers
      .get(containerId)
      ?.inspect(inTime())
      .catch(() => undefined)
    if (earlier?.Running) return timedOut(probe)
    stragglers.delete(containerId)
    const _body = { Cmd: command, AttachStdout: true, AttachStderr: true }
    const request = { _query: {}, _body, ...inTime() }
    const exec = await docker.getContainer(containerId).exec(request)
    const { abortSignal: signal } = inTime(probe.timeoutSeconds * 1000)
    try {
      const start = { method: "POST", path: `/exec/${exec.id}/start`, body: { Detach: false }, signal } as const
      await finished((await openStream(docker, start)).resume(), { signal })
    } catch (error) {
      if (!signal.aborted) throw error
    }
    const { Running, ExitCode } = await exec.inspect(inTime())
    if (!Running && ExitCode !== null) return exitedWith(ExitCode)
    stragglers.set(containerId, exec)
    return timedOut(probe)
  }
}
