import { realpathSync } from "node:fs"
import { constants } from "node:os"
import { join } from "node:path"
import * as Result from "effect/Result"
import type { Instance, Whereabouts } from "../../../domain/instance/model.ts"
import { targetPortOf } from "../../../domain/instance/template.ts"
import { isAlive, startTimeOf } from "../../ports/process-table.ts"
import { every, type Time } from "../../ports/time.ts"
import { attempt, CannotStart, launchFailed, messageOf } from "../faults.ts"
import type { Folders } from "../folders.ts"
import { LOOPBACK } from "../launch.ts"
import type { Exit, Runtime, RuntimeWatcher, Workload } from "../runtime.ts"
import { processesOf } from "./group.ts"
import { Cap, OUTPUT_FILE, readOutput, trimOutput } from "./output.ts"
import { type ProcessRecord, RECORD_FILE, readRecord, writeRecord } from "./record.ts"
import { Run } from "./run.ts"
import { spawnLeader } from "./spawn.ts"

const WORK_FOLDER = "work"
const POLL_MS = 250
const SIGNALLED = 128

export interface ProcessRuntimeOptions {
  readonly folders: Folders
  readonly time: Time["Service"]
}

const exitOf = (code: number | null, signal: NodeJS.Signals | null): Exit =>
  signal ? { code: SIGNALLED + constants.signals[signal], signal } : { code: code ?? 0 }

const whereaboutsOf = ({ template }: Instance, localRestarts: number): Whereabouts => ({
  ip: LOOPBACK,
  endpoints: (template.ports ?? []).map((port) => ({ name: port.name, host: LOOPBACK, port: targetPortOf(port) })),
  ...(localRestarts > 0 && { localRestarts }),
})

const ledBy = ({ whereabouts }: ProcessRecord, pid: number): ProcessRecord => ({
  whereabouts: { ...whereabouts, pid },
  leader: { pid, startTime: startTimeOf(pid) ?? "ended" },
})

export function makeProcessRuntime({ folders, time }: ProcessRuntimeOptions): Runtime {
  const runs = new Map<string, Run>()
  const caps = new Map<string, Cap>()
  let watcher: RuntimeWatcher | undefined

  /** Once there is a process, failing to record it must not lose it. It can be found again by its marks. */
  const tryToRecord = (id: string, record: ProcessRecord): void =>
    void Result.try(() => writeRecord(folders.path(id, RECORD_FILE), record))

  function track(id: string, record: ProcessRecord, isChild: boolean): Run {
    const run = new Run(record, time, isChild, (exit) => {
      if (!watcher || runs.get(id) !== run) return
      tryToRecord(id, { ...record, exit })
      watcher.changed(id)
    })
    runs.set(id, run)
    caps.set(id, new Cap(folders.path(id, OUTPUT_FILE)))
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
    else run.endedUnseen(written.exit ?? {})
  }

  async function adoptAll(): Promise<string[]> {
    for (const id of await folders.holding(RECORD_FILE)) adopt(id)
    // A start that failed has made only the work folder, and a workload may have deleted that.
    return [
      ...new Set([...runs.keys(), ...(await folders.holding(WORK_FOLDER)), ...(await folders.holding(OUTPUT_FILE))]),
    ]
  }

  async function start(instance: Instance, localRestarts: number): Promise<Workload> {
    const { id } = instance
    const intent = { whereabouts: whereaboutsOf(instance, localRestarts) }
    const paths = { output: folders.path(id, OUTPUT_FILE), workingDir: folders.path(id, WORK_FOLDER) }
    try {
      await folders.make(id, WORK_FOLDER)
      writeRecord(folders.path(id, RECORD_FILE), intent)
      return await spawnLeader(instance, paths, (child, pid) => {
        const record = Result.getOrElse(
          Result.try(() => ledBy(intent, pid)),
          (error) => {
            child.kill("SIGKILL")
            throw error
          },
        )
        tryToRecord(id, record)
        const run = track(id, record, true)
        child.once("exit", (code, signal) => watcher && run.leaderEnded(exitOf(code, signal)))
        return { state: "running", whereabouts: record.whereabouts }
      })
    } catch (error) {
      await attempt(() => folders.delete(id, RECORD_FILE))
      throw error instanceof CannotStart ? error : launchFailed(`Cannot start the process: ${messageOf(error)}.`)
    }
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
      adoptAll().then(
        (ids) => watcher?.available(ids),
        (error) => watcher?.unavailable(`${messageOf(error)}: check the owner of ${folders.root}, and restart rune`),
      )
      return () => {
        watcher = undefined
        stopTending()
      }
    },
    prepare: async () => Result.void,
    start: (instance, localRestarts) => attempt(() => start(instance, localRestarts)),
    inspect: (id) => attempt(() => runs.get(id)?.workload()),
    stop: (id, graceMs) => attempt(() => runs.get(id)?.stop(graceMs)),
    remove: (id) =>
      attempt(async () => {
        await caps.get(id)?.count()
        // On a full disk the output stays as it is.
        await attempt(() => trimOutput(folders.path(id, OUTPUT_FILE)))
        runs.delete(id)
        caps.delete(id)
        await folders.delete(id, RECORD_FILE)
      }),
    forget: (id) => attempt(() => folders.delete(id)),
    release: async () => Result.void,
    output(id, query, signal) {
      const run = runs.get(id)
      const isWriting = (): boolean => watcher !== undefined && run !== undefined && !run.isOver
      return readOutput(folders.path(id, OUTPUT_FILE), query, { time, signal, isWriting, cap: caps.get(id) })
    },
  }
}
