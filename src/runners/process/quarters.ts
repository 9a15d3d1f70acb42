import { chownSync, existsSync } from "node:fs"
import type { Instance } from "../../../domain/instance/model.ts"
import type { Probe } from "../../../domain/instance/probe-spec.ts"
import type { Time } from "../../ports/time.ts"
import { CannotStart, demandFeatures } from "../faults.ts"
import type { Folders } from "../folders.ts"
import { type Argv, environmentOf, LOOPBACK, readingsOf } from "../launch.ts"
import { allowanceOf } from "../limits.ts"
import { Mounts } from "../mounts.ts"
import { exitedWith, timedOut, timeoutMsOf } from "../probes.ts"
import type { Bind, Observation, Supplies } from "../runtime.ts"
import { partsOf } from "../workload-id.ts"
import type { Prepare } from "./attach.ts"
import { Cgroup } from "./cgroups.ts"
import { type Abilities, tryFeatures } from "./features.ts"
import { runOnce } from "./once.ts"
import { inherited, outsideOf, programOf } from "./program.ts"
import { RESOLVER_FILE, writeResolver } from "./resolver.ts"
import { sandboxOf } from "./sandbox.ts"
import type { Spawning } from "./spawn.ts"

export const WORK_FOLDER = "work"

type Prepared = Pick<Spawning, "program" | "sandbox">

/** A mount comes after any that it lies in. */
const layered = ({ volumes = [] }: Supplies, files: readonly Bind[]): Bind[] =>
  [...volumes, ...files].sort((a, b) => a.target.length - b.target.length)

/** Sets up what a process runs in: its folder, mounts and cgroup. Probes and users' commands run in the same. */
export class Quarters {
  readonly mounts: Mounts
  private tried: Promise<Abilities> | undefined

  constructor(
    private readonly folders: Folders,
    private readonly time: Time["Service"],
  ) {
    this.mounts = new Mounts(folders, "process-mounts")
  }

  abilities(): Promise<Abilities> {
    this.tried ??= tryFeatures(this.folders.dataDir)
    return this.tried
  }

  /** For the workload itself. In kernel mode, the node serves DNS at its `gateway`. */
  async setUp(instance: Instance, supplies: Supplies, gateway?: string): Promise<Prepared> {
    const { id, template } = instance
    const { command = "", args = [] } = template.process ?? {}
    demandFeatures(template, (await this.abilities()).lacks)
    await this.folders.make(partsOf(id).instanceId, WORK_FOLDER)
    if (gateway && !(await this.abilities()).lacks.processMounts)
      await writeResolver(this.folders.path(id, RESOLVER_FILE), gateway, instance.namespace)
    const readings = readingsOf(command).map((words): Argv => [...words, ...args])
    return this.prepare(
      instance,
      readings,
      supplies.env,
      layered(supplies, await this.mounts.write(id, supplies.mounts)),
    )
  }

  /** For a command beside a workload that runs. */
  visitor(instance: Instance, supplies: Supplies): Prepare {
    return async (argv, more) =>
      this.prepare(
        instance,
        [argv],
        supplies.env,
        layered(supplies, await this.mounts.find(instance.id, supplies.mounts)),
        more,
      )
  }

  async probe(instance: Instance, probe: Probe, supplies: Supplies): Promise<Observation> {
    const [executable = "", ...args] = probe.command ?? []
    try {
      const code = await runOnce(await this.visitor(instance, supplies)([executable, ...args]), timeoutMsOf(probe))
      return code === undefined ? timedOut(probe) : exitedWith(code)
    } catch (error) {
      if (error instanceof CannotStart) return { success: false, message: error.message.replace(/\.$/, "") }
      throw error
    }
  }

  async sees({ id }: Instance, supplies: Supplies, path: string): Promise<boolean> {
    const isThere = existsSync(outsideOf(layered(supplies, await this.mounts.write(id, supplies.mounts)), path))
    await this.mounts.delete(id)
    return isThere
  }

  async tearDown(id: string): Promise<void> {
    await new Cgroup(id).remove(this.time)
    await this.mounts.delete(id)
  }

  private async prepare(
    instance: Instance,
    readings: readonly Argv[],
    supplied: Supplies["env"],
    binds: readonly Bind[],
    more: Parameters<Prepare>[1] = {},
  ): Promise<Prepared> {
    const { id, template } = instance
    // Init steps work in their instance's folder, so that it finds their files.
    const scratch = this.folders.path(partsOf(id).instanceId, WORK_FOLDER)
    const resolver = [this.folders.path(id, RESOLVER_FILE)].find(existsSync)
    const sandbox = await sandboxOf(template, { binds, scratch, resolver, cgroup: await this.cgroupFor(instance) })
    const account = sandbox?.account
    if (account) chownSync(scratch, account.uid, account.gid)
    const env = { ...inherited(), ...account?.env, ...environmentOf(instance, LOOPBACK, supplied), ...more.env }
    const cwd = more.workdir ?? template.process?.workingDir ?? scratch
    return { program: programOf(readings, { cwd, env }, binds), sandbox }
  }

  /** Where there are no cgroups, no limit gets this far, and a request has done its work in placing the instance. */
  private async cgroupFor({ id, template }: Instance): Promise<Cgroup | undefined> {
    const allowance = allowanceOf(template.resources)
    if (Object.keys(allowance).length === 0 || (await this.abilities()).lacks.processLimits) return undefined
    const cgroup = new Cgroup(id)
    cgroup.create(allowance)
    return cgroup
  }
}
