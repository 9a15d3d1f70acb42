import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Result from "effect/Result"
import { sleep, type Time } from "../../ports/time.ts"
import { type Allowance, CPU_PERIOD_MICROS } from "../limits.ts"

const KILL_ROUNDS = 100
const KILL_ROUND_MS = 20

type Settings = Readonly<Record<string, string | number | undefined>>

/** A kernel that does not account for swap has neither file. */
const OPTIONAL = ["memory.memsw.limit_in_bytes", "memory.swap.max"]

const read = (path: string): string =>
  Result.getOrElse(
    Result.try(() => readFileSync(path, "latin1")),
    () => "",
  )

const version1 = ({ cpuQuotaMicros, cpuShares, memoryLimit, memoryRequest }: Allowance): Settings[] => [
  {
    "memory.limit_in_bytes": memoryLimit,
    "memory.memsw.limit_in_bytes": memoryLimit,
    "memory.swappiness": memoryLimit && 0,
    "memory.soft_limit_in_bytes": memoryRequest,
  },
  { "cpu.cfs_period_us": CPU_PERIOD_MICROS, "cpu.cfs_quota_us": cpuQuotaMicros, "cpu.shares": cpuShares },
]

const version2 = ({ cpuQuotaMicros, cpuShares, memoryLimit, memoryRequest }: Allowance): Settings[] => [
  {
    "memory.max": memoryLimit,
    "memory.swap.max": memoryLimit && 0,
    "memory.low": memoryRequest,
    "cpu.max": cpuQuotaMicros && `${cpuQuotaMicros} ${CPU_PERIOD_MICROS}`,
    // The default of 1024 shares is a weight of 100.
    "cpu.weight": cpuShares && Math.min(Math.ceil(cpuShares / 10.24), 10_000),
  },
]

/** One workload's control group. It lies beside rune's own, so that it outlasts a restart of rune's service. */
export class Cgroup {
  private readonly isUnified: boolean
  private readonly folders: readonly string[]

  constructor(
    workloadId: string,
    private readonly root = "/sys/fs/cgroup",
  ) {
    this.isUnified = existsSync(join(root, "cgroup.controllers"))
    this.folders = (this.isUnified ? [""] : ["memory", "cpu"]).map((tree) => join(root, tree, `rune-${workloadId}`))
  }

  create(allowance: Allowance): void {
    if (this.isUnified) writeFileSync(join(this.root, "cgroup.subtree_control"), "+cpu +memory")
    const settings = (this.isUnified ? version2 : version1)(allowance)
    for (const [at, folder] of this.folders.entries()) {
      if (!existsSync(folder)) mkdirSync(folder)
      for (const [file, value] of Object.entries(settings[at] ?? {})) {
        const path = join(folder, file)
        if (value !== undefined && (!OPTIONAL.includes(file) || existsSync(path))) writeFileSync(path, String(value))
      }
    }
  }

  admit(pid: number): void {
    for (const folder of this.folders) writeFileSync(join(folder, "cgroup.procs"), String(pid))
  }

  get hasRunOutOfMemory(): boolean {
    const events = join(this.folders[0] ?? "", this.isUnified ? "memory.events" : "memory.oom_control")
    return /^oom_kill [1-9]/m.test(read(events))
  }

  /** Kills whatever has left the process group, but not this one. */
  async remove(time: Time["Service"]): Promise<void> {
    for (const folder of this.folders.filter((path) => existsSync(path))) {
      for (let round = 0; round < KILL_ROUNDS; round++) {
        const pids = read(join(folder, "cgroup.procs")).split("\n").map(Number).filter(Boolean)
        if (pids.length === 0) break
        for (const pid of pids) Result.try(() => process.kill(pid, "SIGKILL"))
        await sleep(time, KILL_ROUND_MS)
      }
      rmdirSync(folder)
    }
  }
}
