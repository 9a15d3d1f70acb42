import type { ChildProcess } from "node:child_process"
import { closeSync, openSync, realpathSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { join } from "node:path"
import * as Result from "effect/Result"
import type { Instance, Whereabouts } from "../../../domain/instance/model.ts"
import { targetPortOf } from "../../../domain/instance/template.ts"
import { isAlive, type ProcessId, startTimeOf } from "../../contract/process-table.ts"
import { messageOf } from "../../contract/thrown.ts"
import { every, sleep, type Time } from "../../ports/time.ts"
import type { Tapped } from "../collector.ts"
import { exitOf, exitWithStatus } from "../endings.ts"
import { attempt, CannotStart, launchFailed, must } from "../faults.ts"
import type { Folders } from "../folders.ts"
import { LOOPBACK } from "../launch.ts"
import type { Overlay } from "../overlay.ts"
import { probeOverNetwork } from "../probes.ts"
import type { Exit, Launch, RuntimeWatcher, Workload } from "../runtime.ts"
import { attachToProcess, findStrayProcess } from "./attach.ts"
import { Cgroup } from "./cgroups.ts"
import { processesOf } from "./group.ts"
import { meterProcesses } from "./meter.ts"
import { readOutput } from "./output.ts"
import { Cap, OUTPUT_FILE, trimOutput } from "./output-file.ts"
import { Quarters, WORK_FOLDER } from "./quarters.ts"
import { type ProcessRecord, RECORD_FILE, readRecord, writeRecord } from "./record.ts"
import { Run } from "./run.ts"
import { spawnLeader } from "./spawn.ts"
import { tapFile } from "./tap.ts"

const STATUS_FILE = "status"
const POLL_MS = 250
const WITNESS_POLL_MS = 10

export interface ProcessRuntimeOptions {
  /** Output is read through `tap`, and capping should wait for that. */
  readonly isCollected?: boolean
  readonly folders: Folders
  readonly time: Time["Service"]
  readonly overlay?: Overlay
}

const whereaboutsOf = ({ template }: Instance, localRestarts: number, ip = LOOPBACK): Whereabouts => ({
  ip,
  endpoints: (template.ports ?? []).map((port) => ({ name: port.name, host: LOOPBACK, port: targetPortOf(port) })),
  ...(localRestarts > 0 && { localRestarts }),
})

/** A tool's own words, if it was one that failed. */
const causeOf = (error: unknown): string =>
  ((error as { readonly stderr?: string }).stderr || messageOf(error)).replace(/[\s.]+$/, "")

const identify = (pid: number): ProcessId => ({ pid, startTime: startTimeOf(pid) ?? "ended" })

const ledBy = (record: ProcessRecord, pid: number): ProcessRecord => ({
  ...record,
  whereabouts: { ...record.whereabouts, pid },
  leader: identify(pid),
})

export function makeProcessRuntime({ folders, time, overlay, isCollected }: ProcessRuntimeOptions): Tapped {
  const runs = new Map<string, Run>()
  const caps = new Map<string, Cap>()
  const quarters = new Quarters(folders, time)
  let watcher: RuntimeWatcher | undefined
  let adoption: Promise<string[]> | undefined

  /** Once there is a process, failing to record it must not lose it. It can be found again by its marks. */
  const tryToRecord = (id: string, record: ProcessRecord): void =>
    void Result.try(() => writeRecord(folders.path(id, RECORD_FILE), record))

  async function testimonyOf(id: string, witness: ProcessId): Promise<Exit> {
    const hasLeft = (): boolean => Result.getOrUndefined(Result.try(() => isAlive(witness))) === false
    while (!hasLeft()) await sleep(time, WITNESS_POLL_MS)
    const status = await readFile(folders.path(id, STATUS_FILE), "latin1").catch(() => "")
    return /^\d+\n$/.test(status) ? exitWithStatus(Number(status)) : {}
  }

  function track(id: string, record: ProcessRecord, isChild: boolean): Run {
    const run = new Run(record, time, isChild, async (seen) => {
      if (record.exit) return record.exit
      const told = record.witness ? await testimonyOf(id, record.witness) : seen
      const exit = { ...told, ...(new Cgroup(id).hasRunOutOfMemory && { outOfMemory: true }) }
      if (watcher && runs.get(id) === run) {
        tryToRecord(id, { ...record, exit })
        watcher.changed(id)
      }
      return exit
    })
    runs.set(id, run)
    caps.set(id, new Cap(folders.path(id, OUTPUT_FILE), isCollected ? 0 : undefined))
    return run
  }

  /** The record with a leader whose group is known to be the instance's still, if there is such a group. */
  function verify(id: string, record: ProcessRecord): ProcessRecord | undefined {
    const { leader } = record
    if (record.exit) return undefined
    if (leader && isAlive(leader)) return record
    const marked = processesOf(id, join(realpathSync(folders.path(id)), OUTPUT_FILE))
    if (leader) return marked.some(({ group }) => group === leader.pid) ? record : undefined
    // Rune died around the spawn. The oldest marked process is the leader, or was left by it.
    return marked[0] && ledBy(record, marked[0].group)
  }

  function adopt(id: string): void {
    const written = readRecord(folders.path(id, RECORD_FILE))
    const verified = verify(id, written)
    if (verified && !written.leader) tryToRecord(id, verified)
    const run = track(id, verified ?? written, false)
    if (verified) run.poll()
    else run.endedUnseen()
  }

  async function adoptAll(): Promise<string[]> {
    for (const id of await folders.holding(RECORD_FILE)) adopt(id)
    // A start that failed has made only the output file, and an init step only the work folder.
    return [
      ...new Set([...runs.keys(), ...(await folders.holding(WORK_FOLDER)), ...(await folders.holding(OUTPUT_FILE))]),
    ]
  }

  function adoptChild(id: string, intent: ProcessRecord, child: ChildProcess, pid: number): Workload {
    const { pid: childPid = pid } = child
    const record = Result.getOrElse(
      Result.try(() => ({ ...ledBy(intent, pid), ...(childPid !== pid && { witness: identify(childPid) }) })),
      (error) => {
        child.kill("SIGKILL")
        throw error
      },
    )
    tryToRecord(id, record)
    const run = track(id, record, !record.witness)
    // A witness may be killed while the leader lives on.
    child.once("exit", (code, signal) => {
      if (watcher) Result.try(() => (record.witness ? run.poll() : run.leaderEnded(exitOf(code, signal))))
    })
    return { state: "running", whereabouts: record.whereabouts }
  }

  async function start(instance: Instance, launch: Launch): Promise<Workload> {
    const { id, template } = instance
    const { stopSignal, restartPolicy = "Always" } = template
    const gateway = (await overlay?.attachment())?.gateway
    const intent = {
      whereabouts: whereaboutsOf(instance, launch.localRestarts, gateway),
      ...(stopSignal && { stopSignal }),
    }
    let output: number | undefined
    try {
      await folders.make(id)
      output = openSync(folders.path(id, OUTPUT_FILE), "a", 0o600)
      writeRecord(folders.path(id, RECORD_FILE), intent)
      const spawning = await quarters.setUp(instance, launch, gateway)
      const { hasWitness } = await quarters.abilities()
      // A witness costs a process, so only those have one whose exit code decides what happens next.
      const statusFile = hasWitness && restartPolicy !== "Always" ? folders.path(id, STATUS_FILE) : undefined
      launch.onCreated?.()
      return await spawnLeader({ ...spawning, output, statusFile }, (child, pid) => adoptChild(id, intent, child, pid))
    } catch (error) {
      await attempt(() => clearAway(id))
      throw error instanceof CannotStart ? error : launchFailed(`Cannot start the process: ${causeOf(error)}.`)
    } finally {
      if (output !== undefined) closeSync(output)
    }
  }

  async function clearAway(id: string): Promise<void> {
    await quarters.tearDown(id)
    await folders.delete(id, STATUS_FILE)
    await folders.delete(id, RECORD_FILE)
  }

  /** Some programs give each of their workers a group of its own, and those are found by their marks. */
  async function setPaused(id: string, isPaused: boolean): Promise<void> {
    await adoption
    const [run, signal] = [runs.get(id), isPaused ? "SIGSTOP" : "SIGCONT"] as const
    if (!run || run.isOver) return
    run.signal(signal)
    for (const { pid } of processesOf(id, join(realpathSync(folders.path(id)), OUTPUT_FILE)))
      Result.try(() => process.kill(pid, signal))
  }

  function tend(): void {
    for (const [id, run] of runs) {
      if (run.isOver) continue
      // It fails only while the node is out of descriptors, and comes round again.
      Result.try(() => run.poll())
      caps.get(id)?.enforce()
    }
  }

  return {
    watch(given) {
      watcher = given
      const stopTending = every(time, POLL_MS, tend)
      adoption = adoptAll()
      Promise.all([adoption, quarters.abilities()]).then(
        ([ids, { lacks }]) => watcher?.available(ids, lacks),
        (error) => watcher?.unavailable(`${messageOf(error)}: check the owner of ${folders.root}, and restart rune`),
      )
      return () => {
        watcher = undefined
        stopTending()
      }
    },
    prepare: async () => Result.succeed(undefined),
    sees: (instance, supplies, path) => attempt(() => quarters.sees(instance, supplies, path)),
    start: (instance, launch) => attempt(() => start(instance, launch)),
    probe: (instance, probe, supply) =>
      attempt(async () => {
        const { type, host = LOOPBACK, port = 0 } = probe
        return type === "exec"
          ? quarters.probe(instance, probe, must(await supply()))
          : probeOverNetwork(probe, { host, port })
      }),
    inspect: (id) => attempt(() => runs.get(id)?.workload()),
    stop: (id, graceMs) => attempt(() => runs.get(id)?.stop(graceMs)),
    setPaused: (id, isPaused) => attempt(() => setPaused(id, isPaused)),
    reload: (id, supplied) =>
      attempt(async () => {
        await quarters.mounts.rewrite(id, supplied)
        runs.get(id)?.hangUp()
      }),
    remove: (id) =>
      attempt(async () => {
        await caps.get(id)?.idle()
        // On a full disk the output stays as it is.
        await attempt(() => trimOutput(folders.path(id, OUTPUT_FILE), folders.keptOutputBytes))
        await runs.get(id)?.workload()
        await clearAway(id)
        runs.delete(id)
        caps.delete(id)
      }),
    forget: (id) => attempt(() => clearAway(id).then(() => folders.delete(id))),
    release: async () => Result.void,
    attach: (instance, invocation, supply) =>
      attempt(async () => attachToProcess(quarters.visitor(instance, must(await supply())), invocation)),
    findStray: ({ id }, invocation) => attempt(() => findStrayProcess(id, invocation)),
    meter: (ids) => attempt(() => meterProcesses(ids, runs)),
    tap(id, tapping) {
      const run = runs.get(id)
      const following = { time, signal: tapping.signal, isWriting: () => run?.isOver === false }
      return tapFile(folders.path(id, OUTPUT_FILE), tapping, following, caps.get(id))
    },
    output(id, query, signal) {
      const run = runs.get(id)
      const isWriting = (): boolean => watcher !== undefined && run !== undefined && !run.isOver
      return readOutput(folders.path(id, OUTPUT_FILE), query, { time, signal, isWriting })
    },
  }
}
